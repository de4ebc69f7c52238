#include "check/variable_layout.hpp"

#include <llvm/IR/Constants.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

namespace metalloid::check {

using namespace llvm;

bool holds_pointers(const Type* type) {
  return type->isPointerTy() || any_of(type->subtypes(), holds_pointers);
}

Type* type_at(const Value* pointer) {
  while (const auto* cast = dyn_cast<AddrSpaceCastInst>(pointer)) {
    pointer = cast->getPointerOperand();
  }
  if (const auto* variable = dyn_cast<AllocaInst>(pointer)) {
    return variable->getAllocatedType();
  }
  const auto* element = dyn_cast<GetElementPtrInst>(pointer);
  return element ? element->getResultElementType() : nullptr;
}

VariableLayout::VariableLayout(const Module& module) : layout_(module.getDataLayout()) {
  for (const llvm::Function& function : module) {
    for (const llvm::Instruction& instruction : instructions(function)) {
      if (!isa<GetElementPtrInst>(instruction)) continue;
      for (auto step = gep_type_begin(instruction); step != gep_type_end(instruction); ++step) {
        if (const StructType* record = step.getStructTypeOrNull()) {
          addressed_fields_.insert({record, cast<ConstantInt>(step.getOperand())->getZExtValue()});
        }
      }
    }
  }
}

Label VariableLayout::label(std::string name, Type* type, Space space) const {
  Label label{.name = std::move(name),
              .space = space,
              .size = layout_.getTypeAllocSize(type),
              .is_array = type->isArrayTy()};
  for (; type->isArrayTy(); type = type->getArrayElementType()) {
    label.extents.push_back(type->getArrayNumElements());
  }
  label.element_size = std::max<uint64_t>(layout_.getTypeAllocSize(type), 1);
  return label;
}

// Clang spells padding, and an empty struct, as bytes. Unlike the user's, no code refers to them,
// and they are no more than it takes to reach the alignment of what follows.
bool VariableLayout::is_padding(StructType* record, unsigned field) const {
  Type* type = record->getElementType(field);
  const bool is_bytes = (type->isArrayTy() ? type->getArrayElementType() : type)->isIntegerTy(8);
  if (!is_bytes || addressed_fields_.contains({record, field})) return false;
  if (record->getNumElements() == 1) return !type->isArrayTy();
  const uint64_t size = layout_.getTypeAllocSize(type);
  const uint64_t end = layout_.getStructLayout(record)->getElementOffset(field) + size;
  return (field != 0 || type->isArrayTy()) && size <= (end & -end);
}

void VariableLayout::add_first_states(Type* type, std::vector<ByteState>& states) const {
  const size_t start = states.size();
  if (auto* record = dyn_cast<StructType>(type)) {
    const StructLayout* fields = layout_.getStructLayout(record);
    for (unsigned i = 0; i < record->getNumElements(); ++i) {
      if (is_padding(record, i)) continue;
      states.resize(start + fields->getElementOffset(i), defined_byte);
      add_first_states(record->getElementType(i), states);
    }
  } else if (type->isArrayTy()) {
    std::vector<ByteState> element;
    add_first_states(type->getArrayElementType(), element);
    for (uint64_t i = 0; i < type->getArrayNumElements(); ++i) append_range(states, element);
  } else {
    states.resize(start + layout_.getTypeStoreSize(type), unwritten_byte);
  }
  states.resize(start + layout_.getTypeAllocSize(type), defined_byte);
}

}  // namespace metalloid::check
