// What a stretch of code can change, beyond computing values.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Instructions.h>

namespace metalloid::check {

class Effects {
 public:
  struct Write {
    const llvm::Value* variable;  // or parameter
    const llvm::Value* pointer;
    uint64_t size;  // 0 if it may reach anywhere in the variable
  };
  using Writes = llvm::SmallVector<Write, 4>;

  // Adds what the block may write to variables and through parameters. Returns false if it may do
  // anything else: write elsewhere, or involve other threads.
  bool add_writes(const llvm::BasicBlock& block, Writes& writes);

  // Whether it is a step of an address's calculation, which depends on its operands alone.
  bool only_computes(const llvm::Instruction& instruction);

 private:
  struct Summary {
    bool is_contained = false;
    bool is_accessor = false;  // as operator[] is: it only finds a part of its first argument
    llvm::SmallVector<unsigned, 2> written_parameters;
  };

  Summary summary_of(const llvm::Function& function);
  bool is_accessor(const llvm::Function& function);
  const llvm::Value* variable_of(const llvm::Value* pointer);
  bool add_write(const llvm::Value* pointer, uint64_t size, Writes& writes);
  bool add_writes(const llvm::CallInst& call, Writes& writes);

  llvm::DenseMap<const llvm::Function*, Summary> summaries_;
};

}  // namespace metalloid::check
