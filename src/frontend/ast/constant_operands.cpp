#include "frontend/ast/constant_operands.hpp"

namespace metalloid::frontend {
namespace {

using namespace clang;

std::optional<llvm::APSInt> folded(const ASTContext& context, const Expr& operand) {
  Expr::EvalResult result;
  if (!operand.EvaluateAsInt(result, context, Expr::SE_AllowUndefinedBehavior)) return std::nullopt;
  return result.Val.getInt();
}

bool assigns(const Stmt* statement) {
  const auto* operation = dyn_cast_or_null<BinaryOperator>(statement);
  if (operation && operation->getOpcode() == BO_Assign) return true;
  return isa_and_nonnull<Expr>(statement) && llvm::any_of(statement->children(), assigns);
}

// As `n = 0` or `make().size` does: it is no constant, but its code gives one.
bool may_emit_constant(const ASTContext& context, const Expr& operand) {
  Expr::EvalResult result;
  return !isa<CompoundLiteralExpr>(operand) &&
         (assigns(&operand) || operand.EvaluateAsInt(result, context, Expr::SE_AllowSideEffects));
}

// `(int){operand}` goes through memory, so the operation is emitted and a pass can define it.
Expr* unfoldable(ASTContext& context, Expr* operand) {
  const SourceLocation at = operand->getExprLoc();
  const QualType type = operand->getType();
  auto* list = new (context) InitListExpr(context, at, operand, at);
  list->setType(type);
  return new (context) CompoundLiteralExpr(at, context.getTrivialTypeSourceInfo(type, at), type,
                                           VK_PRValue, list, /*fileScope=*/false);
}

}  // namespace

void define_constant_operand(ASTContext& context, BinaryOperator& operation) {
  const bool divides = operation.getOpcode() == BO_Div || operation.getOpcode() == BO_Rem;
  if ((!divides && !operation.isShiftOp()) || !operation.getType()->isIntegerType()) return;
  Expr& operand = *operation.getRHS();
  const std::optional<llvm::APSInt> right = folded(context, operand);
  if (!right) {
    if (may_emit_constant(context, operand)) operation.setRHS(unfoldable(context, &operand));
    return;
  }

  uint64_t defined = 1;
  if (!divides) {
    const unsigned width = context.getIntWidth(operation.getType());
    if (right->ult(width)) return;
    defined = right->getZExtValue() % width;
  } else if (right->isSigned() && right->isAllOnes()) {
    const std::optional<llvm::APSInt> left = folded(context, *operation.getLHS());
    if (!left && may_emit_constant(context, *operation.getLHS())) {
      operation.setLHS(unfoldable(context, operation.getLHS()));
    }
    if (!left || !left->isMinSignedValue()) return;
  } else if (!right->isZero()) {
    return;
  }
  operation.setRHS(IntegerLiteral::Create(context, llvm::APInt(right->getBitWidth(), defined),
                                          operand.getType(), operand.getExprLoc()));
}

}  // namespace metalloid::frontend
