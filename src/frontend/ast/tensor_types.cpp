#include "frontend/ast/tensor_types.hpp"

#include <clang/AST/DeclTemplate.h>
#include <clang/AST/RecordLayout.h>

#include "common/scalar_bytes.hpp"
#include "common/tensor_types.hpp"
#include "frontend/ast/value_types.hpp"

namespace metalloid::frontend {
namespace {

using namespace clang;

TensorFields find_fields(const ASTContext& context, const CXXRecordDecl& tensor) {
  const ASTRecordLayout& layout = context.getASTRecordLayout(&tensor);
  TensorFields fields;
  fields.size = layout.getSize().getQuantity();
  for (const FieldDecl* field : tensor.fields()) {
    const uint64_t offset = layout.getFieldOffset(field->getFieldIndex()) / 8;
    if (field->getName() == "__extents") fields.extents = offset;
    if (field->getName() == "__strides") fields.strides = offset;
  }
  return fields;
}

}  // namespace

std::optional<TensorParameter> read_tensor(const ASTContext& context, QualType type) {
  const TemplateArgumentList* arguments = instance_of(type, "tensor");
  if (!arguments || !type->getAsCXXRecordDecl()->hasDefinition()) return std::nullopt;
  const TemplateArgumentList* extents = instance_of(arguments->get(1).getAsType(), "extents");
  if (!extents) return std::nullopt;

  TensorParameter tensor;
  tensor.element = arguments->get(0).getAsType();
  const RecordDecl* format = tensor.element->getAsRecordDecl();
  tensor.element_name = format ? format->getNameAsString() : describe(context, tensor.element).name;
  for (const TensorElement& known : tensor_elements) {
    if (known.name == tensor.element_name) tensor.type.element = known.code;
  }
  tensor.is_inline = arguments->get(2).getAsType()->getAsRecordDecl()->getName() == "tensor_inline";
  tensor.type.index = describe(context, extents->get(0).getAsType()).scalar;
  for (const TemplateArgument& extent : extents->get(1).pack_elements()) {
    tensor.type.extents.push_back(extent.getAsIntegral().getSExtValue());
  }
  tensor.fields = find_fields(context, *type->getAsCXXRecordDecl());
  tensor.fields.index_bits = 8 * scalar_bytes(tensor.type.index);
  return tensor;
}

bool holds_tensor(QualType type) {
  return holds(type, [](QualType part) { return instance_of(part, "tensor") != nullptr; });
}

}  // namespace metalloid::frontend
