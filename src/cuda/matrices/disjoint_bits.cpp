#include "cuda/matrices/disjoint_bits.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/CFG.h>
#include <llvm/Support/KnownBits.h>

namespace metalloid::cuda {

using namespace llvm;

// Unlike LLVM's own analysis, it remembers each answer, and so needs no limit on its depth.
void mark_disjoint_bits(Function& function) {
  DenseMap<const Value*, KnownBits> known;
  auto bits_of = [&](const Value* value) {
    const auto [entry, is_new] = known.try_emplace(value);
    if (is_new) entry->second = computeKnownBits(value, function.getDataLayout());
    return entry->second;
  };
  auto derive = [&](const Instruction& instruction) -> std::optional<KnownBits> {
    auto operand = [&](unsigned index) { return bits_of(instruction.getOperand(index)); };
    switch (instruction.getOpcode()) {
      case Instruction::And:
        return operand(0) & operand(1);
      case Instruction::Or:
        return operand(0) | operand(1);
      case Instruction::Xor:
        return operand(0) ^ operand(1);
      case Instruction::Add:
        return KnownBits::add(operand(0), operand(1));
      case Instruction::Shl:
        return KnownBits::shl(operand(0), operand(1));
      case Instruction::LShr:
        return KnownBits::lshr(operand(0), operand(1));
      case Instruction::ZExt:
        return operand(0).zext(instruction.getType()->getIntegerBitWidth());
      default:
        return {};
    }
  };
  for (BasicBlock* block : ReversePostOrderTraversal(&function)) {
    for (Instruction& instruction : *block) {
      const auto bits = instruction.getType()->isIntegerTy() ? derive(instruction) : std::nullopt;
      if (!bits) continue;
      known[&instruction] = *bits;
      auto* either = dyn_cast<PossiblyDisjointInst>(&instruction);
      if (either && KnownBits::haveNoCommonBitsSet(bits_of(either->getOperand(0)),
                                                   bits_of(either->getOperand(1)))) {
        either->setIsDisjoint(true);
      }
    }
  }
}

}  // namespace metalloid::cuda
