#include "cuda/matrices/matrices.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/ValueHandle.h>
#include <llvm/Transforms/Utils/Local.h>

#include "cuda/codegen/member_masks.hpp"
#include "cuda/matrices/bulk_products.hpp"
#include "cuda/matrices/carried_fragments.hpp"
#include "cuda/matrices/disjoint_bits.hpp"
#include "cuda/matrices/mma.hpp"
#include "cuda/matrices/partial_warps.hpp"
#include "cuda/matrices/wgmma.hpp"
#include "passes/pipeline.hpp"
#include "passes/primitive_calls.hpp"

namespace metalloid::cuda {

using namespace llvm;

namespace {

void replace_products(const Results& results, ArrayRef<Instruction*> old_loads) {
  SetVector<BasicBlock*> blocks;
  SmallVector<WeakTrackingVH> unused;
  for (auto [call, result] : results) {
    blocks.insert(call->getParent());
    append_range(unused, make_filter_range(call->operand_values(), IsaPred<FPExtInst>));
    replace(*call, result);
  }
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(unused);
  for (Instruction* load : SetVector<Instruction*>(from_range, old_loads)) {
    if (load->use_empty()) load->eraseFromParent();
  }
  for (BasicBlock* block : blocks) {
    restore_order(*block);
    // Later steps must still see that the lanes meet here.
    IRBuilder<> builder(&*block->getFirstNonPHIOrDbgOrAlloca());
    passes::emit_primitive(builder, Primitive::simdgroup_barrier, builder.getInt32(0));
  }
}

// Returns whether there were any.
bool lower_panels(passes::PreparedKernel& kernel, const VariantKey& key) {
  const auto whole_warps = find_whole_warps(kernel);
  const passes::ControlTree tree(*kernel.entry);
  const passes::LaneShapes shapes(tree, simd_width);
  SourceFinder finder(kernel, key, shapes);
  const std::vector<Panel> panels = find_panels(kernel, finder, whole_warps);
  if (panels.empty()) return false;

  std::vector<Instruction*> old_loads;
  const auto uses = uses_of(panels);
  LoadedFragments loaded = load_fragments(finder, uses, whole_warps, old_loads);
  carry_fragments(uses, loaded);
  Results results;
  for (const Panel& panel : panels) {
    emit_panel(panel, loaded, results);
    append_range(old_loads, panel.loads);
  }
  replace_products(results, old_loads);
  publish_at_barriers(kernel);
  return true;
}

void lower_products(passes::PreparedKernel& kernel, const VariantKey& key, Target target) {
  Function& function = *kernel.entry;
  auto whole_warps = find_whole_warps(kernel);
  copy_for_whole_warps(function, whole_warps);
  const passes::ControlTree tree(function);
  const passes::LaneShapes shapes(tree, simd_width);

  std::vector<Step> steps;
  std::vector<size_t> counts;  // for each block
  for (BasicBlock& block : function) {
    if (!whole_warps.contains(&block)) continue;
    const std::vector<Step> found = plan_steps(block, target);
    counts.push_back(found.size());
    append_range(steps, found);
  }
  SourceFinder finder(kernel, key, shapes);
  std::vector<Instruction*> old_loads;
  const auto uses = uses_of(steps);
  LoadedFragments loaded = load_fragments(finder, uses, whole_warps, old_loads);
  carry_fragments(uses, loaded);
  Results results;
  ArrayRef<Step> rest = steps;
  for (const size_t count : counts) {
    emit_steps(rest.take_front(count), loaded, results);
    rest = rest.drop_front(count);
  }
  replace_products(results, old_loads);
}

// Whether the value is stored in threadgroup memory, here or in the next pass of a loop.
bool is_staged(const passes::PreparedKernel& kernel, const Value& value, bool through_phis = true) {
  return any_of(value.users(), [&](const User* user) {
    if (isa<PHINode>(user)) return through_phis && is_staged(kernel, *user, false);
    return writes_threadgroup_memory(kernel, *cast<Instruction>(user));
  });
}

// A tile that is fetched ahead of some products must be fetched there. LLVM and ptxas would sink a
// load of read-only memory to the block that uses it.
void pin_prefetches(const passes::PreparedKernel& kernel) {
  for (CallInst* call : access_calls(*kernel.entry)) {
    passes::Access access = *passes::Access::match(call);
    if (!access.invariant || !call->isUsedOutsideOfBlock(call->getParent()) ||
        !is_staged(kernel, *call)) {
      continue;
    }
    access.invariant = false;
    IRBuilder<> builder(call);
    replace(*call, access.emit(builder));
  }
}

}  // namespace

bool has_matrices(const Specialisation& shape, Target target) {
  return target.architecture >= 75 && shape.exact &&
         shape.group[0] * shape.group[1] * shape.group[2] % simd_width == 0;
}

MatrixCode lower_matrices(passes::PreparedKernel& kernel, const VariantKey& key, Target target,
                          Parameters& parameters) {
  Function& function = *kernel.entry;
  const bool has_bulk = !calls_to(function, Primitive::bulk_start).empty();
  if (!has_matrices(key.common, target) ||
      (!has_bulk && calls_to(function, Primitive::matrix_product).empty())) {
    expand_products(function, false);
    return {LaneOrder::plain(), false};
  }
  mark_disjoint_bits(function);
  const auto [x, y, z] = kernel.specialisation.group;
  const bool has_panels = target.ptx_version == bulk_ptx_version &&
                          x * y * z % warpgroup_threads == 0 && lower_panels(kernel, key);
  if (has_bulk) lower_bulk_products(kernel, parameters);
  lower_products(kernel, key, target);
  expand_products(function, has_bulk || has_panels);  // a call could make ptxas serialise wgmma
  pin_prefetches(kernel);
  passes::verify(function, "lowering matrix products");
  return {LaneOrder::for_matrices(), has_bulk || has_panels};
}

}  // namespace metalloid::cuda
