// Turns one function's IR into register instructions on scalars.
#pragma once

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/IntrinsicInst.h>

#include <map>
#include <optional>

#include "check/block_order.hpp"
#include "check/module_decoder.hpp"

namespace metalloid::check {

// The blocks between a branch and the place where its sides meet.
using Region = llvm::SmallSetVector<const llvm::BasicBlock*, 8>;

// A value that only renames or regroups others, as most casts do, shares their registers.
class FunctionDecoder {
 public:
  FunctionDecoder(ModuleDecoder& module, llvm::Function& source);
  Function run();

 private:
  // function_decoder.cpp: variables, calls and control flow.
  void promote_variables();
  void decode_parameters();
  Registers decode(const llvm::Instruction& instruction);
  Registers decode_phi(const llvm::PHINode& phi);
  Registers decode_call(const llvm::CallInst& call);
  Registers decode_primitive(const llvm::CallInst& call, Primitive primitive);
  Registers decode_intrinsic(const llvm::IntrinsicInst& call);
  void decode_terminator(const llvm::Instruction& terminator);
  Edge edge(const llvm::BasicBlock* from, const llvm::BasicBlock* to, uint64_t value = 0);
  Registers add_variable(llvm::StringRef name, llvm::Type* type);
  uint32_t add_arguments(const Registers& registers);

  // decode_memory.cpp: addresses and accesses.
  Registers decode_address(const llvm::GetElementPtrInst& address);
  Registers decode_load(const llvm::LoadInst& load);
  Registers decode_store(const llvm::StoreInst& store);
  Registers decode_update(const llvm::AtomicRMWInst& update);
  Registers decode_compare_exchange(const llvm::AtomicCmpXchgInst& exchange);
  Registers decode_transfer(const llvm::MemIntrinsic& call);
  llvm::SmallVector<Leaf, 4> memory_leaves(llvm::Type* type) const;

  // decode_arithmetic.cpp: values computed from other values.
  Registers decode_arithmetic(const llvm::Instruction& instruction);
  Registers decode_bitcast(const llvm::Instruction& cast);
  Registers decode_select(const llvm::SelectInst& select);
  Registers decode_element(const llvm::Instruction& instruction);
  Registers decode_member(const llvm::Instruction& instruction);
  Register decode_scalar(const llvm::Instruction& instruction, const Registers& operands);
  Register decode_scalar_cast(const llvm::Instruction& cast, Register value);
  Register decode_scalar_intrinsic(const llvm::IntrinsicInst& call, const Registers& operands);
  Register compute_float(Arithmetic operation, const llvm::Type* type, const Registers& operands);
  Register widen(Register value, const llvm::Type* type);
  Register narrow(Register value, const llvm::Type* type);
  Register truncate(Register value, unsigned bits);
  Register compute(Arithmetic operation, unsigned detail, Register a, Register b = zero_register,
                   Register c = zero_register);

  // decode_checks.cpp: what only the checker's programs have.
  Registers decode_probe(const llvm::CallInst& call);
  Registers decode_unset(const llvm::CallInst& call);
  void check_subscript(Register address, const llvm::Value* index, uint64_t extent);
  Register add_copied_type(const llvm::MemTransferInst& copy);
  std::optional<Join> find_join(const llvm::BasicBlock& block);
  std::optional<Register> decode_ahead(const llvm::Value* pointer, const Region& region);

  Registers registers_of(const llvm::Value* value);
  Register register_of(const llvm::Value* value) { return registers_of(value).front(); }
  Pointer pointer_of(const llvm::Value* value);
  Registers new_registers(unsigned count);
  Registers& incoming_registers(const llvm::PHINode& phi);
  void emit(Instruction instruction);

  ModuleDecoder& module_;
  llvm::Function& source_;
  llvm::DominatorTree dominators_;
  std::optional<llvm::PostDominatorTree> post_dominators_;
  BlockOrder order_;
  Function function_;
  llvm::DenseMap<const llvm::Value*, Registers> values_;
  llvm::DenseMap<const llvm::PHINode*, Registers> incoming_;
};

}  // namespace metalloid::check
