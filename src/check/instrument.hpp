// Prepares a kernel's IR for the checker. The user's own accesses stay as they were written.
#pragma once

#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

namespace metalloid::check {

void instrument(llvm::Module& module, bool fast_math);

// Neither the standard library's nor the entry.
bool is_users(const llvm::Function& function);

// The calls that instrument() adds. A probe's operands are a Probe and what it looks at. An unset
// value has the name of its variable.
bool is_probe(const llvm::CallInst& call);
bool is_unset(const llvm::CallInst& call);

}  // namespace metalloid::check
