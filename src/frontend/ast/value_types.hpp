// Clang's types as reflection describes them.
#pragma once

#include <clang/AST/ASTContext.h>

#include <optional>

#include "common/kernel_module.hpp"

namespace metalloid::frontend {

struct NumberType {
  Scalar scalar = Scalar::none;
  unsigned lanes = 1;
  bool packed = false;
};

// The arguments of `type` if it is an instance of the standard library's template `name`.
const clang::TemplateArgumentList* instance_of(clang::QualType type, llvm::StringRef name);

// Set for scalars and vectors alone.
std::optional<NumberType> number_type(const clang::ASTContext& context, clang::QualType type);

// A class must have been instantiated, or it counts as having no size.
ValueType describe(const clang::ASTContext& context, clang::QualType type);

std::string number_name(Scalar scalar, unsigned lanes);

// Whether the type is a wanted one, or has one somewhere inside it.
bool holds(clang::QualType type, bool (*is_wanted)(clang::QualType));
bool holds_pointer(clang::QualType type);  // or a reference

}  // namespace metalloid::frontend
