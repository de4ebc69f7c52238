// The part of CheckedSimdgroup that looks back at how a value was calculated.
#include <fmt/format.h>

#include <algorithm>

#include "check/checker/checked_simdgroup.hpp"
#include "check/numbers.hpp"

namespace metalloid::check {
namespace {

constexpr size_t max_overflow_search = 64;

// The calculation, if its true result does not fit.
std::optional<std::string> overflow_in(const Instruction& instruction, uint64_t a, uint64_t b,
                                       bool is_signed) {
  const unsigned bits = instruction.detail;
  if (bits > 32) return std::nullopt;
  const auto number = [&](uint64_t value) {
    return is_signed ? sign_extend(value, bits) : static_cast<int64_t>(value);
  };
  const __int128 x = number(a);
  const __int128 y = number(b);
  std::pair<const char*, __int128> result;
  switch (instruction.operation) {
    case Arithmetic::add:
      result = {"+", x + y};
      break;
    case Arithmetic::subtract:
      result = {"-", x - y};
      break;
    case Arithmetic::multiply:
      result = {"*", x * y};
      break;
    case Arithmetic::shift_left:
      result = {"<<", x * (int64_t{1} << (b & 31))};
      break;
    default:
      return std::nullopt;
  }
  const int64_t wrapped = number(static_cast<uint64_t>(result.second) & low_bits(bits));
  if (wrapped == result.second) return std::nullopt;
  return fmt::format("{} {} {} gives {} in {} {} bits", number(a), result.first, number(b), wrapped,
                     is_signed ? "a signed" : "an unsigned", bits);
}

// The computation or load that gives a register its value, if one does.
const Instruction* maker_of(const Function& function, Register index) {
  const auto found = std::ranges::find_if(function.code, [&](const Instruction& each) {
    return (each.opcode == Opcode::compute || each.opcode == Opcode::load) && each.result == index;
  });
  return found == function.code.end() ? nullptr : &*found;
}

// The register before it was widened or narrowed.
Register unconverted(const Function& function, Register index) {
  const Instruction* maker = maker_of(function, index);
  if (!maker || maker->opcode != Opcode::compute) return index;
  const bool converts = maker->operation >= Arithmetic::half_to_float ||
                        maker->operation == Arithmetic::sign_extend ||
                        (maker->operation == Arithmetic::bit_and && maker->b < 0);
  return converts ? unconverted(function, maker->a) : index;
}

}  // namespace

// Registers are written once in each pass, so they still hold the steps that made the address.
void CheckedSimdgroup::explain_overflow(const Access& access, unsigned lane) {
  struct Step {
    uint32_t depth;
    Register index;
    bool is_signed;
  };
  std::vector<Step> steps{{depth_ - 1, access.pointer.address, false}};
  for (size_t i = 0; i < std::min(steps.size(), max_overflow_search); ++i) {
    const auto [depth, index, is_signed] = steps[i];
    const Frame& frame = frames_[depth];
    const Function& function = *frame.function;
    if (index < 0) continue;
    if (static_cast<uint32_t>(index) < function.parameter_registers) {
      const Frame& caller = frames_[depth - 1];
      const Instruction& call = *(caller.yet_to_call != 0 ? caller.next : caller.next - 1);
      steps.push_back({depth - 1, caller.function->arguments[call.detail][index], is_signed});
      continue;
    }
    const Instruction* maker = maker_of(function, index);
    if (!maker || maker->opcode != Opcode::compute) continue;
    const auto calculation =
        overflow_in(*maker, read(frame, maker->a)[lane], read(frame, maker->b)[lane], is_signed);
    if (calculation && function.site_count != 0) {
      return findings_.explain_overflow(
          locate(access.instruction),
          {locate(frame, *shadows_[depth], maker->site), thread_of(lane)}, *calculation);
    }
    const bool extends = maker->operation == Arithmetic::sign_extend;
    for (const Register operand : {maker->a, maker->b}) {
      steps.push_back({depth, operand, extends || (is_signed && maker->detail <= 32)});
    }
  }
}

// Lanes may mean to make one update together, as in `total += simd_sum(x)`. They cannot mean to if
// each adds a constant or an element of its own, even when those are all equal.
bool CheckedSimdgroup::loses_update(const Access& access, const Touch& touch,
                                    const Conflict& conflict) const {
  const unsigned reader = conflict.earlier.thread % simd_width;
  const unsigned writer = conflict.later.thread % simd_width;
  if (conflict.gap != Gap::lockstep || conflict.earlier_use != Use::read ||
      access.instruction.opcode != Opcode::store || !has_lane(touch.lanes, reader) ||
      touch.addresses[reader] != touch.addresses[writer]) {
    return false;
  }
  const Function& function = *frame_->function;
  const Instruction* sum = maker_of(function, unconverted(function, access.instruction.a));
  constexpr std::array additions = {Arithmetic::add, Arithmetic::subtract, Arithmetic::float_add,
                                    Arithmetic::float_subtract};
  if (!sum || sum->opcode != Opcode::compute ||
      std::ranges::count(additions, sum->operation) == 0) {
    return false;
  }
  const auto loaded_from = [&](Register operand) {
    const Instruction* load = maker_of(function, unconverted(function, operand));
    return load && load->opcode == Opcode::load ? &value(load->pointer.address) : nullptr;
  };
  const auto adds_to_old = [&](Register old, Register addend) {
    const Lanes* place = loaded_from(old);
    const Lanes* source = loaded_from(addend);
    return place && (*place)[writer] == value(access.pointer.address)[writer] &&
           (unconverted(function, addend) < 0 ||
            (source && (*source)[reader] != (*source)[writer]));
  };
  return adds_to_old(sum->a, sum->b) || adds_to_old(sum->b, sum->a);
}

}  // namespace metalloid::check
