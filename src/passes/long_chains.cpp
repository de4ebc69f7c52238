#include "passes/long_chains.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/Instructions.h>

namespace metalloid::passes {

using namespace llvm;

SmallVector<Instruction*> ends_of_chains(Function& function, unsigned length) {
  SmallVector<Instruction*> ends;
  DenseMap<const Value*, unsigned> depths;
  for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&function)) {
    for (Instruction& step : *block) {
      if (!isa<BinaryOperator, CastInst>(step) || !step.getType()->isIntegerTy()) continue;
      unsigned depth = 0;
      for (const Value* operand : step.operands()) depth = std::max(depth, depths.lookup(operand));
      if (++depth == length) {
        ends.push_back(&step);
      } else {
        depths[&step] = depth;
      }
    }
  }
  return ends;
}

}  // namespace metalloid::passes
