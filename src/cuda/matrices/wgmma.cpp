#include "cuda/matrices/wgmma.hpp"

#include <fmt/format.h>
#include <llvm/IR/PatternMatch.h>

#include "cuda/codegen/lowering.hpp"
#include "cuda/matrices/assembly.hpp"
#include "passes/primitive_calls.hpp"

namespace metalloid::cuda {
namespace {

using namespace llvm;

// Two strips make the 16 rows of an instruction, and two products of a run its depth.
void for_each_left(const Panel& panel, function_ref<void(Fragment)> visit) {
  for (size_t top = 0; top < panel.strips.size(); top += 2) {
    for (size_t k = 0; k < panel.strips[0][0].size(); ++k) {
      for (const size_t strip : {top, top + 1}) visit(panel.strips[strip][0][k].a());
    }
  }
}

// In the order of the instructions' sums.
std::vector<const Run*> runs_of(const Panel& panel) {
  std::vector<const Run*> runs;
  for (size_t top = 0; top < panel.strips.size(); top += 2) {
    for (size_t column = 0; column < panel.strips[0].size(); ++column) {
      for (const size_t strip : {top, top + 1}) runs.push_back(&panel.strips[strip][column]);
    }
  }
  return runs;
}

// It is one piece of assembly, because nothing else may touch the registers until wgmma has ended.
// Its operands are the right factor's address, the left factors and, if it `adds`, the old sums.
std::string panel_code(const Panel& panel, bool adds) {
  const size_t bands = panel.strips.size() / 2;
  const size_t width = panel.strips[0].size();
  const size_t slices = panel.slices.size();
  const size_t address_at = bands * 4 * width;
  const size_t left_at = address_at + 1;
  const size_t sums_at = left_at + bands * 4 * slices;

  // A descriptor counts in 16 bytes: the start, and two distances. Its top bits choose the swizzle.
  int leading = panel.down / 16;
  int striding = panel.across / 16;
  if (panel.has_columns_in_lines()) std::swap(leading, striding);
  if (panel.corner.is_swizzled) striding |= 1 << 30;
  std::string text = fmt::format(
      "{{\n\t.reg .b32 start, low;\n\t.reg .b64 right;\n\tbfe.u32 start, ${}, 4, 14;\n\t",
      address_at);
  for (size_t i = 0; adds && i < address_at; ++i) {
    text += fmt::format("mov.b32 ${}, ${};\n\t", i, sums_at + i);
  }
  text += "wgmma.fence.sync.aligned;\n\t";
  for (size_t slice = 0; slice < slices; ++slice) {
    text += fmt::format("add.u32 low, start, {};\n\tmov.b64 right, {{low, {}}};\n\t",
                        panel.slices[slice] / 16 + (leading << 16), striding);
    for (size_t band = 0; band < bands; ++band) {
      text += fmt::format(
          "wgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1} {2}, {3}, right, {4:d}, 1, 1, "
          "{5:d};\n\t",
          8 * width, panel.is_half ? "f16" : "bf16", register_list(band * 4 * width, 4 * width),
          register_list(left_at + 4 * (band * slices + slice), 4), adds || slice != 0,
          !panel.corner.by_columns);
    }
  }
  return text + "wgmma.commit_group.sync.aligned;\n\twgmma.wait_group.sync.aligned 0;\n\t}";
}

}  // namespace

std::vector<FragmentUse> uses_of(ArrayRef<Panel> panels) {
  std::vector<FragmentUse> uses;
  for (const Panel& panel : panels) {
    for_each_left(panel, [&](Fragment left) { uses.emplace_back(left, Side::left); });
  }
  return uses;
}

void emit_panel(const Panel& panel, const LoadedFragments& loaded, Results& results) {
  IRBuilder<> builder(panel.last);
  if (panel.corner.is_swizzled) {
    cast<GlobalVariable>(panel.corner.base())->setAlignment(Align(Panel::swizzle_period));
  }
  SmallVector<Value*> operands{panel.corner.emit_address(builder)};
  for_each_left(panel, [&](Fragment left) {
    const auto ready = loaded.find({left, Side::left});
    operands.push_back(ready != loaded.end() ? ready->second
                                             : emit_pair(builder, left, panel.is_half));
  });
  const std::vector<const Run*> runs = runs_of(panel);
  SmallVector<Value*> before;
  for (const Run* run : runs) append_range(before, run->front().c());
  const bool adds = !all_of(before, PatternMatch::match_fn(PatternMatch::m_PosZeroFP()));
  if (adds) append_range(operands, before);

  const auto sums = emit_assembly(builder, panel_code(panel, adds), before.size(),
                                  builder.getFloatTy(), operands, Effects::memory);
  for (const auto [index, run] : enumerate(runs)) {
    for (const Product& product : *run) {
      results.emplace_back(product.calls[0], sums[2 * index]);
      results.emplace_back(product.calls[1], sums[2 * index + 1]);
    }
  }
}

// The fence waits for loads too, so it goes as early as it can: ahead of a prefetch. It also keeps
// the writes before it from becoming cp.async, which would end after it.
void publish_at_barriers(const passes::PreparedKernel& kernel) {
  auto writes = [&](const Instruction& each) { return writes_threadgroup_memory(kernel, each); };
  for (CallInst* barrier : calls_to(*kernel.entry, Primitive::threadgroup_barrier)) {
    if (!follows_in_phase(*barrier, writes)) continue;
    Instruction* place = barrier;
    const Instruction* top = &*barrier->getParent()->getFirstNonPHIOrDbgOrAlloca();
    while (place != top && !writes(*place->getPrevNode())) place = place->getPrevNode();
    IRBuilder<> builder(place);
    emit_assembly(builder, "fence.proxy.async.shared::cta;", 0, builder.getVoidTy(), {},
                  Effects::memory);
  }
}

}  // namespace metalloid::cuda
