#include "frontend/ast/value_types.hpp"

#include <clang/AST/DeclTemplate.h>

#include <array>

#include "frontend/ast/annotations.hpp"
#include "frontend/diagnostics.hpp"

namespace metalloid::frontend {
namespace {

using namespace clang;

// In the order of Scalar.
constexpr std::array scalar_names = {"void", "bool", "char",  "uchar", "short",  "ushort", "int",
                                     "uint", "long", "ulong", "half",  "bfloat", "float"};

Scalar scalar_of(const ASTContext& context, QualType type) {
  if (type->isBooleanType()) return Scalar::boolean;
  if (type->isFloat16Type()) return Scalar::f16;
  if (type->isBFloat16Type()) return Scalar::bf16;
  if (type->isSpecificBuiltinType(BuiltinType::Float)) return Scalar::f32;
  if (!type->isIntegralOrEnumerationType()) return Scalar::none;
  const bool is_signed = type->isSignedIntegerOrEnumerationType();
  switch (context.getTypeSize(type)) {
    case 8:
      return is_signed ? Scalar::i8 : Scalar::u8;
    case 16:
      return is_signed ? Scalar::i16 : Scalar::u16;
    case 32:
      return is_signed ? Scalar::i32 : Scalar::u32;
    default:
      return is_signed ? Scalar::i64 : Scalar::u64;
  }
}

unsigned count(const TemplateArgument& argument) { return argument.getAsIntegral().getZExtValue(); }

// Looks through arrays, matrices and atomics.
NumberType innermost_numbers(const ASTContext& context, QualType type) {
  if (const std::optional<NumberType> number = number_type(context, type)) return *number;
  const auto repeated = [&](QualType element, uint64_t times) {
    NumberType inner = innermost_numbers(context, element);
    // Hosts divide by the count, so an array whose count is 0 or does not fit is only bytes.
    const bool has_count = times != 0 && !__builtin_mul_overflow(inner.lanes, times, &inner.lanes);
    return inner.scalar != Scalar::none && has_count ? inner : NumberType{};
  };
  if (const ConstantArrayType* array = context.getAsConstantArrayType(type)) {
    return repeated(array->getElementType(), array->getZExtSize());
  }
  if (const auto* array = instance_of(type, "array")) {
    return repeated(array->get(0).getAsType(), count(array->get(1)));
  }
  if (const auto* matrix = instance_of(type, "matrix")) {
    return repeated(matrix->get(0).getAsType(), count(matrix->get(1)) * count(matrix->get(2)));
  }
  if (const auto* atomic = instance_of(type, "atomic")) {
    return repeated(atomic->get(0).getAsType(), 1);
  }
  return {};
}

}  // namespace

const TemplateArgumentList* instance_of(QualType type, StringRef name) {
  const auto* record =
      dyn_cast_or_null<ClassTemplateSpecializationDecl>(type->getAsCXXRecordDecl());
  const bool matches = record && record->getName() == name && is_in_stdlib(*record);
  return matches ? &record->getTemplateArgs() : nullptr;
}

std::optional<NumberType> number_type(const ASTContext& context, QualType type) {
  if (const auto* vector = instance_of(type, "__vec")) {
    return NumberType{scalar_of(context, vector->get(0).getAsType()), count(vector->get(1)),
                      count(vector->get(2)) != 0};
  }
  const Scalar scalar = scalar_of(context, type);
  return scalar == Scalar::none ? std::nullopt : std::optional(NumberType{scalar});
}

std::string number_name(Scalar scalar, unsigned lanes) {
  return scalar_names[size_t(scalar)] + (lanes == 1 ? "" : std::to_string(lanes));
}

ValueType describe(const ASTContext& context, QualType type) {
  Qualifiers dropped;
  type = context.getUnqualifiedArrayType(type, dropped);
  ValueType value;
  const std::optional<NumberType> number = number_type(context, type);
  if (number && !type->isEnumeralType()) {
    value.name = (number->packed ? "packed_" : "") + number_name(number->scalar, number->lanes);
  } else {
    value.name = type_name(context, type);
  }
  const NumberType inner = innermost_numbers(context, type);
  value.scalar = inner.scalar;
  value.lanes = inner.lanes;
  if (!type->isIncompleteType() && !type->isFunctionType()) {
    value.size = context.getTypeSizeInChars(type).getQuantity();
    value.alignment = context.getTypeAlignInChars(type).getQuantity();
  }
  return value;
}

bool holds(QualType type, bool (*is_wanted)(QualType)) {
  const QualType element(type->getBaseElementTypeUnsafe(), 0);
  if (is_wanted(element)) return true;
  const CXXRecordDecl* record = element->getAsCXXRecordDecl();
  if (!record || !record->hasDefinition()) return false;
  const auto inside = [&](const auto& part) { return holds(part.getType(), is_wanted); };
  return llvm::any_of(llvm::make_pointee_range(record->fields()), inside) ||
         llvm::any_of(record->bases(), inside);
}

bool holds_pointer(QualType type) {
  return holds(type, [](QualType part) { return part->isPointerOrReferenceType(); });
}

}  // namespace metalloid::frontend
