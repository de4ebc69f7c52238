#include "cpu/long_chains.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/OptBisect.h>

namespace metalloid::cpu {

using namespace llvm;

namespace {

constexpr unsigned max_depth = 256;
constexpr unsigned max_uses = 2000;

// Scalar evolution builds a formula for each integer, of all that came before, but stops at a
// `freeze`.
void interrupt_formulas(Function& function) {
  DenseMap<const Value*, unsigned> depths;
  for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&function)) {
    for (Instruction& step : *block) {
      if (!isa<BinaryOperator, CastInst>(step) || !step.getType()->isIntegerTy()) continue;
      unsigned& depth = depths[&step];
      for (const Value* operand : step.operands()) depth = std::max(depth, depths.lookup(operand));
      if (++depth < max_depth) continue;
      auto* frozen = new FreezeInst(&step, "", std::next(step.getIterator()));
      step.replaceUsesWithIf(frozen, [&](const Use& use) { return use.getUser() != frozen; });
    }
  }
}

// At each use of a value, these visit all its other uses.
struct WithoutQuadraticPasses final : OptPassGate {
  bool isEnabled() const override { return true; }
  bool shouldRunPass(StringRef name, StringRef /*unit*/) const override {
    return name != "machine-cse" && name != "machine-sink";
  }
};

}  // namespace

void ease_long_chains(Function& function) {
  if (function.getInstructionCount() < max_uses) return;
  interrupt_formulas(function);
  auto is_much_used = [](const Instruction& value) {
    return !value.getType()->isPointerTy() && value.hasNUsesOrMore(max_uses);
  };
  if (any_of(instructions(function), is_much_used)) {
    static auto& gate = *new WithoutQuadraticPasses;  // a kernel may be compiling at exit
    function.getContext().setOptPassGate(gate);
  }
}

}  // namespace metalloid::cpu
