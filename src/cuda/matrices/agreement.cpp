#include "cuda/matrices/agreement.hpp"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "passes/access.hpp"
#include "passes/primitive_calls.hpp"

namespace metalloid::cuda {

using namespace llvm;

namespace {

// Whether warps that agree on its operands agree on its result.
bool follows_operands(const Instruction& instruction) {
  if (isa<AllocaInst>(instruction)) return false;
  if (!isa<CallInst>(instruction) || isa<IntrinsicInst>(instruction)) return true;
  if (const auto access = passes::Access::match(&instruction)) return access->invariant;
  if (const auto builtin = passes::builtin_of(&instruction)) {
    return *builtin >= Builtin::group_position && *builtin != Builtin::local_index &&
           *builtin != Builtin::simdgroup;
  }
  const auto primitive = passes::primitive_of(&instruction);
  return primitive && !is_convergent(*primitive);
}

}  // namespace

WarpAgreement::WarpAgreement(Function& function) : post_dominators_(function) {
  for (const Instruction& instruction : instructions(function)) {
    if (!follows_operands(instruction)) mark(&instruction);
  }
  while (!pending_.empty()) {
    const Value* value = pending_.pop_back_val();
    if (const auto* block = dyn_cast<BasicBlock>(value)) {
      for (const Instruction& instruction : *block) mark(&instruction);
    } else if (const auto* branch = cast<Instruction>(value); branch->isTerminator()) {
      if (branch->getNumSuccessors() > 1) part_at(*branch->getParent());
    } else {
      for (const User* user : value->users()) mark(user);
    }
  }
}

void WarpAgreement::mark(const Value* value) {
  if (differing_.insert(value).second) pending_.push_back(value);
}

// Warps that take different sides meet again at the first block that every path goes through.
void WarpAgreement::part_at(const BasicBlock& block) {
  const BasicBlock* meeting = post_dominators_.getNode(&block)->getIDom()->getBlock();
  SmallVector<const BasicBlock*> ahead(successors(&block));
  SmallPtrSet<const BasicBlock*, 16> seen{meeting};
  while (!ahead.empty()) {
    const BasicBlock* next = ahead.pop_back_val();
    if (!seen.insert(next).second) continue;
    mark(next);
    append_range(ahead, successors(next));
  }
  if (!meeting) return;
  for (const PHINode& phi : meeting->phis()) mark(&phi);
}

}  // namespace metalloid::cuda
