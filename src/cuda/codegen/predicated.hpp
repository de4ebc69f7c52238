// Loads and stores under a predicate. They are calls while LLVM optimises, so that they split no
// blocks. Those whose predicate folds become plain accesses, and the rest predicated instructions.
#pragma once

#include <llvm/IR/IRBuilder.h>

namespace metalloid::cuda {

// The pointer is in device or threadgroup memory, and aligned to the access's 1 to 16 bytes.
// The load gives zero if the predicate is false.
llvm::Value* emit_load_if(llvm::IRBuilderBase& builder, llvm::Value* predicate, llvm::Type* type,
                          llvm::Value* pointer, bool invariant);
void emit_store_if(llvm::IRBuilderBase& builder, llvm::Value* predicate, llvm::Value* value,
                   llvm::Value* pointer);

// Null for any other instruction.
llvm::Value* predicate_of(const llvm::Instruction& instruction);

llvm::Value* pointer_of(const llvm::Instruction& predicated_access);

// Returns whether it found any.
bool fold_known_predicates(llvm::Function& function);

void lower_predicated_accesses(llvm::Function& function);

}  // namespace metalloid::cuda
