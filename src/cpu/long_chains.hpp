// Spares the code generator the steps that take quadratic time, or worse, in a chain of thousands
// of statements. Other kernels are left as they are.
#pragma once

#include "passes/pipeline.hpp"

namespace metalloid::cpu {

// Returns the passes that it should skip.
passes::PassNames ease_long_chains(llvm::Function& function);

}  // namespace metalloid::cpu
