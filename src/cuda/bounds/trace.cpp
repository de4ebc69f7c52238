#include "cuda/bounds/trace.hpp"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

#include "cuda/bounds/conditions.hpp"
#include "cuda/bounds/writer.hpp"
#include "cuda/codegen/alignment.hpp"
#include "cuda/codegen/lowering.hpp"
#include "passes/primitive_calls.hpp"

namespace metalloid::cuda {
namespace {

using namespace llvm;
using namespace llvm::PatternMatch;
using passes::Access;
using Input = BoundsInput::Kind;
using Kind = BoundsStep::Kind;
using Step = BoundsWriter::Step;

// Past these a value counts as unknown.
constexpr unsigned max_depth = 100;
constexpr size_t max_values = 50'000;

bool is_traceable(const Value* value) {
  return value->getType()->isIntegerTy() && value->getType()->getIntegerBitWidth() <= 64;
}

unsigned bits_of(const Value* value) { return value->getType()->getIntegerBitWidth(); }

// Takes the bytes to be bound at offset 0, which the prover checks.
std::optional<uint64_t> offset_in_inline_bytes(Value* offset, uint32_t slot) {
  uint64_t number = 0;
  Value* rest = nullptr;
  if (match(offset, m_ConstantInt(number))) return number;
  if (match(offset, m_c_Add(m_Value(rest), m_ConstantInt(number)))) {
    const auto start = offset_in_inline_bytes(rest, slot);
    return start ? std::optional(*start + number) : std::nullopt;
  }
  const bool is_start = passes::primitive_of(offset) == Primitive::buffer_offset &&
                        passes::selector_of(offset) == slot;
  return is_start ? std::optional<uint64_t>(0) : std::nullopt;
}

// The axis, if the value is that of thread_position_in_grid, which edge threadgroups keep in the
// grid.
std::optional<uint8_t> axis_of_grid_position(Value* value) {
  for (const uint8_t axis : {0, 1, 2}) {
    auto is = [&](const Value* part, Builtin builtin) {
      return passes::builtin_of(part) == static_cast<Builtin>(static_cast<int>(builtin) + axis);
    };
    Value* left = nullptr;
    Value* right = nullptr;
    Value* local = nullptr;
    if (match(value, m_c_Add(m_Mul(m_Value(left), m_Value(right)), m_Value(local))) &&
        is(local, Builtin::local_position) &&
        ((is(left, Builtin::group_position) && is(right, Builtin::dispatch_group_size)) ||
         (is(right, Builtin::group_position) && is(left, Builtin::dispatch_group_size)))) {
      return axis;
    }
  }
  return std::nullopt;
}

// Nothing has moved such arithmetic out of loops yet.
bool is_invariant(const Value* value, const Loop& loop, unsigned depth = 0) {
  if (loop.isLoopInvariant(value)) return true;
  return depth < 6 && isa<BinaryOperator, CastInst>(value) &&
         all_of(
             cast<User>(value)->operands(),
             [&](const Value* operand) { return is_invariant(operand, loop, depth + 1); });
}

class Tracer {
 public:
  Tracer(Function& function, const VariantKey& key, const std::array<BufferUse, buffer_slots>& uses,
         BoundsWriter& writer)
      : key_(key),
        uses_(uses),
        writer_(writer),
        dominators_(function),
        loops_(dominators_),
        conditions_(function, dominators_) {}

  // What the value can be when the instruction runs.
  Step at(const Instruction& user, Value* value) {
    return if_reached(value, conditions_.in(user.getParent()));
  }

  Step of(Value* value, const Condition* chain) {
    if (const auto* number = dyn_cast<ConstantInt>(value)) {
      return writer_.constant(number->getZExtValue(), bits_of(value));
    }
    if (const auto known = values_.find({value, chain}); known != values_.end()) {
      return known->second;
    }
    auto* instruction = dyn_cast<Instruction>(value);
    if (!instruction || depth_ == max_depth || values_.size() > max_values) return unknown(value);
    ++depth_;
    Step step = derive(*instruction, chain);
    for (const Condition* condition : conditions_about(value, chain)) {
      step = writer_.add(Kind::both, {step, allowed_by(*condition)});
    }
    --depth_;
    return values_[{value, chain}] = step;
  }

 private:
  Step unknown(const Value* value) { return writer_.unknown(bits_of(value)); }

  Step calculate(unsigned opcode, Step left, Step right) {
    return writer_.add(Kind::arithmetic, {left, right}, opcode);
  }

  Step below(Input input, uint8_t axis) {
    return writer_.add(Kind::satisfying, {writer_.input({input, axis}, 32)}, CmpInst::ICMP_ULT);
  }

  Step allowed_by(const Condition& condition) {
    const Step other = of(condition.other, condition.before);
    if (condition.predicate) return writer_.add(Kind::satisfying, {other}, *condition.predicate);
    const auto* user = cast<Instruction>(condition.other);
    return isa<CastInst>(user)
               ? writer_.add(Kind::conversion, {other}, Instruction::Trunc,
                             bits_of(condition.value))
               : calculate(Instruction::Sub, other, of(user->getOperand(1), nullptr));
  }

