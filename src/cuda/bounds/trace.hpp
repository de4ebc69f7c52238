// Follows the offsets of a kernel's accesses back to what the host knows of a dispatch.
#pragma once

#include <llvm/IR/Function.h>

#include "cuda/bounds/program.hpp"
#include "cuda/variant.hpp"

namespace metalloid::cuda {

// Threads must not have been joined, and vectors must have their last widths.
BoundsProgram trace_bounds(llvm::Function& function, const VariantKey& key,
                           const std::array<BufferUse, buffer_slots>& uses);

}  // namespace metalloid::cuda
