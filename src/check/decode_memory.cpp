// The part of FunctionDecoder that deals with addresses and accesses.
#include <fmt/format.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>

#include "check/function_decoder.hpp"

namespace metalloid::check {
namespace {

// No type needs more than a vector of four words does.
uint8_t alignment_at(llvm::MaybeAlign whole, uint64_t offset = 0) {
  return std::min<uint64_t>(llvm::commonAlignment(whole.valueOrOne(), offset).value(), 16);
}

bool is_zero(const llvm::Value* value) {
  const auto* known = llvm::dyn_cast<llvm::ConstantInt>(value);
  return known && known->isZero();
}

std::optional<Arithmetic> arithmetic_of(llvm::AtomicRMWInst::BinOp operation) {
  using Update = llvm::AtomicRMWInst;
  static const std::map<Update::BinOp, Arithmetic> table = {
      {Update::Add, Arithmetic::add},
      {Update::Sub, Arithmetic::subtract},
      {Update::And, Arithmetic::bit_and},
      {Update::Or, Arithmetic::bit_or},
      {Update::Xor, Arithmetic::bit_xor},
      {Update::Min, Arithmetic::signed_min},
      {Update::Max, Arithmetic::signed_max},
      {Update::UMin, Arithmetic::unsigned_min},
      {Update::UMax, Arithmetic::unsigned_max},
      {Update::FAdd, Arithmetic::float_add},
      {Update::FSub, Arithmetic::float_subtract},
      {Update::FMin, Arithmetic::float_min},
      {Update::FMax, Arithmetic::float_max},
  };
  const auto found = table.find(operation);
  return found == table.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

Registers FunctionDecoder::decode_address(const llvm::GetElementPtrInst& address) {
  if (address.getType()->isVectorTy()) module_.reject("a vector of pointers");
  Pointer pointer = pointer_of(address.getPointerOperand());
  const size_t first_instruction = function_.code.size();
  uint64_t offset = 0;
  uint64_t extent = 0;  // of the array that the next index goes into
  const bool stays_in_element = address.getNumIndices() > 1 && is_zero(address.getOperand(1));
  for (auto step = llvm::gep_type_begin(address); step != llvm::gep_type_end(address); ++step) {
    const llvm::Value* index = step.getOperand();
    const auto* known = llvm::dyn_cast<llvm::ConstantInt>(index);
    const auto* array = llvm::dyn_cast<llvm::ArrayType>(step.getIndexedType());
    const uint64_t length = std::exchange(extent, array ? array->getNumElements() : 0);
    if (llvm::StructType* record = step.getStructTypeOrNull()) {
      offset += module_.layout().getStructLayout(record)->getElementOffset(known->getZExtValue());
      continue;
    }
    const uint64_t stride = step.getSequentialElementStride(module_.layout());
    // An array of one element stands for one of any length, at the end of a buffer's struct.
    const bool may_overrun =
        module_.for_checker() && length > 1 && !(known && known->getValue().ult(length));
    if (known && !may_overrun) {
      offset += static_cast<uint64_t>(known->getSExtValue()) * stride;
    } else {
      pointer.address = compute(Arithmetic::advance, index->getType()->getIntegerBitWidth(),
                                pointer.address, register_of(index), module_.number(stride));
      if (may_overrun) check_subscript(pointer.address, index, length);
    }
  }
  if (offset != 0) {
    pointer.address = compute(Arithmetic::add, 64, pointer.address, module_.number(offset));
  }
  for (Instruction& step : llvm::drop_begin(function_.code, first_instruction)) {
    step.stays_in_element = stays_in_element;
  }
  return {pointer.address, pointer.object};
}

llvm::SmallVector<Leaf, 4> FunctionDecoder::memory_leaves(llvm::Type* type) const {
  if (type->isVectorTy() && type->getScalarSizeInBits() % 8 != 0) {
    module_.reject("a vector of single bits in memory");
  }
  return module_.leaves(type);
}

Registers FunctionDecoder::decode_load(const llvm::LoadInst& load) {
  Registers result;
  for (const Leaf& leaf : memory_leaves(load.getType())) {
    const bool is_pointer = leaf.type->isPointerTy();
    Registers loaded = new_registers(is_pointer ? 2 : 1);
    emit({.opcode = is_pointer ? Opcode::load_pointer : Opcode::load,
          .polls = !load.isSimple(),
          .is_atomic = load.isAtomic(),
          .alignment = alignment_at(load.getAlign(), leaf.offset),
          .detail = static_cast<uint32_t>(module_.layout().getTypeStoreSize(leaf.type)),
          .result = loaded[0],
          .pointer = pointer_of(load.getPointerOperand()),
          .offset = static_cast<uint32_t>(leaf.offset)});
    if (const unsigned bits = leaf.type->getScalarSizeInBits(); bits % 8 != 0) {
      loaded[0] = truncate(loaded[0], bits);
    }
    result.append(loaded);
  }
  return result;
}

Registers FunctionDecoder::decode_store(const llvm::StoreInst& store) {
  const Registers values = registers_of(store.getValueOperand());
  const Register* value = values.data();
  for (const Leaf& leaf : memory_leaves(store.getValueOperand()->getType())) {
    const bool is_pointer = leaf.type->isPointerTy();
    emit({.opcode = is_pointer ? Opcode::store_pointer : Opcode::store,
          .is_atomic = store.isAtomic(),
          .alignment = alignment_at(store.getAlign(), leaf.offset),
          .detail = static_cast<uint32_t>(module_.layout().getTypeStoreSize(leaf.type)),
          .a = value[0],
          .b = is_pointer ? value[1] : zero_register,
          .pointer = pointer_of(store.getPointerOperand()),
          .offset = static_cast<uint32_t>(leaf.offset)});
    value += is_pointer ? 2 : 1;
  }
  return {};
}

Registers FunctionDecoder::decode_update(const llvm::AtomicRMWInst& update) {
  const llvm::Type* type = update.getType();
  const std::optional<Arithmetic> operation = arithmetic_of(update.getOperation());
  if ((!operation && update.getOperation() != llvm::AtomicRMWInst::Xchg) ||
      (!type->isIntegerTy() && !type->isFloatTy())) {
    module_.reject(fmt::format("an atomic '{}' of this type",
                               llvm::AtomicRMWInst::getOperationName(update.getOperation()).str()));
  }
  Registers result = new_registers(1);
  emit({.opcode = Opcode::update,
        .polls = true,
        .is_atomic = true,
        .alignment = alignment_at(update.getAlign()),
        .detail = type->getScalarSizeInBits() / 8,
        .result = result[0],
        .a = register_of(update.getValOperand()),
        .pointer = pointer_of(update.getPointerOperand()),
        .function = operation ? lane_function(*operation) : nullptr});
  return result;
}

Registers FunctionDecoder::decode_compare_exchange(const llvm::AtomicCmpXchgInst& exchange) {
  const llvm::Type* type = exchange.getCompareOperand()->getType();
  if (!type->isIntegerTy()) module_.reject("an atomic exchange of pointers");
  const Register old = new_registers(1)[0];
  const Register expected = register_of(exchange.getCompareOperand());
  emit({.opcode = Opcode::compare_exchange,
        .polls = true,
        .is_atomic = true,
        .alignment = alignment_at(exchange.getAlign()),
        .detail = type->getIntegerBitWidth() / 8,
        .result = old,
        .a = expected,
        .b = register_of(exchange.getNewValOperand()),
        .pointer = pointer_of(exchange.getPointerOperand())});
  return {old, compute(Arithmetic::equal, 64, old, expected)};
}

Registers FunctionDecoder::decode_transfer(const llvm::MemIntrinsic& call) {
  const auto* copies = llvm::dyn_cast<llvm::MemTransferInst>(&call);
  const Registers source = registers_of(call.getArgOperand(1));
  emit({.opcode = copies ? Opcode::copy_bytes : Opcode::fill_bytes,
        .polls = call.isVolatile(),
        .alignment = alignment_at(call.getDestAlign()),
        .detail = copies ? alignment_at(copies->getSourceAlign()) : 1U,
        .result = copies && module_.for_checker() ? add_copied_type(*copies) : 0,
        .a = source[0],
        .b = copies ? source[1] : zero_register,
        .c = register_of(call.getLength()),
        .pointer = pointer_of(call.getRawDest())});
  return {};
}

}  // namespace metalloid::check
