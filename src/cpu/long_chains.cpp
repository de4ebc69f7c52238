#include "cpu/long_chains.hpp"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

#include "passes/long_chains.hpp"

namespace metalloid::cpu {

using namespace llvm;

namespace {

constexpr unsigned max_depth = 256;
constexpr unsigned max_uses = 2000;

// Scalar evolution builds a formula for each integer, of all that came before, but stops at a
// `freeze`.
void interrupt_formulas(Function& function) {
  for (Instruction* end : passes::ends_of_chains(function, max_depth)) {
    auto* frozen = new FreezeInst(end, "", std::next(end->getIterator()));
    end->replaceUsesWithIf(frozen, [&](const Use& use) { return use.getUser() != frozen; });
  }
}

}  // namespace

passes::PassNames ease_long_chains(Function& function) {
  if (function.getInstructionCount() < max_uses) return {};
  interrupt_formulas(function);
  auto is_much_used = [](const Instruction& value) {
    return !value.getType()->isPointerTy() && value.hasNUsesOrMore(max_uses);
  };
  if (none_of(instructions(function), is_much_used)) return {};
  return {"machine-cse", "machine-sink"};  // at each use of a value, these visit all its other uses
}

}  // namespace metalloid::cpu
