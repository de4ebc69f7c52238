#include "cpu/lane_values.hpp"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/Module.h>

#include "cpu/abi.hpp"

namespace metalloid::cpu {

using namespace llvm;
using passes::Shape;

namespace {

Constant* integer(Type* type, uint64_t value) {
  return ConstantInt::get(type, APInt(64, value).sextOrTrunc(type->getScalarSizeInBits()));
}

}  // namespace

LaneValues::LaneValues(Function& wide, const passes::LaneShapes& shapes, bool mask_registers)
    : wide_(wide), shapes_(shapes), mask_registers_(mask_registers), builder_(wide.getContext()) {
  builder_.SetInsertPoint(new_block("entry"));
}

VectorType* LaneValues::vector_type(Type* element) const {
  return FixedVectorType::get(element, width());
}

ConstantInt* LaneValues::all_lanes() {
  return builder_.getInt32(maskTrailingOnes<uint32_t>(width()));
}

void LaneValues::set_rows(const Value* value, ArrayRef<Value*> firsts) {
  forms_[value].firsts.assign(firsts);
}
void LaneValues::set_vector(const Value* value, Value* vector) { forms_[value].vector = vector; }
void LaneValues::set_bits(const Value* value, Value* bits) { forms_[value].bits = bits; }

int64_t LaneValues::step(const Value* value, unsigned lane) const {
  const int64_t difference = shape(value).step(lane, width());
  return difference == 0 ? 0 : SignExtend64(difference, value->getType()->getIntegerBitWidth());
}

std::pair<int64_t, int64_t> LaneValues::step_range(const Value* value, unsigned row) const {
  const unsigned row_lanes = width() / shape(value).rows;
  int64_t least = 0;
  int64_t greatest = 0;
  for (unsigned lane = row * row_lanes; lane < (row + 1) * row_lanes; ++lane) {
    least = std::min(least, step(value, lane));
    greatest = std::max(greatest, step(value, lane));
  }
  return {least, greatest};
}

Value* LaneValues::at_lane(Value* value, unsigned lane) {
  if (isa<Constant>(value)) return value;
  if (const auto* parameter = dyn_cast<llvm::Argument>(value)) {
    return wide_.getArg(parameter->getArgNo());
  }
  const Shape& known = shape(value);
  if (known.is_constant()) return integer(value->getType(), known.offset(lane));
  Value* first = forms_.at(value).firsts[lane * known.rows / width()];
  const int64_t beyond = step(value, lane);
  return beyond == 0 ? first : builder_.CreateAdd(first, integer(value->getType(), beyond));
}

Value* LaneValues::is_monotonic(Value* value, unsigned row, bool is_signed) {
  const auto [least, greatest] = step_range(value, row);
  Type* type = value->getType();
  Value* first = at_lane(value, row * width() / shape(value).rows);
  return builder_.CreateICmp(is_signed ? CmpInst::ICMP_SLE : CmpInst::ICMP_ULE,
                             builder_.CreateAdd(first, integer(type, least)),
                             builder_.CreateAdd(first, integer(type, greatest)));
}

Value* LaneValues::unwrapped(Value* value) {
  Value* result = builder_.getTrue();
  for (const passes::Wrap& wrap : shape(value).wraps) {
    Value* source = wrap.extension->getOperand(0);
    for (unsigned row = 0; row < shape(source).rows; ++row) {
      result = builder_.CreateAnd(is_monotonic(source, row, isa<SExtInst>(wrap.extension)), result);
    }
  }
  return result;
}

// Takes the guessed part of each wrap out of the scalars, and adds its true value as a vector.
Value* LaneValues::spread(Value* value) {
  const Shape& known = shape(value);
  Type* type = value->getType();
  const unsigned row_lanes = width() / known.rows;
  SmallVector<Value*, max_rows> rows;
  for (unsigned start = 0; start < width(); start += row_lanes) {
    Value* first = at_lane(value, start);
    SmallVector<uint64_t, simd_width> steps;
    for (unsigned lane = start; lane < start + row_lanes; ++lane)
      steps.push_back(step(value, lane));
    for (const auto& [extension, scale] : known.wraps) {
      Value* guess = at_lane(const_cast<Instruction*>(extension), start);
      first = builder_.CreateSub(first, builder_.CreateMul(guess, integer(type, scale)));
      for (unsigned lane = 0; lane < row_lanes; ++lane) {
        steps[lane] -= (step(extension, start + lane) - step(extension, start)) * uint64_t(scale);
      }
    }
    Value* row = builder_.CreateVectorSplat(row_lanes, first);
    if (any_of(steps, [](uint64_t one) { return one != 0; })) {
      row = builder_.CreateAdd(row, ConstantVector::get(map_to_vector(
                                        steps, [&](uint64_t one) { return integer(type, one); })));
    }
    rows.push_back(row);
  }
  Value* result = rows.size() == 1 ? rows[0] : concatenateVectors(builder_, rows);
  for (const auto& [extension, scale] : known.wraps) {
    Value* exact = builder_.CreateIntCast(vector(extension->getOperand(0)), result->getType(),
                                          isa<SExtInst>(extension));
    result =
        builder_.CreateAdd(result, builder_.CreateMul(exact, integer(result->getType(), scale)));
  }
  return result;
}

Value* LaneValues::vector(Value* value) {
  if (!shape(value).is_varying()) return spread(value);
  const Forms& forms = forms_.at(value);
  // A vector of conditions is cheap only where it is made: elsewhere the mask is.
  const auto* made = dyn_cast_or_null<Instruction>(forms.vector);
  const bool is_near = forms.vector && (!made || made->getParent() == builder_.GetInsertBlock());
  return forms.bits && !is_near ? to_vector(forms.bits, width()) : forms.vector;
}

Value* LaneValues::bits(Value* condition) {
  const Shape& known = shape(condition);
  if (known.is_varying()) return forms_.at(condition).bits;
  const unsigned row_lanes = width() / known.rows;
  Value* result = builder_.getInt32(0);
  for (unsigned start = 0; start < width(); start += row_lanes) {
    uint32_t like_first = 0;
    uint32_t unlike_first = 0;
    for (unsigned lane = start; lane < start + row_lanes; ++lane) {
      (step(condition, lane) == 0 ? like_first : unlike_first) |= 1u << lane;
    }
    Value* row = builder_.CreateSelect(at_lane(condition, start), builder_.getInt32(like_first),
                                       builder_.getInt32(unlike_first));
    result = start == 0 ? row : builder_.CreateOr(result, row);
  }
  return result;
}

Value* LaneValues::to_vector(Value* mask, unsigned lanes) {
  if (mask_registers_) {
    return builder_.CreateBitCast(builder_.CreateTrunc(mask, builder_.getIntNTy(lanes)),
                                  FixedVectorType::get(builder_.getInt1Ty(), lanes));
  }
  SmallVector<uint32_t, simd_width> lane_bits;
  for (unsigned lane = 0; lane < lanes; ++lane) lane_bits.push_back(1u << lane);
  Constant* own = ConstantDataVector::get(builder_.getContext(), lane_bits);
  return builder_.CreateICmpEQ(builder_.CreateAnd(builder_.CreateVectorSplat(lanes, mask), own),
                               own);
}

Value* LaneValues::to_bits(Value* conditions) {
  if (auto* known = dyn_cast<Constant>(conditions)) {
    uint32_t mask = 0;
    for (unsigned lane = 0; lane < width(); ++lane) {
      mask |= static_cast<uint32_t>(known->getAggregateElement(lane)->isOneValue()) << lane;
    }
    return builder_.getInt32(mask);
  }
  return builder_.CreateZExt(builder_.CreateBitCast(conditions, builder_.getIntNTy(width())),
                             builder_.getInt32Ty());
}

Value* LaneValues::blend(Value* mask, Value* chosen, Value* otherwise) {
  return mask == all_lanes() ? chosen
                             : builder_.CreateSelect(to_vector(mask, width()), chosen, otherwise);
}

AllocaInst* LaneValues::new_variable(Type* type) {
  BasicBlock& entry = wide_.getEntryBlock();
  return IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
}

AllocaInst* LaneValues::new_zeroed_variable(Type* type) {
  AllocaInst* variable = new_variable(type);
  IRBuilder<>(variable->getNextNode()).CreateStore(Constant::getNullValue(type), variable);
  return variable;
}

BasicBlock* LaneValues::new_block(const Twine& name) {
  return BasicBlock::Create(wide_.getContext(), name, &wide_);
}

Value* LaneValues::exchange(size_t offset) {
  if (!exchange_) {
    exchange_ = new_variable(ArrayType::get(builder_.getInt8Ty(), sizeof(LaneExchange)));
    exchange_->setAlignment(Align(alignof(LaneExchange)));
  }
  return offset == 0 ? exchange_ : builder_.CreatePtrAdd(exchange_, builder_.getInt64(offset));
}

void LaneValues::store_to_exchange(Value* value, size_t offset) {
  builder_.CreateAlignedStore(value, exchange(offset),
                              commonAlignment(Align(alignof(LaneExchange)), offset));
}

Value* LaneValues::load_from_exchange(Type* type, size_t offset) {
  return builder_.CreateAlignedLoad(type, exchange(offset),
                                    commonAlignment(Align(alignof(LaneExchange)), offset));
}

CallInst* LaneValues::call_helper(std::string_view name, ArrayRef<Value*> operands) {
  const auto types = map_to_vector(operands, [](Value* operand) { return operand->getType(); });
  FunctionCallee helper = wide_.getParent()->getOrInsertFunction(
      name, FunctionType::get(builder_.getVoidTy(), types, false));
  cast<Function>(helper.getCallee())->setDoesNotThrow();
  return builder_.CreateCall(helper, operands);
}

}  // namespace metalloid::cpu
