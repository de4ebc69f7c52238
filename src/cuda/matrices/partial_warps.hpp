// Tensor cores need all 32 lanes. These steps keep products right where some may be missing.
#pragma once

#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/Function.h>

#include "cuda/codegen/lane_order.hpp"
#include "cuda/codegen/member_masks.hpp"
#include "cuda/variant.hpp"

namespace metalloid::cuda {

// Where products lie outside `whole_warps`, the lanes vote, and if all are there run a copy of the
// code. The copies' blocks are added to the set.
void copy_for_whole_warps(llvm::Function& function,
                          llvm::DenseSet<const llvm::BasicBlock*>& whole_warps);

// Lowers the remaining products to shuffles and arithmetic, unless there are too many.
void expand_products(llvm::Function& function, bool however_many);

// Makes those that are still left call one routine of shuffles. Runs just before lower_simd().
void call_for_products(llvm::Function& function, const MemberMasks& masks, LaneOrder order,
                       Target target);

}  // namespace metalloid::cuda
