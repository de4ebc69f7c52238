// Sends the 16-byte copies to threadgroup memory that come just before a barrier past the registers
// and the first cache. Tiles for the tensor cores otherwise fill that cache's data path.
#pragma once

#include <llvm/IR/Function.h>

namespace metalloid::cuda {

// For sm_80 and later. Guarded accesses must be predicated calls still.
void make_direct_copies(llvm::Function& function);

}  // namespace metalloid::cuda
