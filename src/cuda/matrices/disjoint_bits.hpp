// LLVM turns the addition of a tile's constant offset into an `or`, and then forgets that the two
// have no bit in common if the index is a long expression, as a swizzled one is.
#pragma once

#include <llvm/IR/Function.h>

namespace metalloid::cuda {

// Marks every such `or` as disjoint again, so that later steps see a sum.
void mark_disjoint_bits(llvm::Function& function);

}  // namespace metalloid::cuda
