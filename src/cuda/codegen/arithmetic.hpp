// Picks PTX's own instructions for arithmetic, where LLVM's choice is slower or less exact.
#pragma once

#include <llvm/IR/Function.h>

namespace metalloid::cuda {

// __mld_approx, and division and square roots under fast math. Runs before the optimiser.
void lower_approximations(llvm::Function& function);

// Float to integer. Runs after the optimiser, which understands the general form better.
void lower_conversions(llvm::Function& function);

// Two floats that are narrowed into one word take one instruction, in an eighth of the time. Runs
// after the optimiser, for sm_80 and later.
void pair_conversions(llvm::Function& function);

}  // namespace metalloid::cuda
