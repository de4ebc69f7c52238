// The widened form of each of the scalar function's values, and conversions between forms.
//
// A value with rows is held as the scalar in the first lane of each row, and becomes a vector only
// where one is needed. A mask is an i32 with a bit for each lane.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "passes/lane_shapes.hpp"

namespace metalloid::cpu {

class LaneValues {
 public:
  // `mask_registers` says that the processor can select by a bit mask directly.
  LaneValues(llvm::Function& wide, const passes::LaneShapes& shapes, bool mask_registers);

  llvm::IRBuilder<>& builder() { return builder_; }
  unsigned width() const { return shapes_.width(); }
  const passes::Shape& shape(const llvm::Value* value) const { return shapes_.of(value); }
  llvm::VectorType* vector_type(llvm::Type* element) const;
  llvm::ConstantInt* all_lanes();

  void set_rows(const llvm::Value* value, llvm::ArrayRef<llvm::Value*> firsts);
  void set_vector(const llvm::Value* value, llvm::Value* vector);
  void set_bits(const llvm::Value* value, llvm::Value* bits);

  // For a value that is not varying. Exact if unwrapped() is true.
  llvm::Value* at_lane(llvm::Value* value, unsigned lane);
  llvm::Value* uniform(llvm::Value* value) { return at_lane(value, 0); }

  // Whether the value's shape holds at run time.
  llvm::Value* unwrapped(llvm::Value* value);

  // Whether the value runs through the range of its type without wrapping, within the row.
  llvm::Value* is_monotonic(llvm::Value* value, unsigned row, bool is_signed);

  // The least and the greatest step within a row.
  std::pair<int64_t, int64_t> step_range(const llvm::Value* value, unsigned row) const;

  llvm::Value* vector(llvm::Value* value);
  llvm::Value* bits(llvm::Value* condition);
  llvm::Value* to_vector(llvm::Value* mask, unsigned lanes);
  llvm::Value* to_bits(llvm::Value* conditions);

  // Lanes in the mask take `chosen`, and the others `otherwise`.
  llvm::Value* blend(llvm::Value* mask, llvm::Value* chosen, llvm::Value* otherwise);

  llvm::AllocaInst* new_variable(llvm::Type* type);
  llvm::AllocaInst* new_zeroed_variable(llvm::Type* type);
  llvm::BasicBlock* new_block(const llvm::Twine& name);

  // The wave's LaneExchange, `offset` bytes in.
  llvm::Value* exchange(size_t offset = 0);
  void store_to_exchange(llvm::Value* value, size_t offset);
  llvm::Value* load_from_exchange(llvm::Type* type, size_t offset);
  llvm::CallInst* call_helper(std::string_view name, llvm::ArrayRef<llvm::Value*> operands);

 private:
  struct Forms {
    llvm::SmallVector<llvm::Value*, 4> firsts;
    llvm::Value* vector = nullptr;
    llvm::Value* bits = nullptr;
  };

  int64_t step(const llvm::Value* value, unsigned lane) const;
  llvm::Value* spread(llvm::Value* value);

  llvm::Function& wide_;
  const passes::LaneShapes& shapes_;
  bool mask_registers_;
  llvm::IRBuilder<> builder_;
  llvm::DenseMap<const llvm::Value*, Forms> forms_;
  llvm::AllocaInst* exchange_ = nullptr;
};

}  // namespace metalloid::cpu
