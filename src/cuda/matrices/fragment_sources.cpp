#include "cuda/matrices/fragment_sources.hpp"

#include <llvm/IR/PatternMatch.h>

#include "cuda/codegen/lane_order.hpp"
#include "passes/primitive_calls.hpp"

namespace metalloid::cuda {
namespace {

using namespace llvm;
using passes::Access;

constexpr int element_bytes = Source::element_bytes;
constexpr int line_bytes = Source::line_bytes;

constexpr uint64_t cap = UINT32_MAX;  // on an offset, so that sums of them cannot wrap
constexpr unsigned max_sum_depth = 3;

// Numbers the stretches of code within which loads of threadgroup memory may be reordered.
DenseMap<const Instruction*, unsigned> find_stretches(const passes::PreparedKernel& kernel) {
  DenseMap<const Instruction*, unsigned> stretches;
  unsigned stretch = 0;
  for (const BasicBlock& block : *kernel.entry) {
    ++stretch;
    for (const Instruction& instruction : block) {
      const auto access = Access::match(&instruction);
      if (writes_threadgroup_memory(kernel, instruction) || (access && !access->is_simple()) ||
          isa<FenceInst>(instruction) ||
          passes::primitive_of(&instruction) == Primitive::threadgroup_barrier) {
        ++stretch;
      } else if (access) {
        stretches[&instruction] = stretch;
      }
    }
  }
  return stretches;
}

// Each lane must read its two elements of the matrix that the source describes.
bool has_layout(const Source& source, const LaneOffsets& even, const LaneOffsets& odd) {
  auto offset_of = [&](int row, int column) {
    const auto [line, along] = source.by_columns ? std::pair(column, row) : std::pair(row, column);
    const int plain = source.start + line * source.stride + along * element_bytes;
    return static_cast<uint16_t>(source.is_swizzled ? plain ^ line * line_bytes : plain);
  };
  return all_of(seq(simd_width), [&](unsigned lane) {
    const int place = static_cast<int>(LaneOrder::for_matrices().to_nvidia(lane));
    return even.by_lane[lane] == offset_of(place / 4, place % 4 * 2) &&
           odd.by_lane[lane] == offset_of(place / 4, place % 4 * 2 + 1);
  });
}

bool fit_lines(Source& source, const LaneOffsets& even, const LaneOffsets& odd) {
  constexpr unsigned lane_of_second_row = 2;
  source.start = even.by_lane[0];
  source.alignment = 1U << even.shared_zeros;
  source.by_columns = static_cast<int16_t>(odd.by_lane[0] - source.start) != element_bytes;
  const uint16_t second_line =
      source.by_columns ? odd.by_lane[0] : even.by_lane[lane_of_second_row];
  for (const bool is_swizzled : {source.is_swizzled, !source.is_swizzled}) {
    const int unit = is_swizzled ? Source::swizzle_bytes : line_bytes;
    source.is_swizzled = is_swizzled;
    source.stride =
        static_cast<int16_t>((second_line ^ (is_swizzled ? line_bytes : 0)) - source.start);
    if (is_swizzled && source.stride == 0) continue;  // that is a packed matrix
    if (source.start % line_bytes == 0 && source.stride % unit == 0 &&
        source.alignment % unit == 0 && has_layout(source, even, odd)) {
      return true;
    }
  }
  return false;
}

}  // namespace

bool writes_threadgroup_memory(const passes::PreparedKernel& kernel,
                               const Instruction& instruction) {
  const auto access = Access::match(&instruction);
  return access && access->writes() &&
         (access->object < 0 || kernel.objects[access->object].space == address_space::threadgroup);
}

Value* Source::emit_address(IRBuilderBase& builder) const {
  const Access access = *Access::match(loads[0]);
  Value* base = builder.CreatePtrToInt(access.base, builder.getInt32Ty());
  if (has_constant_offset()) return builder.CreateAdd(base, builder.getInt32(start));
  auto times = [&](Value* value, int factor) {
    return builder.CreateMul(value, ConstantInt::getSigned(builder.getInt32Ty(), factor));
  };
  Value* lane =
      LaneOrder::for_matrices().to_nvidia(builder, passes::emit_builtin(builder, Builtin::lane));
  Value* line = builder.CreateLShr(lane, 2);
  Value* along = times(builder.CreateAnd(lane, 3), 2);
  if (by_columns) std::swap(line, along);
  Value* own = builder.CreateAdd(times(line, stride), times(along, element_bytes));
  if (is_swizzled) {
    Value* low = builder.getInt32(start % swizzle_bytes);
    own = builder.CreateSub(builder.CreateXor(builder.CreateAdd(own, low), times(line, line_bytes)),
                            low);
  }
  return builder.CreateAdd(builder.CreateSub(base, own),
                           builder.CreateTrunc(access.offset, builder.getInt32Ty()));
}

SourceFinder::SourceFinder(const passes::PreparedKernel& kernel, const VariantKey& key,
                           const passes::LaneShapes& shapes)
    : key_(key), shapes_(shapes), stretches_(find_stretches(kernel)), evolution_(*kernel.entry) {}

std::optional<Source> SourceFinder::find(Fragment fragment, Side side, bool prefers_swizzle) {
  Source source;
  source.use = {fragment, side};
  source.is_swizzled = prefers_swizzle;
  source.loads = {load_behind(fragment[0]), load_behind(fragment[1])};
  if (!source.loads[0] || !source.loads[1]) return {};
  const Access first = *Access::match(source.loads[0]);
  const Access second = *Access::match(source.loads[1]);
  const unsigned stretch = stretches_.lookup(source.loads[0]);
  if (first.base != second.base || stretch != stretches_.lookup(source.loads[1])) return {};
  const auto even = find_lane_offsets(first.offset, shapes_, evolution_.scalars.getDataLayout());
  const auto odd = find_lane_offsets(second.offset, shapes_, evolution_.scalars.getDataLayout());
  if (!even || !odd || even->shared != odd->shared || !fit_lines(source, *even, *odd)) return {};
  source.family = {stretch,       first.base,        even->shared,
                   source.stride, source.by_columns, source.is_swizzled};
  return source;
}

Instruction* SourceFinder::load_behind(Value* element) {
  const auto* widening = dyn_cast<FPExtInst>(element);
  if (!widening) return nullptr;
  Value* narrow = widening->getOperand(0);
  if (const auto* bits = dyn_cast<BitCastInst>(narrow)) narrow = bits->getOperand(0);
  const auto access = Access::match(narrow);
  if (!access || access->writes() || !access->is_simple() || access->object < 0 ||
      access->base->getType()->getPointerAddressSpace() != address_space::threadgroup) {
    return nullptr;
  }
  return is_in_range(*access, *cast<Instruction>(narrow)->getParent()) ? cast<Instruction>(narrow)
                                                                       : nullptr;
}

// A loop's header runs once more than its body, so a counter's range is too wide for the body.
uint64_t SourceFinder::highest(const SCEV* value, const BasicBlock& block) {
  const uint64_t anywhere = evolution_.scalars.getUnsignedRangeMax(value).getLimitedValue(cap);
  const auto* counter = dyn_cast<SCEVAddRecExpr>(value);
  if (!counter) return anywhere;
  const auto* step = dyn_cast<SCEVConstant>(counter->getStepRecurrence(evolution_.scalars));
  const auto* passes =
      dyn_cast_or_null<SCEVConstant>(evolution_.passes_through(block, *counter->getLoop()));
  if (!step || !passes || passes->isZero()) return anywhere;
  return std::min(anywhere, highest(counter->getStart(), block) +
                                step->getAPInt().getLimitedValue(cap) *
                                    (passes->getAPInt().getLimitedValue(cap) - 1));
}

// A term that follows from the lane alone is known exactly, however it is spelled.
uint64_t SourceFinder::highest_offset(Value* offset, const BasicBlock& block, unsigned depth) {
  using namespace PatternMatch;
  if (const passes::Shape& shape = shapes_.of(offset); shape.is_constant()) {
    return std::min<uint64_t>(std::ranges::max(shape.offsets, std::less<uint64_t>()), cap);
  }
  const uint64_t whole = highest(evolution_.scalars.getSCEV(offset), block);
  Value* left = nullptr;
  Value* right = nullptr;
  if (depth == 0 || !match(offset, m_ZExtOrSelf(m_AddLike(m_Value(left), m_Value(right)))))
    return whole;
  return std::min(whole,
                  highest_offset(left, block, depth - 1) + highest_offset(right, block, depth - 1));
}

bool SourceFinder::is_in_range(const Access& access, const BasicBlock& block) {
  uint64_t size = 0;
  if (const auto* known = dyn_cast<ConstantInt>(access.size)) size = known->getZExtValue();
  if (passes::primitive_of(access.size) == Primitive::threadgroup_buffer_size) {
    size = key_.least_threadgroup_bytes[passes::selector_of(access.size)];
  }
  return size >= element_bytes && size <= max_threadgroup_bytes &&
         highest_offset(access.offset, block, max_sum_depth) <= size - element_bytes;
}

}  // namespace metalloid::cuda
