#include "cuda/codegen/direct_copies.hpp"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/Transforms/Utils/Local.h>

#include "cuda/codegen/lowering.hpp"
#include "cuda/codegen/predicated.hpp"
#include "passes/unroll.hpp"

namespace metalloid::cuda {
namespace {

using namespace llvm;

struct Copy {
  StoreInst* store;
  Value* source;
  Value* in_range;  // null if it always is
};

bool lies_in(const Value* pointer, unsigned space) {
  return pointer->getType()->getPointerAddressSpace() == space;
}

// Its source must be memory that nothing writes, since the read moves to the store's place.
std::optional<Copy> copy_of(Instruction& instruction) {
  auto* store = dyn_cast<StoreInst>(&instruction);
  if (!store || !store->isSimple() || store->getAlign() < max_vector_bytes ||
      !lies_in(store->getPointerOperand(), address_space::threadgroup) ||
      store->getValueOperand()->getType()->getPrimitiveSizeInBits() != 8 * max_vector_bytes) {
    return std::nullopt;
  }
  Value* value = store->getValueOperand();
  if (isa<BitCastInst>(value) && value->hasOneUse()) value = cast<User>(value)->getOperand(0);
  auto* read = dyn_cast<Instruction>(value);
  if (!read || !read->hasOneUse() || read->getParent() != store->getParent()) return std::nullopt;

  Copy copy{store, nullptr, predicate_of(*read)};
  if (auto* load = dyn_cast<LoadInst>(read)) {
    if (load->hasMetadata(LLVMContext::MD_invariant_load) && load->getAlign() >= max_vector_bytes) {
      copy.source = load->getPointerOperand();
    }
  } else if (copy.in_range && !read->mayReadFromMemory()) {
    copy.source = pointer_of(*read);
  }
  if (!copy.source || !lies_in(copy.source, address_space::device)) return std::nullopt;
  return copy;
}

// Direct copies end in any order.
bool are_apart(const StoreInst& first, const StoreInst& second) {
  const Value* one = getUnderlyingObject(first.getPointerOperand());
  const Value* other = getUnderlyingObject(second.getPointerOperand());
  if (one != other) return isa<GlobalVariable>(one) && isa<GlobalVariable>(other);
  return first.getPointerOperand()
             ->getPointerOffsetFrom(second.getPointerOperand(), first.getDataLayout())
             .value_or(0) != 0;
}

// Those with nothing between them and the barrier that could look at their results.
SmallVector<Copy> copies_before(Instruction& barrier) {
  SmallVector<Copy> copies;
  for (Instruction* at = barrier.getPrevNode(); at; at = at->getPrevNode()) {
    if (const auto copy = copy_of(*at)) {
      auto is_apart = [&](const Copy& later) { return are_apart(*copy->store, *later.store); };
      if (!all_of(copies, is_apart)) break;
      copies.push_back(*copy);
    } else if (at->mayHaveSideEffects() ||
               (at->mayReadFromMemory() && !at->hasMetadata(LLVMContext::MD_invariant_load))) {
      break;
    }
  }
  return copies;
}

void emit(const Copy& copy) {
  IRBuilder<> builder(copy.store);
  Value* bytes = builder.getInt32(max_vector_bytes);  // those that are not read become zeros
  if (copy.in_range) bytes = builder.CreateSelect(copy.in_range, bytes, builder.getInt32(0));
  builder.CreateIntrinsic(Intrinsic::nvvm_cp_async_cg_shared_global_16_s, {},
                          {copy.store->getPointerOperand(), copy.source, bytes});
  Value* value = copy.store->getValueOperand();
  copy.store->eraseFromParent();
  RecursivelyDeleteTriviallyDeadInstructions(value);
}

bool is_barrier(const Instruction* instruction) {
  const auto* call = dyn_cast<IntrinsicInst>(instruction);
  return call && (call->getIntrinsicID() == Intrinsic::nvvm_barrier_cta_sync_aligned_all ||
                  call->getIntrinsicID() == Intrinsic::nvvm_barrier_cta_sync_all);
}

}  // namespace

void make_direct_copies(Function& function) {
  const DominatorTree dominators(function);
  const LoopInfo loops(dominators);
  for (Instruction* barrier :
       to_vector(make_filter_range(make_pointer_range(instructions(function)), is_barrier))) {
    const SmallVector<Copy> copies = copies_before(*barrier);
    if (copies.empty()) continue;
    for_each(copies, emit);
    IRBuilder<>(barrier).CreateIntrinsic(Intrinsic::nvvm_cp_async_wait_all, {});
    // Passes cannot overlap, so unrolling would only cost registers.
    const Loop* loop = loops.getLoopFor(barrier->getParent());
    if (loop && loop->getLoopLatch()) passes::keep_rolled(*loop->getLoopLatch()->getTerminator());
  }
}

}  // namespace metalloid::cuda
