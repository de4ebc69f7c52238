#include "cuda/bounds/prover.hpp"

#include <llvm/IR/ConstantRange.h>

#include <bit>
#include <cstring>

namespace metalloid::cuda {
namespace {

using namespace llvm;
using Kind = BoundsStep::Kind;

constexpr size_t max_recent = 256;
constexpr unsigned max_bits = 64;

// A dispatch of fewer threads, with no loop, ends sooner than a new proof of it would. Such proofs
// go on only until they have taken about as long as compiling the guarded code will.
constexpr double brief_threads = 1 << 18;
constexpr size_t max_steps_for_brief = 1'000'000;

// The values in `range` that end in `zeros` zero bits.
struct Values {
  ConstantRange range;
  unsigned zeros = 0;
};

Values arithmetic(Instruction::BinaryOps opcode, const Values& left, const Values& right) {
  const unsigned bits = left.range.getBitWidth();
  auto result = [&](unsigned zeros) {
    return Values{left.range.binaryOp(opcode, right.range), zeros};
  };
  // LLVM leaves out the operands for which it defines no result. A GPU gives one all the same.
  const bool is_undefined =
      Instruction::isShift(opcode)
          ? right.range.getUnsignedMax().uge(bits)
          : Instruction::isIntDivRem(opcode) && (right.range.contains(APInt::getZero(bits)) ||
                                                 right.range.contains(APInt::getAllOnes(bits)));
  if (is_undefined) return {ConstantRange::getFull(bits)};
  switch (opcode) {
    case Instruction::Mul:
      return result(left.zeros + right.zeros);
    case Instruction::And:
      return result(std::max(left.zeros, right.zeros));
    case Instruction::Shl: {  // as a product it may be negative
      const ConstantRange factor = ConstantRange(APInt(bits, 1)).shl(right.range);
      const auto least = static_cast<unsigned>(right.range.getUnsignedMin().getZExtValue());
      return {left.range.multiply(factor), left.zeros + least};
    }
    case Instruction::LShr:
    case Instruction::AShr:
      return result(left.zeros - right.range.getUnsignedMax().getLimitedValue(left.zeros));
    case Instruction::UDiv:
    case Instruction::SDiv:
      return result(0);
    default:
      return result(std::min(left.zeros, right.zeros));
  }
}

// Rounds the upper end down, so that `i < n` bounds `i + 3` too if both are multiples of 4.
Values both(const Values& left, const Values& right) {
  Values common{left.range.intersectWith(right.range), std::max(left.zeros, right.zeros)};
  if (common.range.isEmptySet() || common.range.isWrappedSet()) return common;
  const APInt lowest = common.range.getUnsignedMin();
  APInt highest = common.range.getUnsignedMax();
  highest.clearLowBits(std::min(common.zeros, highest.getBitWidth()));
  if (highest.uge(lowest)) common.range = ConstantRange::getNonEmpty(lowest, highest + 1);
  return common;
}

ConstantRange passes(CmpInst::Predicate predicate, const ConstantRange& start,
                     const ConstantRange& step, const ConstantRange& limit) {
  const bool is_signed = CmpInst::isSigned(predicate);
  const ConstantRange counter = ConstantRange::makeAllowedICmpRegion(predicate, limit);
  const ConstantRange first = start.intersectWith(counter);
  if (first.isEmptySet()) return ConstantRange::getEmpty(max_bits);
  const auto overflow =
      is_signed ? counter.signedAddMayOverflow(step) : counter.unsignedAddMayOverflow(step);
  if (!step.isAllPositive() || step.isEmptySet() ||
      overflow != ConstantRange::OverflowResult::NeverOverflows) {
    return ConstantRange::getFull(max_bits);
  }
  const APInt distance = is_signed ? counter.getSignedMax() - first.getSignedMin()
                                   : counter.getUnsignedMax() - first.getUnsignedMin();
  const APInt last = distance.udiv(step.getUnsignedMin()).zext(max_bits);
  return ConstantRange::getNonEmpty(APInt::getZero(max_bits), last + 1);
}

Values run_step(const BoundsStep& step, ArrayRef<Values> earlier, ArrayRef<uint64_t> inputs) {
  auto operand = [&](unsigned index) -> const Values& { return earlier[step.operands[index]]; };
  auto exactly = [&](uint64_t number) { return Values{APInt(max_bits, number).trunc(step.bits)}; };
  const auto predicate = static_cast<CmpInst::Predicate>(step.detail);
  switch (step.kind) {
    case Kind::unknown:
      return {ConstantRange::getFull(step.bits)};
    case Kind::constant:
      return exactly(step.detail);
    case Kind::input:
      return exactly(inputs[step.detail]);
    case Kind::arithmetic:
      if (operand(0).range.isEmptySet() || operand(1).range.isEmptySet()) break;
      return arithmetic(static_cast<Instruction::BinaryOps>(step.detail), operand(0), operand(1));
    case Kind::conversion:
      if (operand(0).range.getBitWidth() == step.bits) return operand(0);
      return {operand(0).range.castOp(static_cast<Instruction::CastOps>(step.detail), step.bits),
              operand(0).zeros};
    case Kind::extreme:
      return {ConstantRange::intrinsic(step.detail, {operand(0).range, operand(1).range}),
              std::min(operand(0).zeros, operand(1).zeros)};
    case Kind::satisfying:
      return {ConstantRange::makeAllowedICmpRegion(predicate, operand(0).range)};
    case Kind::either:
      return {operand(0).range.unionWith(operand(1).range),
              std::min(operand(0).zeros, operand(1).zeros)};
    case Kind::both:
      return both(operand(0), operand(1));
    case Kind::unless_empty:
      if (operand(1).range.isEmptySet()) break;
      return operand(0);
    case Kind::passes:
      return {passes(predicate, operand(0).range, operand(1).range, operand(2).range)};
  }
  return {ConstantRange::getEmpty(step.bits)};
}

Proofs run(const BoundsProgram& program, ArrayRef<uint64_t> inputs) {
  std::vector<Values> results;
  results.reserve(program.steps.size());
  for (const BoundsStep& step : program.steps) {
    Values result = run_step(step, results, inputs);
    if (const APInt* number = result.range.getSingleElement()) result.zeros = number->countr_zero();
    result.zeros = result.range.isEmptySet() ? max_bits : std::min(result.zeros, max_bits);
    results.push_back(std::move(result));
  }

  Proofs asked;
  Proofs failed;
  for (const BoundedAccess& access : program.accesses) {
    const auto& [offsets, zeros] = results[access.offset];
    const uint64_t size = results[access.size].range.getUnsignedMin().getZExtValue();
    const bool fits = offsets.isEmptySet() ||
                      (size >= access.width && offsets.getUnsignedMax().ule(size - access.width));
    const bool is_aligned = zeros >= static_cast<unsigned>(std::countr_zero(access.width));
    const uint32_t slot = 1U << access.slot;
    if (access.is_guarded) (fits ? asked : failed).in_range |= slot;
    if (access.may_be_misaligned) (is_aligned ? asked : failed).aligned |= slot;
  }
  return {asked.in_range & ~failed.in_range, asked.aligned & ~failed.aligned};
}

uint64_t read(const BoundsInput& input, const backend::Dispatch& dispatch) {
  const backend::Binding& binding = dispatch.buffers[input.index];
  switch (input.kind) {
    case BoundsInput::Kind::inline_bytes:
      break;
    case BoundsInput::Kind::buffer_offset:
      return binding.offset;
    case BoundsInput::Kind::buffer_size:
      return binding.memory ? binding.memory->size : binding.bytes.size();
    case BoundsInput::Kind::grid_size:
      return dispatch.threads[input.index];
    case BoundsInput::Kind::group_count:
      return dispatch.group_count(input.index);
    case BoundsInput::Kind::dispatch_group_size:
      return dispatch.threadgroup[input.index];
  }
  uint64_t number = 0;  // the kernel's copy is padded with zeros too
  if (input.offset < binding.bytes.size()) {
    const auto bytes = binding.bytes.subspan(input.offset);
    std::memcpy(&number, bytes.data(), std::min<size_t>(bytes.size(), input.width));
  }
  return number;
}

}  // namespace

Proofs Prover::prove(const backend::Dispatch& dispatch) {
  if (program_.accesses.empty()) return {};
  inputs_.clear();
  for (const BoundsInput& input : program_.inputs) {
    const bool is_inline = input.kind == BoundsInput::Kind::inline_bytes;
    if (is_inline && dispatch.buffers[input.index].offset != 0) return {};
    inputs_.push_back(read(input, dispatch));
  }
  if (const auto known = recent_.find(inputs_); known != recent_.end()) return known->second;
  const auto [x, y, z] = dispatch.threads;
  if (1.0 * x * y * z < brief_threads &&
      std::ranges::count(program_.steps, Kind::passes, &BoundsStep::kind) == 0) {
    if (steps_for_brief_ > max_steps_for_brief) return {};
    steps_for_brief_ += program_.steps.size();
  }
  if (recent_.size() == max_recent) recent_.clear();
  return recent_.emplace(inputs_, run(program_, inputs_)).first->second;
}

}  // namespace metalloid::cuda
