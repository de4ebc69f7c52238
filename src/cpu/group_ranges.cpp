#include "cpu/group_ranges.hpp"

#include <bit>

#include "cpu/address_patterns.hpp"
#include "cpu/lower_arithmetic.hpp"
#include "cpu/wave_function.hpp"
#include "passes/primitive_calls.hpp"

namespace metalloid::cpu {

using namespace llvm;

namespace {

// The sum of two such numbers cannot overflow.
constexpr unsigned max_bits = 61;

// A mask this large stems from a change of type, and is not there to wrap an index round.
constexpr int64_t least_field_mask = 1 << 24;

unsigned magnitude_bits(int64_t number) {
  return std::bit_width(static_cast<uint64_t>(number < 0 ? ~number : number));
}

}  // namespace

Value* GroupRanges::shared(Value* value) {
  if (const auto found = shared_.find(value); found != shared_.end()) return found->second;
  Value* result = share(value);
  return shared_[value] = result;
}

Value* GroupRanges::share(Value* value) {
  if (isa<Constant>(value)) return value;
  if (const auto* parameter = dyn_cast<llvm::Argument>(value)) {
    const unsigned index = parameter->getArgNo();
    const bool is_position = index > group_parameter && index < wave_parameter;
    if (is_position) moving_.insert(value);
    if (!is_position && index != launch_parameter) return nullptr;
    return wave_argument(builder_, index);
  }
  auto& step = cast<Instruction>(*value);
  // Fast math may round a second computation differently from the first.
  if (!step.getType()->isIntOrPtrTy()) return nullptr;
  if (isa<ExtractElementInst>(step) || passes::Access::match(&step)) return fetch(step);

  // The only loads by now are of the Launch.
  const bool is_arithmetic =
      isa<BinaryOperator, CastInst, CmpInst, SelectInst, GetElementPtrInst, MinMaxIntrinsic>(step);
  if (!is_arithmetic && !step.hasMetadata(LLVMContext::MD_invariant_load)) return nullptr;
  if (!all_of(step.operand_values(), [&](Value* operand) { return shared(operand); })) {
    return nullptr;
  }
  Instruction* copy = step.clone();
  copy->setDebugLoc({});
  for (Use& operand : copy->operands()) {
    if (moving_.contains(operand)) moving_.insert(value);
    operand = shared(operand);
  }
  builder_.Insert(copy);

  // The copy runs even where the branches above the step, which may have made it safe, do not lead.
  if (copy->isIntDivRem()) guard_division(*copy);
  return copy->isShift() ? builder_.CreateFreeze(copy) : copy;
}

Value* GroupRanges::fetch(Instruction& result) {
  const bool is_element = isa<ExtractElementInst>(result);
  const auto access = passes::Access::match(is_element ? result.getOperand(0) : &result);
  if (!access || !access->invariant || !access->is_guarded()) return nullptr;
  Value* base = shared(access->base);
  Value* size = shared(access->size);
  Value* offset = shared(access->offset);
  if (!base || !size || !offset) return nullptr;

  Type* type = result.getType();
  const uint64_t bytes = type->getScalarSizeInBits() / 8;
  const uint64_t element = is_element ? cast<ConstantInt>(result.getOperand(1))->getZExtValue() : 0;
  offset = builder_.CreateAdd(offset, builder_.getInt64(element * bytes));
  Value* in_range = fits(builder_, size, offset, bytes);
  Value* place =
      builder_.CreatePtrAdd(builder_.CreateAddrSpaceCast(base, builder_.getPtrTy()), offset);
  Value* harmless = wave_argument(builder_, launch_parameter);
  LoadInst* loaded =
      builder_.CreateAlignedLoad(type, builder_.CreateSelect(in_range, place, harmless), Align(1));
  loaded->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(type->getContext(), {}));
  fetched_.push_back(&result);
  return builder_.CreateSelect(in_range, loaded, Constant::getNullValue(type));
}

GroupRange GroupRanges::between(int64_t low, int64_t high) {
  return {builder_.getInt64(low),
          builder_.getInt64(high),
          builder_.getTrue(),
          std::max(magnitude_bits(low), magnitude_bits(high)),
          false,
          low != high};
}

GroupRange GroupRanges::narrowed(GroupRange range, unsigned bits, bool is_signed) {
  const int64_t limit = int64_t{1} << bits;
  if (!is_signed || range.bits >= bits) {
    Value* least = builder_.getInt64(is_signed ? -limit : 0);
    range.valid = builder_.CreateAnd(builder_.CreateICmpSGE(range.low, least), range.valid);
  }
  if (range.bits >= bits) {
    Value* below = builder_.CreateICmpSLT(range.high, builder_.getInt64(limit));
    range.valid = builder_.CreateAnd(below, range.valid);
    range.bits = bits;
  }
  return range;
}

// Unsigned values leave their top bit clear too. Two lanes then differ by no more than their type
// can tell, so that no shape wraps.
std::optional<GroupRange> GroupRanges::exactly(Value* value, bool is_signed) {
  const auto range = of(value);
  if (!range) return std::nullopt;
  return narrowed(*range, std::min(value->getType()->getIntegerBitWidth() - 1, max_bits),
                  is_signed);
}

std::optional<GroupRange> GroupRanges::of(Value* value) {
  if (const auto found = ranges_.find(value); found != ranges_.end()) return found->second;
  const auto range = compute(value);
  return ranges_[value] = range;
}

