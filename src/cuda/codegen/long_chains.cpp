#include "cuda/codegen/long_chains.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/Instructions.h>

namespace metalloid::cuda {

using namespace llvm;

namespace {

constexpr unsigned max_links = 80;

bool has_long_chain(Function& function) {
  DenseMap<const Value*, unsigned> links;
  for (const BasicBlock* block : ReversePostOrderTraversal<Function*>(&function)) {
    for (const Instruction& link : *block) {
      if (!link.getType()->isIntegerTy() || !isa<BinaryOperator, CastInst>(link)) continue;
      unsigned before = 0;
      for (const Value* operand : link.operands()) before = std::max(before, links.lookup(operand));
      if (before == max_links) return true;
      links[&link] = before + 1;
    }
  }
  return false;
}

}  // namespace

LongChainGate::LongChainGate(Function& function)
    : context_(function.getContext()),
      usual_(context_.getOptPassGate()),
      has_long_chain_(has_long_chain(function)) {
  context_.setOptPassGate(*this);
}

}  // namespace metalloid::cuda
