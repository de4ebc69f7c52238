// Emits panels as wgmma instructions.
#pragma once

#include "cuda/matrices/mma.hpp"
#include "cuda/matrices/panels.hpp"

namespace metalloid::cuda {

// The left factors, in the order of the instructions' operands.
std::vector<FragmentUse> uses_of(llvm::ArrayRef<Panel> panels);

void emit_panel(const Panel& panel, const LoadedFragments& loaded, Results& results);

// Lets wgmma see what was written to threadgroup memory before each barrier.
void publish_at_barriers(const passes::PreparedKernel& kernel);

}  // namespace metalloid::cuda