std::optional<GroupRange> GroupRanges::compute(Value* value) {
  const auto* type = dyn_cast<IntegerType>(value->getType());
  if (!type || type->getBitWidth() < 8 || type->getBitWidth() > 64) return std::nullopt;
  if (const auto* number = dyn_cast<ConstantInt>(value)) {
    return between(number->getSExtValue(), number->getSExtValue());
  }
  if (Value* same = shared(value)) {
    Value* point = builder_.CreateSExt(same, builder_.getInt64Ty());
    return {{point, point, builder_.getTrue(), type->getBitWidth() - 1, moving_.contains(value),
             false}};
  }
  auto* step = dyn_cast<Instruction>(value);
  if (!step && cast<llvm::Argument>(value)->getArgNo() == group_parameter) {
    auto end = [&](unsigned parameter) {
      return builder_.CreateZExt(wave_argument(builder_, parameter), builder_.getInt64Ty());
    };
    return {{end(group_parameter), end(state_parameter), builder_.getTrue(), 32, true, false}};
  }
  if (!step) return between(0, plan_.waves - 1);
  if (auto* choice = dyn_cast<MinMaxIntrinsic>(step)) return extreme(*choice);
  if (passes::primitive_of(step) == Primitive::builtin) return between(0, plan_.width - 1);
  if (isa<TruncInst>(step)) return of(step->getOperand(0));
  if (isa<ZExtInst, SExtInst>(step)) return exactly(step->getOperand(0), false);
  if (!isa<BinaryOperator>(step)) return std::nullopt;
  const auto* number = dyn_cast<ConstantInt>(step->getOperand(1));
  const bool adds = is_contained({Instruction::Add, Instruction::Sub},
                                 static_cast<Instruction::BinaryOps>(step->getOpcode()));
  return number && !adds ? with_constant(*step, number->getSExtValue()) : combine(*step);
}

std::optional<GroupRange> GroupRanges::with_constant(Instruction& step, int64_t number) {
  Value* operand = step.getOperand(0);
  if (step.isShift()) {
    if (number < 0 || number >= std::min(step.getType()->getIntegerBitWidth() - 1, max_bits)) {
      return std::nullopt;
    }
    number = int64_t{1} << number;
  }
  std::optional<GroupRange> range;
  auto on_each_end = [&](Instruction::BinaryOps operation) {
    if (!range) return range;
    range->low = builder_.CreateBinOp(operation, range->low, builder_.getInt64(number));
    range->high = builder_.CreateBinOp(operation, range->high, builder_.getInt64(number));
    return range;
  };
  switch (step.getOpcode()) {
    case Instruction::Shl:
    case Instruction::Mul:
      range = of(operand);
      if (!range || magnitude_bits(number) >= max_bits) return std::nullopt;
      range = narrowed(*range, max_bits - magnitude_bits(number), true);
      range->bits += magnitude_bits(number);
      if (number < 0) std::swap(range->low, range->high);
      return on_each_end(Instruction::Mul);
    case Instruction::LShr:
    case Instruction::AShr:
    case Instruction::UDiv:
    case Instruction::SDiv:
      if (number > 0) range = exactly(operand, false);
      return on_each_end(Instruction::UDiv);
    case Instruction::Xor:
      if (number == -1) range = of(operand);
      if (!range) return std::nullopt;
      std::swap(range->low, range->high);
      ++range->bits;
      return on_each_end(Instruction::Xor);
    case Instruction::URem:
      return number > 0 ? std::optional(between(0, number - 1)) : std::nullopt;
    case Instruction::And:
      if (number >= 0 && number < least_field_mask) return between(0, number);
      // Clearing low bits keeps the order, and so does clearing high ones that are clear already.
      if (isShiftedMask_64(number)) range = exactly(operand, false);
      if (range) range = narrowed(*range, std::min(max_bits, Log2_64(number) + 1), false);
      return on_each_end(Instruction::And);
    default:
      return std::nullopt;
  }
}

std::optional<GroupRange> GroupRanges::combine(Instruction& step) {
  const auto operation = cast<BinaryOperator>(step).getOpcode();
  if (!is_contained({Instruction::Add, Instruction::Sub, Instruction::Mul}, operation)) {
    return std::nullopt;
  }
  auto first = of(step.getOperand(0));
  auto second = of(step.getOperand(1));
  if (!first || !second) return std::nullopt;
  const bool multiplies = operation == Instruction::Mul;
  first = narrowed(*first, multiplies ? 31 : max_bits, !multiplies);
  second = narrowed(*second, multiplies ? 31 : max_bits, !multiplies);
  if (operation == Instruction::Sub) std::swap(second->low, second->high);
  return {{builder_.CreateBinOp(operation, first->low, second->low),
           builder_.CreateBinOp(operation, first->high, second->high),
           builder_.CreateAnd(first->valid, second->valid),
           multiplies ? first->bits + second->bits : std::max(first->bits, second->bits) + 1,
           first->moves || second->moves, first->varies || second->varies}};
}

std::optional<GroupRange> GroupRanges::extreme(MinMaxIntrinsic& step) {
  const auto first = exactly(step.getLHS(), step.isSigned());
  const auto second = exactly(step.getRHS(), step.isSigned());
  if (!first || !second) return std::nullopt;
  const auto choose = ICmpInst::isLT(step.getPredicate()) ? Intrinsic::smin : Intrinsic::smax;
  return {{builder_.CreateBinaryIntrinsic(choose, first->low, second->low),
           builder_.CreateBinaryIntrinsic(choose, first->high, second->high),
           builder_.CreateAnd(first->valid, second->valid), std::max(first->bits, second->bits),
           first->moves || second->moves, first->varies || second->varies}};
}

}  // namespace metalloid::cpu
