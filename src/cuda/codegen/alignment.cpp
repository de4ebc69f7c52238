#include "cuda/codegen/alignment.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/KnownBits.h>

#include <bit>

#include "cuda/codegen/lowering.hpp"
#include "passes/primitive_calls.hpp"

namespace metalloid::cuda {

using namespace llvm;

namespace {

constexpr unsigned all_zeros = std::countr_zero(max_vector_bytes);

}  // namespace

// LLVM's known bits give up at depth and in most loops. This starts from the best case instead.
Alignments::Alignments(Function& function, const VariantKey& key,
                       std::function<bool(const Value*)> assumed)
    : key_(key), assumed_(std::move(assumed)) {
  std::vector<const Instruction*> values;
  for (const BasicBlock* block : ReversePostOrderTraversal<const Function*>(&function)) {
    for (const Instruction& instruction : *block) {
      if (!instruction.getType()->isIntOrPtrTy()) continue;
      values.push_back(&instruction);
      zeros_[&instruction] = all_zeros;
    }
  }
  for (bool changed = true; changed;) {
    changed = false;
    for (const Instruction* value : values) {
      const unsigned zeros = std::min(derive(*value), zeros_[value]);
      changed |= std::exchange(zeros_[value], zeros) != zeros;
    }
  }
}

uint32_t Alignments::of(const passes::Access& access) const {
  const uint32_t shown = 1U << std::min(zeros_of(access.base), zeros_of(access.offset));
  const auto slot = buffer_slot_of(access.base);
  if (!slot || !access.type->isVectorTy() || !(key_.proofs.aligned >> *slot & 1)) return shown;
  const uint32_t width = access.type->getPrimitiveSizeInBits() / 8;
  return key_.buffers[*slot].alignment >= width ? std::max(shown, width) : shown;
}

unsigned Alignments::zeros_of(const Value* value) const {
  if (const auto* number = dyn_cast<ConstantInt>(value)) {
    return number->isZero() ? all_zeros : std::min(number->getValue().countr_zero(), all_zeros);
  }
  if (isa<Constant>(value)) {
    return isa<GlobalVariable, ConstantPointerNull, UndefValue>(value->stripPointerCasts())
               ? all_zeros
               : 0;
  }
  return zeros_.lookup(value);
}

unsigned Alignments::derive(const Instruction& instruction) const {
  auto operand = [&](unsigned index) { return zeros_of(instruction.getOperand(index)); };
  const unsigned opcode = instruction.getOpcode();
  const bool adds = opcode == Instruction::Add || opcode == Instruction::Or;
  if (assumed_ && !adds && assumed_(&instruction)) return all_zeros;
  switch (opcode) {
    case Instruction::Add:
    case Instruction::Sub:
    case Instruction::Or:
    case Instruction::Xor:
    case Instruction::URem:
      return std::min(operand(0), operand(1));
    case Instruction::And:
      return std::max(operand(0), operand(1));
    case Instruction::Mul:
      return operand(0) + operand(1);
    case Instruction::Shl: {
      const auto* count = dyn_cast<ConstantInt>(instruction.getOperand(1));
      return operand(0) + (count ? count->getLimitedValue(all_zeros) : 0);
    }
    case Instruction::AShr:
    case Instruction::LShr:
      return computeKnownBits(&instruction, instruction.getDataLayout()).countMinTrailingZeros();
    case Instruction::Select:
      return std::min(operand(1), operand(2));
    case Instruction::ZExt:
    case Instruction::SExt:
    case Instruction::Trunc:
    case Instruction::AddrSpaceCast:
      return operand(0);
    case Instruction::Alloca:
      return all_zeros;
    case Instruction::PHI: {
      unsigned zeros = all_zeros;
      for (const Value* value : instruction.operands()) zeros = std::min(zeros, zeros_of(value));
      return zeros;
    }
    default:
      break;
  }
  const auto primitive = passes::primitive_of(&instruction);
  if (primitive == Primitive::buffer_base || primitive == Primitive::buffer_offset) {
    return std::countr_zero(key_.buffers[passes::selector_of(&instruction)].alignment);
  }
  return primitive == Primitive::threadgroup_buffer ? all_zeros : 0;
}

void align_variables(Function& function) {
  const Align alignment(max_vector_bytes);
  for (GlobalVariable& global : function.getParent()->globals()) {
    global.setAlignment(std::max(global.getAlign().valueOrOne(), alignment));
  }
  for (Instruction& instruction : function.getEntryBlock()) {
    if (auto* variable = dyn_cast<AllocaInst>(&instruction)) {
      variable->setAlignment(std::max(variable->getAlign(), alignment));
    }
  }
}

}  // namespace metalloid::cuda
