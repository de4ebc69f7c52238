// What a source declares.
#pragma once

#include <clang/AST/Decl.h>
#include <llvm/ADT/MapVector.h>

#include <string>
#include <vector>

#include "common/kernel_module.hpp"

namespace metalloid::frontend {

struct Contents {
  struct Kernel {
    std::string name;
    clang::FunctionDecl* function = nullptr;
    clang::SourceLocation location;
  };

  std::vector<Kernel> kernels;  // in source order
  llvm::MapVector<const clang::VarDecl*, FunctionConstant> function_constants;
  std::vector<clang::Decl*> definitions;  // functions and variables that are not templates
};

// Throws on a repeated kernel name or a malformed function constant.
Contents find_contents(const clang::ASTContext& context, llvm::ArrayRef<clang::Decl*> top_level);

}  // namespace metalloid::frontend
