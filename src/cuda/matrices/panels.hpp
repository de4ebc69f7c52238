// Finds the 8x8 products that Hopper's wgmma can do. Four warps then multiply their own left
// factors by one right factor, which the tensor cores read straight from threadgroup memory.
#pragma once

#include <llvm/ADT/DenseSet.h>

#include "cuda/matrices/fragment_sources.hpp"

namespace metalloid::cuda {

inline constexpr uint32_t warpgroup_threads = 4 * simd_width;

// Products of which each adds to the one before.
using Run = std::vector<Product>;

// A warp's part of a large product. There is an even number of strips, and of products in a run.
// The right factor is a grid of matrices, which are either packed into 128 bytes each, or swizzled
// in lines of 128 bytes.
struct Panel {
  // A swizzle repeats after this, and the tensor cores take it from the address itself.
  static constexpr int swizzle_period = 8 * Source::swizzle_bytes;

  std::vector<std::vector<Run>> strips;  // of 8 rows, each with a run for every 8 columns
  bool is_half = false;                  // or else bfloat
  llvm::CallInst* last = nullptr;        // where the panel is multiplied

  // Of the right factor, with distances in bytes.
  Source corner;
  std::vector<int> slices;  // from the corner to the first matrix of each 16 rows
  int down = 0;             // to the second 8 rows of a slice
  int across = 0;  // to the next 8 columns; or 64, if they lie side by side in swizzled lines
  std::vector<llvm::Instruction*> loads;

  bool has_columns_in_lines() const { return corner.is_swizzled && !corner.by_columns; }
};

// Whether a wanted instruction may run before `place`, with no threadgroup barrier in between.
bool follows_in_phase(const llvm::Instruction& place,
                      llvm::function_ref<bool(const llvm::Instruction&)> is_wanted);

std::vector<Panel> find_panels(const passes::PreparedKernel& kernel, SourceFinder& finder,
                               const llvm::DenseSet<const llvm::BasicBlock*>& whole_warps);

}  // namespace metalloid::cuda
