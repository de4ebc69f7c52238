// Loads factors from threadgroup memory with ldmatrix: four matrices an instruction, transposed
// for free.
#pragma once

#include <llvm/ADT/DenseSet.h>

#include <map>

#include "cuda/matrices/fragment_sources.hpp"

namespace metalloid::cuda {

// Both 16-bit elements in one register, ready for that side.
using LoadedFragments = std::map<FragmentUse, llvm::Value*>;

// Takes the fragments that have a source which is read in `whole_warps`. Their own loads stay, and
// are added to `replaced`. Neighbours in `uses` land in neighbouring registers.
LoadedFragments load_fragments(SourceFinder& finder, llvm::ArrayRef<FragmentUse> uses,
                               const llvm::DenseSet<const llvm::BasicBlock*>& whole_warps,
                               std::vector<llvm::Instruction*>& replaced);

}  // namespace metalloid::cuda
