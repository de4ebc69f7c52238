#include "cuda/codegen/version_loops.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

#include "cuda/codegen/predicated.hpp"
#include "passes/evolution.hpp"

namespace metalloid::cuda {
namespace {

using namespace llvm;

constexpr size_t max_instructions = 120;

// NVIDIA's own compiler unrolls loops of about this size four times; LLVM would do it twice.
constexpr size_t short_loop = 48;

struct Versions {
  BasicBlock* header = nullptr;
  Value* stays_in_range = nullptr;
  SmallVector<ICmpInst*> guards;
};

size_t size_of(const Loop& loop) {
  size_t size = 0;
  for (const BasicBlock* block : loop.blocks()) size += block->size();
  return size;
}

bool can_copy(const Loop& loop) {
  auto is_convergent = [](const Instruction& instruction) {
    const auto* call = dyn_cast<CallInst>(&instruction);
    return call && (call->isConvergent() || call->isInlineAsm());
  };
  return loop.isInnermost() && loop.isLoopSimplifyForm() && size_of(loop) <= max_instructions &&
         none_of(loop.blocks(),
                 [&](const BasicBlock* block) { return any_of(*block, is_convergent); });
}

class Prover {
 public:
  Prover(Loop& loop, ScalarEvolution& evolution)
      : loop_(loop),
        evolution_(evolution),
        expander_(evolution, "guard"),
        builder_(loop.getLoopPreheader()->getTerminator()) {}

  // A condition, computed before the loop, under which `index < limit` in every pass. Or null.
  Value* prove(ICmpInst& guard) {
    const bool swapped = guard.getPredicate() == CmpInst::ICMP_UGT;
    Value* limit = guard.getOperand(!swapped);
    if ((!swapped && guard.getPredicate() != CmpInst::ICMP_ULT) || !loop_.isLoopInvariant(limit) ||
        !limit->getType()->isIntegerTy()) {
      return nullptr;
    }
    const auto* index = dyn_cast<SCEVAddRecExpr>(evolution_.getSCEV(guard.getOperand(swapped)));
    if (!index || index->getLoop() != &loop_ || !index->isAffine()) return nullptr;
    const SCEV* highest = highest_of(*index);
    if (!highest || !expander_.isSafeToExpandAt(highest, &*builder_.GetInsertPoint()))
      return nullptr;
    Value* bound = expander_.expandCodeFor(highest, nullptr, builder_.GetInsertPoint());
    return builder_.CreateICmpULT(bound, builder_.CreateZExt(limit, bound->getType()));
  }

 private:
  // In twice the bits, taking the step as unsigned, so that an index that wraps comes out too high.
  const SCEV* highest_of(const SCEVAddRecExpr& index) {
    const SCEV* step = index.getStepRecurrence(evolution_);
    const SCEV* passes = evolution_.getSymbolicMaxBackedgeTakenCount(&loop_);
    const bool is_counted = !isa<SCEVCouldNotCompute>(passes);
    Type* widest =
        is_counted ? evolution_.getWiderType(index.getType(), passes->getType()) : index.getType();
    Type* wide = builder_.getIntNTy(2 * widest->getIntegerBitWidth());
    auto extend = [&](const SCEV* value) { return evolution_.getZeroExtendExpr(value, wide); };
    if (is_counted) {
      return evolution_.getAddExpr(extend(index.getStart()),
                                   evolution_.getMulExpr(extend(step), extend(passes)));
    }

    // As in `for (i = id; i < n; i += 256)`, which might wrap and so has no count. The index is a
    // fixed distance from `i`, which is its start, or else is below `n`.
    const auto* test = loop_.getLatchCmpInst();
    if (!test) return nullptr;
    const auto* latch = cast<BranchInst>(loop_.getLoopLatch()->getTerminator());
    const auto goes_on = latch->getSuccessor(0) == loop_.getHeader() ? test->getPredicate()
                                                                     : test->getInversePredicate();
    const auto* next = dyn_cast<SCEVAddRecExpr>(evolution_.getSCEV(test->getOperand(0)));
    if (goes_on != CmpInst::ICMP_ULT || !loop_.isLoopInvariant(test->getOperand(1)) || !next ||
        next->getLoop() != &loop_ || next->getType() != index.getType() ||
        next->getStepRecurrence(evolution_) != step) {
      return nullptr;
    }
    const SCEV* start = evolution_.getMinusSCEV(next->getStart(), step);
    const SCEV* last = evolution_.getMinusSCEV(evolution_.getSCEV(test->getOperand(1)),
                                               evolution_.getOne(index.getType()));
    return evolution_.getAddExpr(extend(evolution_.getUMaxExpr(start, last)),
                                 extend(evolution_.getMinusSCEV(index.getStart(), start)));
  }

