// What all warps of a threadgroup do alike. Their lanes may differ, but each lane does what the
// lanes of the same number do.
#pragma once

#include <llvm/ADT/DenseSet.h>
#include <llvm/Analysis/PostDominators.h>

namespace metalloid::cuda {

class WarpAgreement {
 public:
  explicit WarpAgreement(llvm::Function& function);

  // Whether all warps have this value, or run this block, in the same passes of the loops around
  // it.
  bool agree_on(const llvm::Value* value) const { return !differing_.contains(value); }

 private:
  void mark(const llvm::Value* value);
  void part_at(const llvm::BasicBlock& block);

  llvm::PostDominatorTree post_dominators_;
  llvm::DenseSet<const llvm::Value*> differing_;
  llvm::SmallVector<const llvm::Value*> pending_;
};

}  // namespace metalloid::cuda
