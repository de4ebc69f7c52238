#include "check/checker/checked_simdgroup.hpp"

#include <algorithm>
#include <cstring>

#include "check/numbers.hpp"

namespace metalloid::check {
namespace {

// Above this, the exp(2 * x) that Apple's fast tanh is built from is infinite.
constexpr float max_fast_tanh = 44.3614F;

// A memory access takes about as long as this many other instructions.
constexpr uint64_t access_steps = 8;

// 0 for a number, 1 for an infinity and 2 for a NaN.
int badness(uint64_t value, uint64_t exponent) {
  if ((value & exponent) != exponent) return 0;
  return (value & ((exponent & -exponent) - 1)) == 0 ? 1 : 2;
}

}  // namespace

CheckedSimdgroup::Taints& CheckedSimdgroup::Shadow::taints_of(Register index) {
  if (taints.size() < tainted.size()) taints.resize(tainted.size());
  if (!taints[index]) taints[index] = std::make_unique_for_overwrite<Taints>();
  return *taints[index];
}

void CheckedSimdgroup::Shadow::set_taint(Register index, unsigned lane, const Taint& taint) {
  taints_of(index)[lane] = taint;
  tainted[index] |= Mask{1} << lane;
}

void CheckedSimdgroup::begin() {
  start();
  skippers_ = 0;
  last_write_.reset();
  if (state_ != State::ready) return;
  lanes_ = frames_.front().mask;
  enter(frames_.front(), kernel_location);
}

// The frame has just been pushed.
void CheckedSimdgroup::enter(Frame& frame, Location caller) {
  if (shadows_.size() < depth_) shadows_.push_back(std::make_unique<Shadow>());
  Shadow& shadow = *shadows_[depth_ - 1];
  const Function& function = *frame.function;
  shadow.caller = caller;
  shadow.stop = 0;
  shadow.first_location = checked_.locations->enter(function, caller);
  shadow.tainted.assign(std::max<size_t>(function.registers, 1), 0);
  shadow.loops.resize(std::max(shadow.loops.size(), function.stops.size()));
  shadow.undecided.clear();
  if (function.variables.empty()) return;

  const uint64_t bytes = function.private_bytes;
  shadow.states.resize(std::max<size_t>(shadow.states.size(), bytes * simd_width));
  shadow.blames.resize(bytes * simd_width);
  for_each_lane(frame.mask, [&](unsigned lane) {
    std::ranges::copy(function.first_states, shadow.states.data() + lane * bytes);
  });
  shadow.watches.resize(function.variables.size());
  for (size_t i = 0; i < function.variables.size(); ++i) {
    const PrivateVariable& variable = function.variables[i];
    shadow.watches[i] = {.label = &variable.label,
                         .states = shadow.states.data() + variable.offset,
                         .blames = &shadow.blames,
                         .first_blame = variable.offset,
                         .holds_pointers = variable.holds_pointers};
    memory_.object(frame.first_object + i).watch = &shadow.watches[i];
  }
}

void CheckedSimdgroup::run_block(Frame& frame) {
  frame_ = &frame;
  Shadow& shadow = *(shadow_ = shadows_[depth_ - 1].get());
  const Mask mask = frame.mask;
  for (const Instruction* next = frame.next;; ++next) {
    const Instruction& instruction = *next;
    ++checked_.steps;
    switch (instruction.opcode) {
      case Opcode::compute: {
        instruction.function(frame.registers[instruction.result], read(frame, instruction.a),
                             read(frame, instruction.b), read(frame, instruction.c),
                             instruction.detail, mask);
        const Mask tainted = shadow.tainted_lanes(instruction.a) |
                             shadow.tainted_lanes(instruction.b) |
                             shadow.tainted_lanes(instruction.c);
        shadow.tainted[instruction.result] &= ~mask;
        if ((tainted & mask) != 0) taint_result(instruction, tainted & mask);
        break;
      }
      case Opcode::move:
        copy_lanes(frame.registers[instruction.result], read(frame, instruction.a), mask);
        copy_taints(shadow, instruction.result, shadow, instruction.a, mask);
        break;
      case Opcode::primitive:
        if (static_cast<Primitive>(instruction.detail) == Primitive::threadgroup_barrier) {
          frame.next = next + 1;
          return arrive_at_barrier(instruction);
        }
        if (static_cast<Primitive>(instruction.detail) == Primitive::simdgroup_barrier) {
          checked_.races.simdgroup_barrier(index_, mask, first_lane(value(instruction.a), mask));
          break;
        }
        run_primitive(frame, instruction);
        taint_exchange(instruction);
        break;
      case Opcode::call:
        return run_call(frame, instruction);
      case Opcode::jump:
        return run_jump(frame, instruction);
      case Opcode::leave:
        return run_return(frame, instruction);
      case Opcode::trap:
        fail(instruction, "reached a trap, or the end of a function that must return a value");
      case Opcode::fence:
        checked_.races.fence(index_);
        break;
      case Opcode::unset: {
        const Label& label = launch_.program.scalars[instruction.detail];
        Taint taint{low_bits(std::min<uint64_t>(label.size, 8) * 8),
                    new_blame(Flaw::unwritten, instruction, 0, &label, 0)};
        taint.blame.location = no_location;
        fill_lanes(frame.registers[instruction.result], 0, mask);
        shadow.taints_of(instruction.result).fill(taint);
        shadow.tainted[instruction.result] = mask;
        break;
      }
      case Opcode::subscript:
        check_subscript(instruction);
        break;
      case Opcode::probe:
        run_probe(instruction);
        break;
      default:
        checked_.steps += access_steps;
        run_access(instruction);
    }
  }
}

void CheckedSimdgroup::copy_taints(Shadow& to, Register target, Shadow& from, Register source,
                                   Mask lanes) {
  const Mask tainted = from.tainted_lanes(source) & lanes;
  to.tainted[target] = (to.tainted[target] & ~lanes) | tainted;
  if (tainted == 0) return;
  Taints& copies = to.taints_of(target);
  const Taints& originals = from.taints_of(source);
  for_each_lane(tainted, [&](unsigned lane) { copies[lane] = originals[lane]; });
}

void CheckedSimdgroup::run_call(Frame& frame, const Instruction& instruction) {
  sink(instruction.a, frame.mask, Sink::branch, instruction);
  call(frame, instruction);
  Frame& callee = frames_[depth_ - 1];
  enter(callee, locate(instruction));
  Shadow& inner = *shadows_[depth_ - 1];
  inner.results = instruction.result;
  Register parameter = 0;
  for (const Register argument : frame.function->arguments[instruction.detail]) {
    copy_taints(inner, parameter++, *shadow_, argument, callee.mask);
  }
}

void CheckedSimdgroup::run_return(Frame& frame, const Instruction& instruction) {
  Register position = 0;
  for (const Register result : frame.function->arguments[instruction.detail]) {
    copy_lanes(frame.results[position], read(frame, result), frame.mask);
    copy_taints(*shadows_[depth_ - 2], shadow_->results + position, *shadow_, result, frame.mask);
    ++position;
  }
  frame.next = nullptr;
}

// A variable that became a register is read by the first instruction that uses it.
Taint CheckedSimdgroup::taint_of(Register index, unsigned lane, const Instruction& reader) {
  Taint taint = shadow_->taints_of(index)[lane];
  if (taint.blame.location == no_location) {
    taint.blame.location = locate(reader);
    taint.blame.thread = thread_of(lane);
  }
  return taint;
}

void CheckedSimdgroup::taint_result(const Instruction& instruction, Mask lanes) {
  Shadow& shadow = *shadow_;
  const auto operands_of = [&](Register index) {
    const Mask tainted = shadow.tainted_lanes(index) & lanes;
    const Taints* taints = tainted != 0 ? &shadow.taints_of(index) : nullptr;
    return [tainted, taints, values = &value(index)](unsigned lane) {
      return Operand{(*values)[lane], has_lane(tainted, lane) ? &(*taints)[lane] : nullptr};
    };
  };
  const auto a = operands_of(instruction.a);
  const auto b = operands_of(instruction.b);
  const auto c = operands_of(instruction.c);
  Taints& results = shadow.taints_of(instruction.result);
  for_each_lane(lanes, [&](unsigned lane) {
    const std::optional<Taint> taint = propagate(instruction, a(lane), b(lane), c(lane));
    if (!taint) return;
    results[lane] = *taint;
    results[lane] = taint_of(instruction.result, lane, instruction);
    shadow.tainted[instruction.result] |= Mask{1} << lane;
  });
}

void CheckedSimdgroup::taint_exchange(const Instruction& instruction) {
  Shadow& shadow = *shadow_;
  const Mask mask = frame_->mask;
  const auto primitive = static_cast<Primitive>(instruction.detail);
  if (!is_convergent(primitive)) return;
  checked_.races.meet(index_, mask);
  shadow.tainted[instruction.result] &= ~mask;
  const Mask in_a = shadow.tainted_lanes(instruction.a) & mask;
  const Mask in_b = shadow.tainted_lanes(instruction.b) & mask;
  const auto spread = [&](unsigned lane, uint64_t bits, const Blame& blame) {
    shadow.set_taint(instruction.result, lane, {bits, blame});
  };

  if (primitive == Primitive::shuffle) {
    if (mask == all_lanes && (in_a | in_b) == 0) return;
    return for_each_lane(mask, [&](unsigned lane) {
      const unsigned source = value(instruction.b)[lane] % simd_width;
      if (has_lane(in_b, lane)) {
        spread(lane, low_bits(32), taint_of(instruction.b, lane, instruction).blame);
      } else if (!has_lane(mask, source)) {
        spread(lane, low_bits(32),
               new_blame(Flaw::inactive_lane, instruction, lane, nullptr, source));
      } else if (has_lane(in_a, source)) {
        shadow.set_taint(instruction.result, lane, taint_of(instruction.a, source, instruction));
      }
    });
  }

  // A ballot takes a bit from each lane, and a scan takes the lanes below.
  const bool is_ballot = primitive == Primitive::ballot;
  const bool is_scan = primitive == Primitive::scan_int || primitive == Primitive::scan_float;
  std::optional<Blame> worst;
  for_each_lane(is_ballot ? in_a : in_b, [&](unsigned source) {
    Blame blame = taint_of(is_ballot ? instruction.a : instruction.b, source, instruction).blame;
    if (blame.flaw == Flaw::partial_results && !is_ballot && !is_scan) {
      blame.flaw = Flaw::dropped_results;
    }
    if (worst && worst->rank() >= blame.rank()) return;
    worst = blame;
    const Mask readers = is_scan ? mask & ~static_cast<Mask>(low_bits(source + 1)) : mask;
    for_each_lane(readers,
                  [&](unsigned lane) { spread(lane, is_ballot ? in_a : low_bits(32), blame); });
  });
}

void CheckedSimdgroup::sink(Register index, Mask lanes, Sink sink, const Instruction& instruction) {
  const Mask tainted = shadow_->tainted_lanes(index) & lanes;
  if (tainted == 0) return;
  for_each_lane(tainted, [&](unsigned lane) {
    const Blame blame = taint_of(index, lane, instruction).blame;
    if (blame.is_garbage()) findings_.garbage(blame, sink, {locate(instruction), thread_of(lane)});
  });
}

void CheckedSimdgroup::check_subscript(const Instruction& instruction) {
  const Lanes& indices = value(instruction.a);
  const uint64_t last = instruction.detail - 1;
  uint64_t signs = 0;
  for (const uint64_t index : indices) signs |= index | (last - index);
  if (signs >> 63 == 0) return;

  for_each_lane(frame_->mask & ~shadow_->tainted[instruction.result], [&](unsigned lane) {
    if (indices[lane] <= last) return;
    Blame blame = new_blame(Flaw::overrun, instruction, lane, nullptr,
                            sign_extend(indices[lane], instruction.offset));
    blame.extent = instruction.detail;
    shadow_->set_taint(instruction.result, lane, {low_bits(64), blame});
  });
}

void CheckedSimdgroup::run_probe(const Instruction& instruction) {
  const Lanes& a = value(instruction.a);
  const Mask clean = frame_->mask & ~shadow_->tainted_lanes(instruction.a);
  switch (static_cast<Probe>(instruction.detail)) {
    case Probe::finite: {
      // Adding one to the exponent carries out of it only if it is all ones.
      const uint64_t exponent = instruction.offset;
      const uint64_t unit = exponent & -exponent;
      uint64_t carries = 0;
      for (const uint64_t result : a) carries |= (result & exponent) + unit;
      if ((carries & (exponent + unit)) == 0) return;
      const uint64_t theirs = value(instruction.pointer.object)[0];
      const Mask made = lanes_where(clean, [&](unsigned lane) {
        return badness(a[lane], exponent) >
               std::max({badness(value(instruction.b)[lane], theirs),
                         badness(value(instruction.c)[lane], theirs),
                         badness(value(instruction.pointer.address)[lane], theirs)});
      });
      if (made == 0) return;
      return findings_.non_finite(actor(locate(instruction), made),
                                  badness(first_lane(a, made), exponent) == 2);
    }
    case Probe::fast_tanh: {
      const Mask large =
          lanes_where(clean, [&](unsigned lane) { return as_float(a[lane]) > max_fast_tanh; });
      if (large == 0) return;
      return findings_.fast_tanh(actor(locate(instruction), large), as_float(first_lane(a, large)));
    }
    case Probe::nan_exchange:
      checked_.exchanged_nan |= lanes_equal_to(a, 0, frame_->mask) != frame_->mask;
  }
}

}  // namespace metalloid::check
