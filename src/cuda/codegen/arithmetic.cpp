#include "cuda/codegen/arithmetic.hpp"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/PatternMatch.h>

#include "cuda/codegen/lowering.hpp"
#include "passes/primitive_calls.hpp"

namespace metalloid::cuda {
namespace {

using namespace llvm;

// A sum with such a constant is zero or over 2^-48 of it, even if it is fused with a product.
bool is_never_denormal(Value* value) {
  using namespace PatternMatch;
  const APFloat* number = nullptr;
  const auto addend = m_APFloat(number);
  const bool is_sum = match(value, m_c_FAdd(m_Value(), addend)) ||
                      match(value, m_Intrinsic<Intrinsic::fmuladd>(m_Value(), m_Value(), addend)) ||
                      match(value, m_Intrinsic<Intrinsic::fma>(m_Value(), m_Value(), addend));
  return is_sum && ilogb(*number) > -70;
}

// Flushing denormals, as Metal allows, makes these single instructions. Logarithms and roots keep
// them where there can be any, since their results there are ordinary numbers.
Value* emit_approx(IRBuilderBase& builder, Approx operation, Value* operand) {
  static constexpr std::array<Intrinsic::ID, 7> by_operation = {
      Intrinsic::nvvm_ex2_approx_ftz,   Intrinsic::nvvm_lg2_approx_f,
      Intrinsic::nvvm_sin_approx_ftz_f, Intrinsic::nvvm_cos_approx_ftz_f,
      Intrinsic::nvvm_rsqrt_approx_f,   Intrinsic::nvvm_rcp_approx_ftz_f,
      Intrinsic::nvvm_sqrt_approx_f};
  Intrinsic::ID id = by_operation[static_cast<size_t>(operation)];
  if (is_never_denormal(operand)) {
    if (id == Intrinsic::nvvm_lg2_approx_f) id = Intrinsic::nvvm_lg2_approx_ftz_f;
    if (id == Intrinsic::nvvm_rsqrt_approx_f) id = Intrinsic::nvvm_rsqrt_approx_ftz_f;
    if (id == Intrinsic::nvvm_sqrt_approx_f) id = Intrinsic::nvvm_sqrt_approx_ftz_f;
  }
  return builder.CreateIntrinsic(operand->getType(), id, {operand});
}

// Half and bfloat results are correctly rounded in every mode.
void lower_division_or_root(Instruction& operation) {
  const bool divides = operation.getOpcode() == Instruction::FDiv;
  const bool fast = operation.hasApproxFunc() || (divides && operation.hasAllowReciprocal());
  if (!operation.getType()->isFloatTy()) {
    operation.setHasApproxFunc(false);
    operation.setHasAllowReciprocal(false);
    return;
  }
  if (!fast) return;
  IRBuilder<> builder(&operation);
  if (!divides) {
    replace(operation, emit_approx(builder, Approx::sqrt, operation.getOperand(0)));
  } else if (!isa<Constant>(operation.getOperand(1))) {
    Value* reciprocal = emit_approx(builder, Approx::reciprocal, operation.getOperand(1));
    replace(operation, builder.CreateFMulFMF(operation.getOperand(0), reciprocal, &operation));
  }
}

Intrinsic::ID intrinsic_of(const Instruction& instruction) {
  const auto* call = dyn_cast<IntrinsicInst>(&instruction);
  return call ? call->getIntrinsicID() : Intrinsic::not_intrinsic;
}

// The conversion from float whose 16 bits, extended, are the value.
FPTruncInst* narrowing_in(Value* value) {
  using namespace PatternMatch;
  Value* number = nullptr;
  if (!match(value, m_ZExt(m_BitCast(m_Value(number))))) return nullptr;
  auto* narrowing = dyn_cast<FPTruncInst>(number);
  return narrowing && narrowing->getSrcTy()->isFloatTy() ? narrowing : nullptr;
}

}  // namespace

void lower_approximations(Function& function) {
  for (Instruction& instruction : make_early_inc_range(instructions(function))) {
    if (instruction.getOpcode() == Instruction::FDiv ||
        intrinsic_of(instruction) == Intrinsic::sqrt) {
      lower_division_or_root(instruction);
    } else if (passes::primitive_of(&instruction) == Primitive::approx) {
      IRBuilder<> builder(&instruction);
      const auto operation = static_cast<Approx>(passes::selector_of(&instruction));
      replace(instruction, emit_approx(builder, operation, instruction.getOperand(1)));
    }
  }
}

// PTX's conversion to 32 bits saturates and turns NaN into 0 by itself.
void lower_conversions(Function& function) {
  for (Instruction& instruction : make_early_inc_range(instructions(function))) {
    const Intrinsic::ID id = intrinsic_of(instruction);
    if (id != Intrinsic::fptosi_sat && id != Intrinsic::fptoui_sat) continue;
    if (!instruction.getType()->isIntegerTy(32)) continue;
    IRBuilder<> builder(&instruction);
    Value* operand = builder.CreateFPExt(instruction.getOperand(0), builder.getFloatTy());
    replace(instruction,
            builder.CreateIntrinsic(
                id == Intrinsic::fptosi_sat ? Intrinsic::nvvm_f2i_rz : Intrinsic::nvvm_f2ui_rz,
                operand));
  }
}

void pair_conversions(Function& function) {
  using namespace PatternMatch;
  const DominatorTree dominators(function);
  for (Instruction& word : instructions(function)) {
    Value* upper = nullptr;
    Value* lower = nullptr;
    if (!word.getType()->isIntegerTy(32) ||
        !match(&word, m_c_Or(m_Shl(m_Value(upper), m_SpecificInt(16)), m_Value(lower)))) {
      continue;
    }
    const std::array parts{narrowing_in(lower), narrowing_in(upper)};
    if (!parts[0] || !parts[1] || parts[0]->getType() != parts[1]->getType()) continue;
    IRBuilder<> builder(dominators.dominates(parts[0], parts[1]) ? parts[1] : parts[0]);
    CallInst* pair =
        builder.CreateIntrinsic(parts[0]->getType()->isHalfTy() ? Intrinsic::nvvm_ff2f16x2_rn
                                                                : Intrinsic::nvvm_ff2bf16x2_rn,
                                {parts[1]->getOperand(0), parts[0]->getOperand(0)});
    word.replaceAllUsesWith(builder.CreateBitCast(pair, word.getType()));
    // Other uses take their part from the pair, so that the floats need no registers.
    for (const auto [index, part] : enumerate(parts)) {
      for (Use& use : make_early_inc_range(part->uses())) {
        if (isa<PHINode>(use.getUser()) || !dominators.dominates(pair, use)) continue;
        use.set(IRBuilder<>(cast<Instruction>(use.getUser())).CreateExtractElement(pair, index));
      }
    }
  }
}

}  // namespace metalloid::cuda