  // Nothing, if the conditions cannot all hold.
  Step if_reached(Value* value, const Condition* chain) {
    Step step = of(value, chain);
    if (chain) step = writer_.add(Kind::unless_empty, {step, witness_of(*chain)});
    return step;
  }

  Step witness_of(const Condition& chain) {
    if (const auto known = witnesses_.find(&chain); known != witnesses_.end()) return known->second;
    Step step = of(chain.value, &chain);
    if (chain.before) step = writer_.add(Kind::unless_empty, {step, witness_of(*chain.before)});
    return witnesses_[&chain] = step;
  }

  Step derive(Instruction& value, const Condition* chain) {
    auto operand = [&](unsigned index) { return of(value.getOperand(index), chain); };
    if (const auto bytes = inline_bytes_of(&value)) return writer_.input(*bytes, bits_of(&value));
    if (const auto axis = axis_of_grid_position(&value)) {
      const Step sum = calculate(Instruction::Add, operand(0), operand(1));
      return writer_.add(Kind::both, {sum, below(Input::grid_size, *axis)});
    }
    if (isa<BinaryOperator>(value)) {
      const bool adds = match(&value, m_AddLike(m_Value(), m_Value()));
      return calculate(adds ? Instruction::Add : value.getOpcode(), operand(0), operand(1));
    }
    if (isa<ZExtInst, SExtInst, TruncInst>(value) && is_traceable(value.getOperand(0))) {
      return writer_.add(Kind::conversion, {operand(0)}, value.getOpcode(), bits_of(&value));
    }
    if (isa<FreezeInst>(value)) return operand(0);
    Value* vector = nullptr;
    uint64_t index = 0;
    if (match(&value, m_ExtractElt(m_Value(vector), m_ConstantInt(index)))) {
      Value* element = findScalarElement(vector, index);
      return element ? of(element, chain) : unknown(&value);
    }
    if (const auto* extreme = dyn_cast<MinMaxIntrinsic>(&value)) {
      return writer_.add(Kind::extreme, {operand(0), operand(1)}, extreme->getIntrinsicID());
    }
    if (auto* choice = dyn_cast<SelectInst>(&value)) {
      auto side = [&](Value* chosen, bool outcome) {
        const Condition* longer = conditions_.with(chain, choice->getCondition(), outcome);
        Step step = of(chosen, longer);
        for (; longer != chain; longer = longer->before) {
          step = writer_.add(Kind::unless_empty, {step, of(longer->value, longer)});
        }
        return step;
      };
      return writer_.add(
          Kind::either, {side(choice->getTrueValue(), true), side(choice->getFalseValue(), false)});
    }
    if (auto* phi = dyn_cast<PHINode>(&value)) {
      return loops_.isLoopHeader(phi->getParent()) ? of_counter(*phi, chain) : of_join(*phi);
    }
    return of_primitive(value);
  }

  std::optional<BoundsInput> inline_bytes_of(Value* value) const {
    const uint64_t width = bits_of(value) / 8;
    const auto access = Access::match(value);
    const auto slot = access ? buffer_slot_of(access->base) : std::nullopt;
    if (!slot || !uses_[*slot].in_parameter || !has_single_bit(width)) return std::nullopt;
    const auto start = offset_in_inline_bytes(access->offset, *slot);
    const uint64_t capacity = key_.buffers[*slot].inline_capacity;
    if (!start || *start % width != 0 || *start >= capacity) return std::nullopt;
    return BoundsInput{Input::inline_bytes, static_cast<uint8_t>(*slot),
                       static_cast<uint8_t>(width), static_cast<uint16_t>(*start)};
  }

  Step of_primitive(Instruction& value) {
    const auto primitive = passes::primitive_of(&value);
    if (primitive == Primitive::buffer_offset || primitive == Primitive::buffer_size) {
      const auto input =
          primitive == Primitive::buffer_size ? Input::buffer_size : Input::buffer_offset;
      return writer_.input({input, static_cast<uint8_t>(passes::selector_of(&value))}, 64);
    }
    const auto builtin = passes::builtin_of(&value);
    if (!builtin) return unknown(&value);
    auto size = [&](uint8_t axis) { return writer_.input({Input::dispatch_group_size, axis}, 32); };
    auto local_index = [&] {
      const Step threads =
          calculate(Instruction::Mul, calculate(Instruction::Mul, size(0), size(1)), size(2));
      return writer_.add(Kind::satisfying, {threads}, CmpInst::ICMP_ULT);
    };
    const Step width = writer_.constant(simd_width, 32);
    if (builtin == Builtin::local_index) return local_index();
    if (builtin == Builtin::lane) return calculate(Instruction::URem, local_index(), width);
    if (builtin == Builtin::simdgroup) return calculate(Instruction::UDiv, local_index(), width);

    const auto code = static_cast<unsigned>(*builtin);
    const auto axis = static_cast<uint8_t>(code % 3);
    switch (static_cast<Builtin>(code - axis)) {
      case Builtin::local_position:
        return below(Input::dispatch_group_size, axis);
      case Builtin::group_position:
        return below(Input::group_count, axis);
      case Builtin::group_size:
        return calculate(Instruction::Add, below(Input::dispatch_group_size, axis),
                         writer_.constant(1, 32));
      case Builtin::dispatch_group_size:
        return size(axis);
      case Builtin::grid_size:
        return writer_.input({Input::grid_size, axis}, 32);
      default:
        return writer_.input({Input::group_count, axis}, 32);
    }
  }

