#include "cuda/matrices/panels.hpp"

#include <llvm/ADT/MapVector.h>

#include <map>

#include "cuda/matrices/agreement.hpp"
#include "passes/primitive_calls.hpp"

namespace metalloid::cuda {
namespace {

using namespace llvm;
using passes::Access;

// In matrices. Narrower panels are faster on mma.sync, and no instruction is wider.
constexpr size_t min_width = 4;
constexpr size_t max_width = 32;

constexpr size_t max_registers = 255;
constexpr size_t other_registers = 40;

using Fragments = std::vector<Fragment>;
using Strip = std::vector<Run>;

template <class Key, class Item>
using Groups = MapVector<Key, std::vector<Item>, std::map<Key, unsigned>>;

std::vector<Run> find_runs(BasicBlock& block) {
  std::vector<Run> runs;
  std::map<Fragment, size_t> open;  // by result
  for (const Product& product : find_products(block)) {
    const auto before = open.extract(product.c());
    const size_t index = before ? before.mapped() : runs.size();
    if (!before) runs.emplace_back();
    runs[index].push_back(product);
    if (product.has_one_use()) open[product.result()] = index;
  }
  return runs;
}

bool is_barrier(const Instruction& instruction) {
  return passes::primitive_of(&instruction) == Primitive::threadgroup_barrier;
}

bool suits_tensor_cores(const Source& source) {
  if (!source.is_swizzled) return source.stride == Source::line_bytes;
  return source.stride == Source::swizzle_bytes &&
         source.start % Panel::swizzle_period < Source::swizzle_bytes &&
         source.alignment % Panel::swizzle_period == 0 &&
         isa<GlobalVariable>(source.base());  // which can be aligned
}

// Whether one instruction can read all the matrices of a slice that starts there.
bool is_slice(const Panel& panel, int start) {
  if (!panel.corner.is_swizzled) return true;
  const int low = (panel.corner.start + start) % Source::swizzle_bytes;
  if (panel.across % Panel::swizzle_period != 0) return false;
  if (panel.has_columns_in_lines()) return low == 0 && panel.down % Panel::swizzle_period == 0;
  return low % (2 * Source::line_bytes) == 0 && panel.down == Source::line_bytes;
}

class PanelFinder {
 public:
  PanelFinder(const passes::PreparedKernel& kernel, SourceFinder& sources)
      : kernel_(kernel), sources_(sources), agreement_(*kernel.entry) {}

  void search(BasicBlock& block, std::vector<Panel>& panels) {
    if (!agreement_.agree_on(&block)) return;
    Groups<Fragments, Run> by_left;
    for (const Run& run : find_runs(block)) {
      if (run.size() % 2 != 0 || !all_of(run, [&](const Product& each) { return note(each); }))
        continue;
      Fragments left;
      for (const Product& product : run) left.push_back(product.a());
      by_left[left].push_back(run);
    }

    Groups<std::pair<size_t, Fragments>, Strip> by_right;
    for (auto& [left, strip] : by_left) {
      std::ranges::sort(strip, {}, [&](const Run& run) { return source_of(run[0]).start; });
      Fragments right;
      for (const Run& run : strip) {
        for (const Product& product : run) right.push_back(product.b());
      }
      by_right[{left.size(), right}].push_back(strip);
    }
    for (auto& [right, strips] : by_right) {
      Panel panel;
      panel.strips = std::move(strips);
      if (has_size(panel) && is_grid(panel) && can_gather(panel) && is_settled(panel)) {
        panels.push_back(std::move(panel));
      }
    }
  }

 private:
  // Whether all warps read the right factor from the same place, in the product's own block.
  bool note(const Product& product) {
    if (rights_.contains(product.b())) return is_beside(product);
    const auto source = sources_.find(product.b(), Side::right, true);
    if (!source || !suits_tensor_cores(*source)) return false;
    const Value* offset = Access::match(source->loads[0])->offset;
    if (!agreement_.agree_on(source->base()) ||
        !(source->has_constant_offset() || agreement_.agree_on(offset))) {
      return false;
    }
    rights_.emplace(product.b(), *source);
    return is_beside(product);
  }

  bool is_beside(const Product& product) const {
    return source_of(product).loads[0]->getParent() == product.calls[0]->getParent();
  }

  const Source& source_of(const Product& product) const { return rights_.at(product.b()); }

  // All operands of a panel are in registers at once.
  bool has_size(const Panel& panel) const {
    const auto [x, y, z] = kernel_.specialisation.group;
    const size_t width = panel.strips[0].size();
    const size_t registers = panel.strips.size() * (2 * width + panel.strips[0][0].size());
    return panel.strips.size() % 2 == 0 && width >= min_width && width <= max_width &&
           registers + other_registers <= std::min<size_t>(65536 / (x * y * z), max_registers);
  }

