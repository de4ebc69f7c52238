// What the branches and selections on the way to a point of a kernel say of its integers.
#pragma once

#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>

#include <deque>
#include <map>

namespace metalloid::cuda {

// Holds wherever the conditions before it hold too, so one condition stands for that whole chain.
// Null stands for none.
struct Condition {
  const Condition* before = nullptr;
  unsigned depth = 0;
  llvm::Value* value = nullptr;
  llvm::Value* other = nullptr;
  // How `value` stands to `other`. With none, `other` is `value` extended, or plus a constant.
  std::optional<llvm::CmpInst::Predicate> predicate;
};

bool includes(const Condition* chain, const Condition& condition);

// Earliest first.
llvm::SmallVector<const Condition*> conditions_about(const llvm::Value* value,
                                                     const Condition* chain);

class Conditions {
 public:
  Conditions(llvm::Function& function, const llvm::DominatorTree& dominators);

  const Condition* in(const llvm::BasicBlock* block) const { return blocks_.lookup(block); }
  const Condition* between(const llvm::BasicBlock* from, const llvm::BasicBlock* to);

  // The chain, and that `test` came out as `outcome`.
  const Condition* with(const Condition* chain, llvm::Value* test, bool outcome,
                        unsigned depth = 0);

 private:
  const Condition* add(const Condition* chain, llvm::Value* value, llvm::Value* other,
                       std::optional<llvm::CmpInst::Predicate> predicate, unsigned depth = 0);

  std::deque<Condition> all_;
  llvm::DenseMap<const llvm::BasicBlock*, const Condition*> blocks_;
  std::map<std::tuple<const Condition*, llvm::Value*, bool>, const Condition*> outcomes_;
};

}  // namespace metalloid::cuda
