// What a variable's type says about it: its elements, and which of its bytes are padding.
#pragma once

#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/Module.h>

#include "check/program.hpp"

namespace metalloid::check {

bool holds_pointers(const llvm::Type* type);

// What the pointer points to, or null where the IR does not say.
llvm::Type* type_at(const llvm::Value* pointer);

class VariableLayout {
 public:
  explicit VariableLayout(const llvm::Module& module);

  Label label(std::string name, llvm::Type* type, Space space) const;

  // Appends the state of each byte of a new variable.
  void add_first_states(llvm::Type* type, std::vector<ByteState>& states) const;

 private:
  bool is_padding(llvm::StructType* record, unsigned field) const;

  const llvm::DataLayout& layout_;
  llvm::DenseSet<std::pair<const llvm::StructType*, unsigned>> addressed_fields_;
};

}  // namespace metalloid::check
