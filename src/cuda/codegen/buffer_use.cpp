#include "cuda/codegen/buffer_use.hpp"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>

#include <bit>

#include "cuda/codegen/lowering.hpp"
#include "passes/access.hpp"
#include "passes/primitive_calls.hpp"

namespace metalloid::cuda {

using namespace llvm;
using passes::Access;

namespace {

bool is_plain_load(const User* user) {
  const auto access = Access::match(user);
  return access && !access->writes() && access->is_simple();
}

bool may_be_of_buffer(const Access& access) {
  return access.object < static_cast<int>(buffer_slots) &&
         access.base->getType()->getPointerAddressSpace() != address_space::threadgroup;
}

}  // namespace

std::array<BufferUse, buffer_slots> find_buffer_uses(const passes::PreparedKernel& kernel,
                                                     const VariantKey& key) {
  Function& function = *kernel.entry;
  std::array<BufferUse, buffer_slots> uses{};
  std::array<bool, buffer_slots> updated{};
  bool polls_any = false;  // through a pointer that is chosen at run time
  const DominatorTree dominators(function);
  const LoopInfo loops(dominators);

  for (CallInst* call : access_calls(function)) {
    const Access access = *Access::match(call);
    const auto slot = buffer_slot_of(access.base);
    const bool updates = access.reads() && access.writes();
    if (!slot) {
      polls_any |= !access.is_simple() && !updates && may_be_of_buffer(access);
      continue;
    }
    BufferUse& use = uses[*slot];
    const uint64_t width = function.getDataLayout().getTypeStoreSize(access.type);
    updated[*slot] |= updates;
    use.reread |= updates || (access.reads() && loops.getLoopFor(call->getParent()));
    use.polled |= !access.is_simple();
    use.has_vectors |= access.type->isVectorTy();
    use.widest =
        std::max<uint64_t>(use.widest, std::min<uint64_t>(std::bit_ceil(width), max_vector_bytes));
  }

  const bool follows_pointers = !calls_to(function, Primitive::find_start).empty();
  for (uint32_t slot = 0; slot < buffer_slots; ++slot) {
    uses[slot].used = follows_pointers;
    uses[slot].written = !kernel.objects[slot].read_only;
    uses[slot].in_parameter = key.buffers[slot].inline_capacity != 0 && !follows_pointers;
  }
  for (CallInst* base : calls_to(function, Primitive::buffer_base)) {
    BufferUse& use = uses[passes::selector_of(base)];
    use.used = true;
    use.in_parameter &= all_of(base->users(), is_plain_load);
    // It may be the base of any access.
    if (!all_of(base->users(), [](const User* user) { return Access::match(user).has_value(); })) {
      use.widest = max_vector_bytes;
      use.polled |= polls_any;
    }
  }
  for (uint32_t slot = 0; slot < buffer_slots; ++slot) uses[slot].polled &= !updated[slot];
  return uses;
}

bool observes_addresses(Function& function) {
  return any_of(instructions(function), [](const Instruction& instruction) {
    return isa<PtrToIntInst>(instruction) ||
           passes::primitive_of(&instruction) == Primitive::find_start;
  });
}

}  // namespace metalloid::cuda
