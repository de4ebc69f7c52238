#include "cuda/bounds/conditions.hpp"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

#include <algorithm>

namespace metalloid::cuda {

using namespace llvm;
using namespace llvm::PatternMatch;

namespace {

// Past these a condition is left out, which only loses precision.
constexpr unsigned max_chain = 200;
constexpr unsigned max_test_depth = 6;
constexpr unsigned max_operand_depth = 3;

}  // namespace

bool includes(const Condition* chain, const Condition& condition) {
  while (chain && chain->depth > condition.depth) chain = chain->before;
  return chain == &condition;
}

SmallVector<const Condition*> conditions_about(const Value* value, const Condition* chain) {
  SmallVector<const Condition*> found;
  for (; chain; chain = chain->before) {
    if (chain->value == value) found.push_back(chain);
  }
  std::ranges::reverse(found);
  return found;
}

Conditions::Conditions(Function& function, const DominatorTree& dominators) {
  for (const DomTreeNode* node : depth_first(dominators.getNode(&function.getEntryBlock()))) {
    const BasicBlock* block = node->getBlock();
    if (const BasicBlock* only = block->getSinglePredecessor()) {
      blocks_.insert({block, between(only, block)});
    } else if (node->getIDom()) {
      blocks_.insert({block, in(node->getIDom()->getBlock())});
    }
  }
}

const Condition* Conditions::between(const BasicBlock* from, const BasicBlock* to) {
  const auto* branch = dyn_cast<BranchInst>(from->getTerminator());
  if (!branch || from->getUniqueSuccessor()) return in(from);
  return with(in(from), branch->getCondition(), branch->getSuccessor(0) == to);
}

const Condition* Conditions::with(const Condition* chain, Value* test, bool outcome,
                                  unsigned depth) {
  if (depth > max_test_depth) return chain;
  const auto [known, is_new] = outcomes_.try_emplace({chain, test, outcome});
  if (!is_new) return known->second;
  Value* left = nullptr;
  Value* right = nullptr;
  CmpPredicate predicate;
  if (match(test, m_Not(m_Value(left)))) {
    chain = with(chain, left, !outcome, depth + 1);
  } else if (outcome ? match(test, m_LogicalAnd(m_Value(left), m_Value(right)))
                     : match(test, m_LogicalOr(m_Value(left), m_Value(right)))) {
    chain = with(with(chain, left, outcome, depth + 1), right, outcome, depth + 1);
  } else if (match(test, m_ICmp(predicate, m_Value(left), m_Value(right)))) {
    const auto holds = outcome ? predicate.dropSameSign() : CmpInst::getInversePredicate(predicate);
    chain = add(add(chain, left, right, holds), right, left, CmpInst::getSwappedPredicate(holds));
  } else if (isa<TruncInst>(test)) {
    chain = add(chain, test, ConstantInt::getBool(test->getType(), outcome), CmpInst::ICMP_EQ);
  }
  return known->second = chain;
}

// What bounds a value bounds some of its operands too.
const Condition* Conditions::add(const Condition* chain, Value* value, Value* other,
                                 std::optional<CmpInst::Predicate> predicate, unsigned depth) {
  const unsigned length = chain ? chain->depth + 1 : 0;
  if (isa<Constant>(value) || !value->getType()->isIntegerTy() ||
      value->getType()->getIntegerBitWidth() > 64 || length > max_chain ||
      depth > max_operand_depth) {
    return chain;
  }
  chain = &all_.emplace_back(chain, length, value, other, predicate);

  Value* operand = nullptr;
  if (const auto* extreme = dyn_cast<MinMaxIntrinsic>(value)) {
    const auto holds = CmpInst::getInversePredicate(extreme->getPredicate());
    chain = add(chain, extreme->getLHS(), value, holds, depth + 1);
    return add(chain, extreme->getRHS(), value, holds, depth + 1);
  }
  if (match(value, m_CombineOr(m_ZExtOrSExt(m_Value(operand)),
                               m_AddLike(m_Value(operand), m_ConstantInt())))) {
    return add(chain, operand, value, std::nullopt, depth + 1);
  }
  return chain;
}

}  // namespace metalloid::cuda
