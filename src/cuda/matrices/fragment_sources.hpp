// Finds the factors that are 8x8 matrices of 16-bit numbers in threadgroup memory. It looks at the
// addresses that the lanes read, so it serves kernels that fill thread_elements() themselves as
// well as simdgroup_load.
#pragma once

#include "cuda/matrices/lane_offsets.hpp"
#include "cuda/matrices/products.hpp"
#include "passes/access.hpp"
#include "passes/evolution.hpp"
#include "passes/prepare.hpp"

namespace metalloid::cuda {

// Tensor cores take the right factor transposed.
enum class Side { left, right };

using FragmentUse = std::pair<Fragment, Side>;

// A matrix in threadgroup memory, as eight lines that are its rows or else its columns.
struct Source {
  static constexpr int element_bytes = 2;
  static constexpr int line_bytes = 8 * element_bytes;

  // In a swizzled matrix, line i has i XORed into the three lowest bits of its offset in lines,
  // which spreads the lines over the banks without padding.
  static constexpr int swizzle_bytes = 8 * line_bytes;

  FragmentUse use;
  std::array<llvm::Instruction*, 2> loads{};
  uint16_t start = 0;  // of the first line, less what all lanes add alike
  int16_t stride = 0;
  bool by_columns = false;
  bool is_swizzled = false;
  uint32_t alignment = 1;  // of what all lanes add alike

  // What one instruction can load together has this in common.
  using Family = std::tuple<unsigned, const llvm::Value*, LaneOffsets::Shared, int, bool, bool>;
  Family family;

  llvm::Value* base() const { return passes::Access::match(loads[0])->base; }
  bool has_constant_offset() const { return std::get<LaneOffsets::Shared>(family).empty(); }
  int distance_from(const Source& other) const { return static_cast<int16_t>(start - other.start); }

  // The first line's 32-bit address in shared memory, which is the same in all lanes.
  llvm::Value* emit_address(llvm::IRBuilderBase& builder) const;
};

// Or may do so.
bool writes_threadgroup_memory(const passes::PreparedKernel& kernel,
                               const llvm::Instruction& instruction);

class SourceFinder {
 public:
  SourceFinder(const passes::PreparedKernel& kernel, const VariantKey& key,
               const passes::LaneShapes& shapes);

  // Nothing unless the fragment is read as aligned rows or columns, and surely in range. A
  // quarter of a swizzled tile's matrices look just like those of a padded one.
  std::optional<Source> find(Fragment fragment, Side side, bool prefers_swizzle);

 private:
  llvm::Instruction* load_behind(llvm::Value* element);
  uint64_t highest(const llvm::SCEV* value, const llvm::BasicBlock& block);
  uint64_t highest_offset(llvm::Value* offset, const llvm::BasicBlock& block, unsigned depth);
  bool is_in_range(const passes::Access& access, const llvm::BasicBlock& block);

  const VariantKey& key_;
  const passes::LaneShapes& shapes_;
  llvm::DenseMap<const llvm::Instruction*, unsigned> stretches_;
  passes::Evolution evolution_;
};

}  // namespace metalloid::cuda