  bool is_grid(Panel& panel) const {
    const Strip& first = panel.strips[0];
    const Precision precision = first[0][0].precision();
    panel.is_half = precision.is_half;
    panel.corner = source_of(first[0][0]);
    auto distance = [&](size_t row, size_t column) {
      return source_of(first[column][row]).distance_from(panel.corner);
    };
    const size_t side_by_side = panel.has_columns_in_lines() ? 8 : 1;
    panel.down = distance(1, 0);
    panel.across = first.size() > side_by_side ? distance(0, side_by_side) : Panel::swizzle_period;
    if (precision.is_split() || panel.down <= 0 || panel.across <= 0) return false;
    for (size_t row = 0; row < first[0].size(); ++row) {
      if (row % 2 == 0) panel.slices.push_back(distance(row, 0));
      if (!is_slice(panel, panel.slices.back())) return false;
      for (const auto [column, run] : enumerate(first)) {
        const size_t within = row % 2 * panel.down + column / side_by_side * panel.across +
                              column % side_by_side * Source::line_bytes;
        const Source& source = source_of(run[row]);
        if (source.family != panel.corner.family ||
            distance(row, column) != panel.slices.back() + static_cast<int>(within)) {
          return false;
        }
        append_range(panel.loads, source.loads);
      }
    }
    auto is_alike = [&](const Run& run) {
      return all_of(run, [&](const Product& each) { return each.precision() == precision; });
    };
    return all_of(panel.strips, [&](const Strip& strip) { return all_of(strip, is_alike); });
  }

  // Whether every product can wait for the last one.
  static bool can_gather(Panel& panel) {
    SmallPtrSet<const Value*, 32> waiting;  // the runs' results, and what follows from them
    for (const Strip& strip : panel.strips) {
      for (const Run& run : strip) {
        CallInst* end = run.back().calls[1];
        if (!panel.last || panel.last->comesBefore(end)) panel.last = end;
        waiting.insert_range(run.back().calls);
      }
    }
    BasicBlock& block = *panel.last->getParent();
    for (Instruction& each :
         make_range(block.getFirstNonPHIIt(), std::next(panel.last->getIterator()))) {
      if (none_of(each.operand_values(), [&](Value* value) { return waiting.contains(value); }))
        continue;
      if (each.mayHaveSideEffects() || each.mayReadFromMemory() ||
          passes::is_convergent_primitive(&each)) {
        return false;
      }
      waiting.insert(&each);
    }
    return true;
  }

  // The tensor cores read the right factor later than the source does, and see only what was
  // written before a barrier. So no write may lie between the last barrier and the panel, and no
  // barrier between the loads and the panel. Nor may a warp wait there for another, which waits at
  // the panel.
  bool is_settled(const Panel& panel) const {
    const int object = Access::match(panel.corner.loads[0])->object;
    auto unsettles = [&](const Instruction& instruction) {
      const auto access = Access::match(&instruction);
      return access && (!access->is_simple() ||
                        (access->writes() && kernel_.may_alias(access->object, object)));
    };
    return !follows_in_phase(*panel.last, unsettles) &&
           none_of(make_range(panel.corner.loads[0]->getIterator(), panel.last->getIterator()),
                   is_barrier);
  }

  const passes::PreparedKernel& kernel_;
  SourceFinder& sources_;
  WarpAgreement agreement_;
  std::map<Fragment, Source> rights_;
};

}  // namespace

bool follows_in_phase(const Instruction& place, function_ref<bool(const Instruction&)> is_wanted) {
  SmallVector<const Instruction*> ends{place.getPrevNode()};
  SmallVector<const BasicBlock*> blocks{place.getParent()};
  SmallPtrSet<const BasicBlock*, 8> seen;
  while (!ends.empty()) {
    const Instruction* each = ends.pop_back_val();
    const BasicBlock* block = blocks.pop_back_val();
    for (; each && !is_barrier(*each); each = each->getPrevNode()) {
      if (is_wanted(*each)) return true;
    }
    if (each) continue;
    for (const BasicBlock* before : predecessors(block)) {
      if (!seen.insert(before).second) continue;
      ends.push_back(before->getTerminator());
      blocks.push_back(before);
    }
  }
  return false;
}

std::vector<Panel> find_panels(const passes::PreparedKernel& kernel, SourceFinder& finder,
                               const DenseSet<const BasicBlock*>& whole_warps) {
  std::vector<Panel> panels;
  PanelFinder panel_finder(kernel, finder);
  for (BasicBlock& block : *kernel.entry) {
    if (whole_warps.contains(&block)) panel_finder.search(block, panels);
  }
  return panels;
}

}  // namespace metalloid::cuda