  Step of_join(PHINode& phi) {
    std::optional<Step> all;
    for (auto [block, value] : zip(phi.blocks(), phi.incoming_values())) {
      const Step one = if_reached(value, conditions_.between(block, phi.getParent()));
      all = all ? writer_.add(Kind::either, {*all, one}) : one;
    }
    return all.value_or(unknown(&phi));
  }

  // A value that each pass of its loop raises by the same step.
  struct Counter {
    Value* start;
    Value* step;
  };

  static std::optional<Counter> counter_of(Value* value, const Loop& loop) {
    auto* phi = dyn_cast<PHINode>(value);
    Value* step = nullptr;
    if (!phi || phi->getParent() != loop.getHeader() || !loop.getLoopPreheader() ||
        !loop.getLoopLatch() ||
        !match(phi->getIncomingValueForBlock(loop.getLoopLatch()),
               m_c_Add(m_Specific(phi), m_Value(step))) ||
        !is_invariant(step, loop)) {
      return std::nullopt;
    }
    return Counter{phi->getIncomingValueForBlock(loop.getLoopPreheader()), step};
  }

  Step of_counter(PHINode& phi, const Condition* chain) {
    const Loop& loop = *loops_.getLoopFor(phi.getParent());
    const auto counter = counter_of(&phi, loop);
    if (!counter) return unknown(&phi);
    const Step pass =
        writer_.add(Kind::conversion, {passes_of(loop, chain)}, Instruction::Trunc, bits_of(&phi));
    return calculate(Instruction::Add, of(counter->start, chain),
                     calculate(Instruction::Mul, of(counter->step, chain), pass));
  }

  // From a limit on a counter, which must hold for the loop to go on.
  Step passes_of(const Loop& loop, const Condition* chain) {
    const Condition* outside = conditions_.in(loop.getHeader());
    Step passes = writer_.unknown(64);
    for (const Condition* test = conditions_.between(loop.getLoopLatch(), loop.getHeader());
         test && test != outside; test = test->before) {
      Value* counted = nullptr;
      uint64_t lead = 0;
      if (!match(test->value, m_AddLike(m_Value(counted), m_ConstantInt(lead)))) {
        counted = test->value;
      }
      const auto counter = counter_of(counted, loop);
      if (!counter || !test->predicate || !is_invariant(test->other, loop) ||
          !(ICmpInst::isLT(*test->predicate) || ICmpInst::isLE(*test->predicate))) {
        continue;
      }
      const Step start = calculate(Instruction::Add, of(counter->start, outside),
                                   writer_.constant(lead, bits_of(counted)));
      Step limited =
          writer_.add(Kind::passes, {start, of(counter->step, outside), of(test->other, outside)},
                      *test->predicate, 64);
      if (!includes(chain, *test)) {  // it may be the pass that fails the test
        const Step next = calculate(Instruction::Add, limited, writer_.constant(1, 64));
        limited = writer_.add(Kind::either, {writer_.constant(0, 64), next});
      }
      passes = writer_.add(Kind::both, {limited, passes});
    }
    return passes;
  }

  const VariantKey& key_;
  const std::array<BufferUse, buffer_slots>& uses_;
  BoundsWriter& writer_;
  DominatorTree dominators_;
  LoopInfo loops_;
  Conditions conditions_;
  DenseMap<std::pair<const Value*, const Condition*>, Step> values_;
  DenseMap<const Condition*, Step> witnesses_;
  unsigned depth_ = 0;
};

}  // namespace

BoundsProgram trace_bounds(Function& function, const VariantKey& key,
                           const std::array<BufferUse, buffer_slots>& uses) {
  BoundsWriter writer;
  Tracer tracer(function, key, uses, writer);
  const Alignments alignments(function, key);
  for (CallInst* call : access_calls(function)) {
    const Access access = *Access::match(call);
    const auto slot = buffer_slot_of(access.base);
    if (!slot || uses[*slot].in_parameter) continue;
    const auto width = static_cast<uint8_t>(call->getDataLayout().getTypeStoreSize(access.type));
    const bool may_be_misaligned = access.type->isVectorTy() && alignments.of(access) < width &&
                                   key.buffers[*slot].alignment >= width;
    if (!access.is_guarded() && !may_be_misaligned) continue;
    writer.check({.slot = static_cast<uint8_t>(*slot),
                  .width = width,
                  .is_guarded = access.is_guarded(),
                  .may_be_misaligned = may_be_misaligned,
                  .offset = tracer.at(*call, access.offset),
                  .size = tracer.of(access.size, nullptr)});
  }
  return writer.finish();
}

}  // namespace metalloid::cuda
