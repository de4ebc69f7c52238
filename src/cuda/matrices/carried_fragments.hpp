// A 16-bit factor that comes round a loop, or out of a branch, would take a register for each of
// its elements, and an instruction to join them. This carries the two in one register.
#pragma once

#include "cuda/matrices/fragment_loads.hpp"

namespace metalloid::cuda {

// Adds such left factors to `loaded`.
void carry_fragments(llvm::ArrayRef<FragmentUse> uses, LoadedFragments& loaded);

}  // namespace metalloid::cuda
