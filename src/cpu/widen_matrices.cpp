#include "cpu/widen_matrices.hpp"

#include "cpu/abi.hpp"
#include "cpu/address_patterns.hpp"
#include "cpu/matrix_calls.hpp"
#include "cpu/wave_function.hpp"

namespace metalloid::cpu {

using namespace llvm;

namespace {

constexpr unsigned side = 8;
constexpr unsigned piece_lanes = 8;
constexpr unsigned pieces = 2 * simd_width / piece_lanes;

Value* float_at(IRBuilderBase& builder, Value* matrix, unsigned index) {
  return builder.CreateConstGEP1_32(builder.getFloatTy(), matrix, index);
}

// Eight lanes of one element hold four rows of two columns. So a step of the sum needs a column of
// A with each value twice, and a pair from a row of B four times, and loads can do both: 48 loads
// feed the 64 multiply-adds, and the layout never changes.
std::array<Value*, pieces> multiply_add(IRBuilderBase& builder, std::array<Value*, pieces> sums,
                                        Value* a, Value* b) {
  auto load = [&](Value* matrix, unsigned index, unsigned count, bool is_volatile) {
    return builder.CreateAlignedLoad(FixedVectorType::get(builder.getFloatTy(), count),
                                     float_at(builder, matrix, index), Align(1), is_volatile);
  };
  for (unsigned k = 0; k < side; ++k) {
    const int odd = static_cast<int>(k >> 1 & 1);
    std::array<Value*, 2> columns{};  // the upper rows and the lower ones
    for (unsigned lower = 0; lower < 2; ++lower) {
      // Volatile, or one load would serve two steps, and their shuffles would slow the sums.
      columns[lower] = builder.CreateShuffleVector(
          load(a, k % 2 * simd_width + lower * 16 + k / 4 * 8, piece_lanes, true),
          {odd, odd, 2 + odd, 2 + odd, 4 + odd, 4 + odd, 6 + odd, 6 + odd});
    }
    for (unsigned piece = 0; piece < pieces; ++piece) {
      const unsigned element = piece / 4;
      const unsigned right = piece % 2;
      Value* row = builder.CreateShuffleVector(
          load(b, element * simd_width + k / 4 * 16 + right * 8 + k % 4 * 2, 2, false),
          {0, 1, 0, 1, 0, 1, 0, 1});
      sums[piece] = builder.CreateIntrinsic(row->getType(), Intrinsic::fmuladd,
                                            {columns[piece / 2 % 2], row, sums[piece]});
    }
  }
  return sums;
}

// void (ptr sums, ptr a, ptr b, i32 mask). One copy for the whole kernel keeps the code small.
Function* create_routine(Module& module, bool all_lanes) {
  IRBuilder<> builder(module.getContext());
  Type* pointer = builder.getPtrTy();
  auto* type = FunctionType::get(builder.getVoidTy(),
                                 {pointer, pointer, pointer, builder.getInt32Ty()}, false);
  Function* routine = Function::Create(type, Function::InternalLinkage, "matrix_product", module);
  routine->addFnAttr(Attribute::NoInline);
  routine->setDoesNotThrow();
  builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", routine));

  Type* piece_type = FixedVectorType::get(builder.getFloatTy(), piece_lanes);
  auto place = [&](unsigned piece) {
    return float_at(builder, routine->getArg(0), piece * piece_lanes);
  };
  std::array<Value*, pieces> before{};
  for (unsigned piece = 0; piece < pieces; ++piece) {
    before[piece] = builder.CreateLoad(piece_type, place(piece));
  }
  const auto after = multiply_add(builder, before, routine->getArg(1), routine->getArg(2));
  for (unsigned piece = 0; piece < pieces; ++piece) {
    Value* result = after[piece];
    if (!all_lanes) {
      Value* bits = builder.CreateLShr(routine->getArg(3), piece * piece_lanes % simd_width);
      Value* active = builder.CreateBitCast(builder.CreateTrunc(bits, builder.getInt8Ty()),
                                            piece_type->getWithNewType(builder.getInt1Ty()));
      result = builder.CreateSelect(active, result, before[piece]);
    }
    builder.CreateStore(result, place(piece));
  }
  builder.CreateRetVoid();
  return routine;
}

}  // namespace

Value* MatrixWidener::accumulator(Value* at) {
  return builder_.CreatePtrAdd(wave_argument(builder_, frame_parameter), at);
}

Value* MatrixWidener::offer(CallInst& call, Value* mask) {
  AllocaInst*& variable = copies_[call.getArgOperand(0)];
  if (!variable) {
    variable = values_.new_variable(ArrayType::get(builder_.getInt8Ty(), matrix::bytes));
    variable->setAlignment(Align(scratch_alignment));
  }
  store(call, variable, mask, false);
  return variable;
}

// An operand that lies in memory just as the routine wants it needs no copy.
Value* MatrixWidener::lend(CallInst& call, Value* mask) {
  const passes::Access first = *passes::Access::match(call.getArgOperand(1));
  const passes::Access second = *passes::Access::match(call.getArgOperand(2));
  auto is_run = [&](Value* offset) {
    const passes::Shape& shape = values_.shape(offset);
    return shape.rows == 1 && all_of(seq(simd_width), [&](unsigned lane) {
             return shape.step(lane, simd_width) == static_cast<int64_t>(lane * sizeof(float));
           });
  };
  if (first.base != second.base || first.size != second.size ||
      !values_.shape(first.base).is_uniform() || !values_.shape(first.size).is_uniform() ||
      !is_run(first.offset) || !is_run(second.offset)) {
    return offer(call, mask);
  }
  Value* start = values_.uniform(first.offset);
  Value* middle = builder_.CreateAdd(start, builder_.getInt64(matrix::element_bytes));
  Value* holds =
      builder_.CreateAnd({builder_.CreateICmpEQ(values_.uniform(second.offset), middle),
                          fits(builder_, values_.uniform(first.size), start, matrix::bytes),
                          values_.unwrapped(first.offset), values_.unwrapped(second.offset),
                          builder_.CreateICmpEQ(mask, values_.all_lanes())});
  Value* original = builder_.CreatePtrAdd(
      builder_.CreateAddrSpaceCast(values_.uniform(first.base), builder_.getPtrTy()), start);
  BasicBlock* before = builder_.GetInsertBlock();
  BasicBlock* copying = values_.new_block("operand.copy");
  BasicBlock* done = values_.new_block("operand.done");
  builder_.CreateCondBr(holds, done, copying);
  builder_.SetInsertPoint(copying);
  Value* copy = offer(call, mask);
  builder_.CreateBr(done);
  builder_.SetInsertPoint(done);
  PHINode* place = builder_.CreatePHI(builder_.getPtrTy(), 2);
  place->addIncoming(original, before);
  place->addIncoming(copy, copying);
  return place;
}

void MatrixWidener::store(CallInst& call, Value* matrix, Value* mask, bool keeps_others) {
  const Align align(scratch_alignment);
  for (unsigned element = 0; element < 2; ++element) {
    Value* place = float_at(builder_, matrix, element * simd_width);
    Value* value = values_.vector(call.getArgOperand(1 + element));
    Value* others = Constant::getNullValue(value->getType());
    if (keeps_others) others = builder_.CreateAlignedLoad(value->getType(), place, align);
    builder_.CreateAlignedStore(values_.blend(mask, value, others), place, align);
  }
}

// Lanes are nearly always all active, even where that cannot be known beforehand.
void MatrixWidener::accumulate(CallInst& call, Value* mask) {
  auto routine = [&](bool all_lanes) {
    Function*& made = routines_[all_lanes];
    if (!made) made = create_routine(*builder_.GetInsertBlock()->getModule(), all_lanes);
    return made;
  };
  Value* callee = routine(true);
  if (mask != values_.all_lanes()) {
    callee = builder_.CreateSelect(builder_.CreateICmpEQ(mask, values_.all_lanes()), callee,
                                   routine(false));
  }
  builder_.CreateCall(routine(true)->getFunctionType(), callee,
                      {accumulator(call.getArgOperand(0)), operands_.at(call.getArgOperand(1)),
                       operands_.at(call.getArgOperand(2)), mask});
}

bool MatrixWidener::widen(Instruction& instruction, Value* mask) {
  auto* call = dyn_cast<CallInst>(&instruction);
  if (!call) return false;
  const std::string_view name = call->getCalledOperand()->getName();
  if (name == matrix::read) {
    values_.set_vector(call, builder_.CreateAlignedLoad(values_.vector_type(call->getType()),
                                                        accumulator(call->getArgOperand(0)),
                                                        Align(scratch_alignment)));
  } else if (name == matrix::write) {
    store(*call, accumulator(call->getArgOperand(0)), mask, true);
  } else if (name == matrix::offer) {
    operands_[call->getArgOperand(0)] = offer(*call, mask);
  } else if (name == matrix::lend) {
    operands_[call->getArgOperand(0)] = lend(*call, mask);
  } else if (name == matrix::accumulate) {
    accumulate(*call, mask);
  } else {
    return false;
  }
  return true;
}

}  // namespace metalloid::cpu
