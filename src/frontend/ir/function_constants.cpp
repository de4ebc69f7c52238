#include "frontend/ir/function_constants.hpp"

#include <fmt/format.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/Instructions.h>

#include "common/error.hpp"
#include "common/scalar_bytes.hpp"
#include "frontend/ast/value_types.hpp"

namespace metalloid::frontend {
namespace {

using namespace llvm;

// The last value given wins.
const ConstantValue* value_for(const FunctionConstant& constant,
                               const std::vector<ConstantValue>& values) {
  for (const ConstantValue& value : reverse(values)) {
    const auto* index = std::get_if<uint32_t>(&value.key);
    if (index ? *index == constant.index : std::get<std::string>(value.key) == constant.name) {
      return &value;
    }
  }
  return nullptr;
}

bool is_integer(Scalar scalar) { return scalar >= Scalar::i8 && scalar <= Scalar::u64; }

// Hosts are loose about the sign of an integer, and that changes no bit.
void check_type(const FunctionConstant& constant, const ConstantValue& value) {
  const ValueType& type = constant.type;
  const bool same_bits = is_integer(type.scalar) && is_integer(value.scalar) &&
                         scalar_bytes(type.scalar) == scalar_bytes(value.scalar);
  if ((type.scalar == value.scalar || same_bits) && type.lanes == value.lanes &&
      value.bytes.size() >= type.lanes * scalar_bytes(type.scalar)) {
    return;
  }
  throw Fault(ErrorKind::argument,
              fmt::format("function constant '{}' has the type {}, but its value has the type {}",
                          constant.name, type.name, number_name(value.scalar, value.lanes)));
}

// A vector is a struct of its lanes, perhaps with padding.
Constant* from_bytes(Type* type, Constant* bytes, uint64_t offset, const DataLayout& layout) {
  if (!type->isAggregateType()) {
    return ConstantFoldLoadFromConst(bytes, type, APInt(64, offset), layout);
  }
  SmallVector<Constant*> parts;
  if (auto* record = dyn_cast<StructType>(type)) {
    for (const auto [i, field] : enumerate(record->elements())) {
      const uint64_t at = offset + layout.getStructLayout(record)->getElementOffset(i);
      parts.push_back(from_bytes(field, bytes, at, layout));
    }
    return ConstantStruct::get(record, parts);
  }
  Type* element = type->getArrayElementType();
  for (uint64_t i = 0; i < type->getArrayNumElements(); ++i) {
    parts.push_back(
        from_bytes(element, bytes, offset + i * layout.getTypeAllocSize(element), layout));
  }
  return ConstantArray::get(cast<ArrayType>(type), parts);
}

void bind(GlobalVariable& global, const ValueType& type, const ConstantValue* value) {
  std::vector<uint8_t> bytes(type.size);
  if (value)
    std::copy_n(value->bytes.begin(), type.lanes * scalar_bytes(type.scalar), bytes.begin());
  if (type.scalar == Scalar::boolean) {
    for (uint8_t& byte : bytes) byte = byte != 0;
  }
  Constant* data = ConstantDataArray::get(global.getContext(), bytes);
  global.setInitializer(from_bytes(global.getValueType(), data, 0, global.getDataLayout()));
  global.setLinkage(GlobalValue::InternalLinkage);
}

}  // namespace

UnsetValues bind_function_constants(Module& module, const std::vector<ConstantGlobal>& used,
                                    const std::vector<ConstantValue>& values) {
  UnsetValues unset;
  SmallPtrSet<const Value*, 8> defined;
  for (const auto& [constant, global] : used) {
    const ConstantValue* value = value_for(constant, values);
    if (value) check_type(constant, *value);
    if (!global) continue;
    bind(*global, constant.type, value);
    if (value) defined.insert(global);
    if (!value && constant.required) {
      unset[global] = fmt::format("'{}' (index {})", constant.name, constant.index);
    }
  }

  if (Function* test = module.getFunction("__mld_function_constant_defined")) {
    for (User* user : make_early_inc_range(test->users())) {
      auto* call = dyn_cast<CallInst>(user);
      if (!call) continue;
      const bool is_defined = defined.contains(call->getArgOperand(0)->stripPointerCasts());
      call->replaceAllUsesWith(ConstantInt::getBool(module.getContext(), is_defined));
      call->eraseFromParent();
    }
  }
  return unset;
}

}  // namespace metalloid::frontend
