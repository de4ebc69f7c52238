// Finds long chains of integer arithmetic, over which some of LLVM's passes take minutes.
#pragma once

#include <llvm/IR/Function.h>

namespace metalloid::passes {

// The last step of each chain of `length` steps. A new chain starts after it.
llvm::SmallVector<llvm::Instruction*> ends_of_chains(llvm::Function& function, unsigned length);

}  // namespace metalloid::passes
