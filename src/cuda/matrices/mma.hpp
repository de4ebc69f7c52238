// Emits the steps of one block as mma.sync instructions.
#pragma once

#include "cuda/matrices/fragment_loads.hpp"

namespace metalloid::cuda {

// What stands for each call of __mld_matrix_product. The calls stay until all are known.
using Results = std::vector<std::pair<llvm::CallInst*, llvm::Value*>>;

// The factors that ldmatrix could load, in the order of the instructions' operands.
std::vector<FragmentUse> uses_of(llvm::ArrayRef<Step> steps);

void emit_steps(llvm::ArrayRef<Step> steps, const LoadedFragments& loaded, Results& results);

// A register of two halves, or else of two bfloats.
llvm::Value* emit_pair(llvm::IRBuilderBase& builder, Fragment fragment, bool is_half);

}  // namespace metalloid::cuda
