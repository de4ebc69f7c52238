#include "cuda/matrices/fragment_loads.hpp"

#include <fmt/format.h>

#include <bit>
#include <set>

#include "cuda/codegen/lane_order.hpp"
#include "cuda/matrices/assembly.hpp"
#include "passes/primitive_calls.hpp"

namespace metalloid::cuda {
namespace {

using namespace llvm;

const Source& earliest(ArrayRef<Source> sources) {
  return *std::ranges::min_element(sources, [](const Source& one, const Source& other) {
    return one.loads[0]->comesBefore(other.loads[0]);
  });
}

// Lanes 8i to 8i + 7 give the addresses of the lines of matrix i. Every instruction of a family
// starts from the same `anchor`, so that they differ only in constants.
void emit_ldmatrix(ArrayRef<Source> sources, const Source& anchor, LoadedFragments& loaded) {
  IRBuilder<> builder(earliest(sources).loads[0]);
  auto times = [&](Value* value, int factor) {
    return builder.CreateMul(value, ConstantInt::getSigned(builder.getInt32Ty(), factor));
  };
  Value* lane =
      LaneOrder::for_matrices().to_nvidia(builder, passes::emit_builtin(builder, Builtin::lane));
  Value* wanted = times(builder.CreateAnd(lane, 7), anchor.stride);
  for (unsigned i = 1; i < sources.size(); ++i) {
    Value* serves = builder.CreateICmpEQ(builder.CreateLShr(lane, 3), builder.getInt32(i));
    wanted = builder.CreateAdd(wanted, times(builder.CreateZExt(serves, builder.getInt32Ty()),
                                             sources[i].distance_from(sources[0])));
  }

  int distance = sources[0].distance_from(anchor);
  if (anchor.is_swizzled) {
    // The bits that the swizzle changes cannot be part of the constant.
    const int low = sources[0].start % Source::swizzle_bytes;
    const int anchor_low = anchor.start % Source::swizzle_bytes;
    wanted = builder.CreateXor(builder.CreateAdd(wanted, builder.getInt32(low)),
                               times(builder.CreateAnd(lane, 7), Source::line_bytes));
    wanted = builder.CreateSub(wanted, builder.getInt32(anchor_low));
    distance += anchor_low - low;
  }
  Value* address = builder.CreateAdd(anchor.emit_address(builder), wanted);
  const bool transposes = anchor.by_columns == (sources[0].use.second == Side::left);
  const unsigned count = sources.size();
  const auto registers = emit_assembly(
      builder,
      fmt::format("ldmatrix.sync.aligned.m8n8.x{0}{1}.shared.b16 {2}, [${0}+{3}];", count,
                  transposes ? ".trans" : "", register_list(0, count), distance),
      count, builder.getInt32Ty(), address, Effects::memory);
  for (auto [source, value] : zip(sources, registers)) loaded[source.use] = value;
}

}  // namespace

LoadedFragments load_fragments(SourceFinder& finder, ArrayRef<FragmentUse> uses,
                               const DenseSet<const BasicBlock*>& whole_warps,
                               std::vector<Instruction*>& replaced) {
  std::vector<Source> sources;
  std::set<FragmentUse> seen;
  std::set<const Value*> swizzled;
  for (const auto& [fragment, side] : uses) {
    if (!seen.emplace(fragment, side).second) continue;
    const auto source = finder.find(fragment, side, false);
    if (!source || !whole_warps.contains(source->loads[0]->getParent())) continue;
    sources.push_back(*source);
    if (source->is_swizzled) swizzled.insert(source->base());
    append_range(replaced, source->loads);
  }

  std::vector<std::vector<Source>> families;
  std::map<std::pair<Source::Family, Side>, size_t> numbers;
  for (Source& source : sources) {
    const auto [fragment, side] = source.use;
    if (!source.is_swizzled && swizzled.contains(source.base()))
      source = *finder.find(fragment, side, true);
    const auto [entry, is_new] = numbers.try_emplace({source.family, side}, families.size());
    if (is_new) families.emplace_back();
    families[entry->second].push_back(source);
  }

  LoadedFragments loaded;
  for (const std::vector<Source>& family : families) {
    const Source& anchor = earliest(family);
    for (ArrayRef<Source> rest = family; !rest.empty();) {
      const size_t count = std::bit_floor(std::min<size_t>(rest.size(), 4));
      emit_ldmatrix(rest.take_front(count), anchor, loaded);
      rest = rest.drop_front(count);
    }
  }
  return loaded;
}

}  // namespace metalloid::cuda
