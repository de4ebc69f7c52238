// Clang folds `1u << 32` and `1 / 0` to poison as it emits them, before any pass can define them.
#pragma once

#include <clang/AST/ASTContext.h>
#include <clang/AST/Expr.h>

namespace metalloid::frontend {

// Replaces a constant shift count or divisor that would be undefined with the one that docs/ir.md
// gives it, or keeps Clang from folding it. Operators inside the operands must have been done
// first.
void define_constant_operand(clang::ASTContext& context, clang::BinaryOperator& operation);

}  // namespace metalloid::frontend