  Loop& loop_;
  ScalarEvolution& evolution_;
  SCEVExpander expander_;
  IRBuilder<> builder_;
};

std::optional<Versions> plan_versions(Loop& loop, ScalarEvolution& evolution) {
  SmallSetVector<ICmpInst*, 8> guards;
  for (BasicBlock* block : loop.blocks()) {
    for (Instruction& instruction : *block) {
      if (auto* guard = dyn_cast_or_null<ICmpInst>(predicate_of(instruction))) guards.insert(guard);
    }
  }
  Prover prover(loop, evolution);
  IRBuilder<> builder(loop.getLoopPreheader()->getTerminator());
  Versions versions{loop.getHeader(), builder.getTrue(), {}};
  for (ICmpInst* guard : guards) {
    Value* holds = loop.contains(guard) ? prover.prove(*guard) : nullptr;
    if (!holds) continue;
    versions.stays_in_range =
        builder.CreateAnd(builder.CreateFreeze(holds), versions.stays_in_range);
    versions.guards.push_back(guard);
  }
  return versions.guards.empty() ? std::nullopt : std::optional(versions);
}

bool has_atomics(const Loop& loop) {
  return any_of(loop.blocks(), [](const BasicBlock* block) {
    return any_of(*block, [](const Instruction& instruction) { return instruction.isAtomic(); });
  });
}

// Without a count each copy would keep its exit, and ptxas could no longer overlap their loads.
void ask_for_unrolling(Loop& loop, ScalarEvolution& evolution) {
  if (size_of(loop) <= short_loop && !loop.getLoopID() &&
      evolution.hasLoopInvariantBackedgeTakenCount(&loop)) {
    addStringMetadataToLoop(&loop, "llvm.loop.unroll.count", 4);
  }
}

void make_versions(const Versions& versions, LoopInfo& loops, DominatorTree& dominators) {
  Loop* fast = loops.getLoopFor(versions.header);
  formLCSSA(*fast, dominators, &loops, nullptr);
  BasicBlock* test = fast->getLoopPreheader();
  BasicBlock* entrance = SplitBlock(test, test->getTerminator(), &dominators, &loops);
  SmallVector<BasicBlock*> exits, copied;
  fast->getUniqueExitBlocks(exits);
  ValueToValueMapTy copies;
  Loop* guarded =
      cloneLoopWithPreheader(entrance, test, fast, copies, ".guarded", &loops, &dominators, copied);
  remapInstructionsInBlocks(copied, copies);
  ReplaceInstWithInst(
      test->getTerminator(),
      BranchInst::Create(entrance, guarded->getLoopPreheader(), versions.stays_in_range));
  for (BasicBlock* exit : exits) {
    for (PHINode& phi : exit->phis()) {
      for (unsigned edge = 0, edges = phi.getNumIncomingValues(); edge < edges; ++edge) {
        Value* value = phi.getIncomingValue(edge);
        Value* copy = copies.lookup(value);
        phi.addIncoming(copy ? copy : value, cast<BasicBlock>(copies[phi.getIncomingBlock(edge)]));
      }
    }
  }
  dominators.recalculate(*test->getParent());

  for (ICmpInst* guard : versions.guards)
    guard->replaceAllUsesWith(ConstantInt::getTrue(guard->getType()));
  guarded->setLoopID(nullptr);
  guarded->setLoopAlreadyUnrolled();
}

}  // namespace

void version_loops(Function& function) {
  passes::Evolution evolution(function);
  SmallVector<Versions, 0> plans;
  for (Loop* loop : evolution.loops.getLoopsInPreorder()) {
    if (!can_copy(*loop)) continue;
    const auto plan = plan_versions(*loop, evolution.scalars);
    if (plan) plans.push_back(*plan);
    // ptxas unrolls the other loops further by itself.
    if (plan || has_atomics(*loop)) ask_for_unrolling(*loop, evolution.scalars);
  }
  for (const Versions& plan : plans) make_versions(plan, evolution.loops, evolution.dominators);
}

}  // namespace metalloid::cuda
