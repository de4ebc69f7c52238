#include "cuda/bounds/writer.hpp"

#include <algorithm>

namespace metalloid::cuda {
namespace {

using Kind = BoundsStep::Kind;

constexpr size_t max_steps = 2000;

}  // namespace

BoundsWriter::Step BoundsWriter::add(Kind kind, std::array<Step, 3> operands, uint64_t detail,
                                     unsigned bits) {
  auto is_unknown = [&](size_t index) { return steps_[operands[index]].kind == Kind::unknown; };
  if ((kind == Kind::both || kind == Kind::unless_empty) && is_unknown(1)) return operands[0];
  if (kind == Kind::satisfying && is_unknown(0)) return operands[0];
  const BoundsStep step{kind, bits ? static_cast<uint8_t>(bits) : steps_[operands[0]].bits,
                        operands, detail};
  const auto [entry, is_new] = numbers_.try_emplace(step, steps_.size());
  if (is_new) steps_.push_back(step);
  return entry->second;
}

BoundsWriter::Step BoundsWriter::constant(uint64_t number, unsigned bits) {
  return add(Kind::constant, {}, number, bits);
}

BoundsWriter::Step BoundsWriter::input(const BoundsInput& input, unsigned bits) {
  const size_t number = std::ranges::find(inputs_, input) - inputs_.begin();
  if (number == inputs_.size()) inputs_.push_back(input);
  return add(Kind::input, {}, number, bits);
}

BoundsProgram BoundsWriter::finish() const {
  std::vector<bool> needed(steps_.size());
  for (const BoundedAccess& access : accesses_) needed[access.offset] = needed[access.size] = true;
  for (size_t step = steps_.size(); step-- > 0;) {
    if (!needed[step]) continue;
    for (const Step operand : steps_[step].operands) needed[operand] = true;
  }

  BoundsProgram program{.inputs = inputs_, .steps = {}, .accesses = {}};
  std::vector<Step> renumbered(steps_.size());
  for (size_t step = 0; step < steps_.size(); ++step) {
    if (!needed[step]) continue;
    renumbered[step] = program.steps.size();
    for (Step& operand : program.steps.emplace_back(steps_[step]).operands) {
      operand = renumbered[operand];
    }
  }
  if (program.steps.size() > max_steps) return {};
  for (BoundedAccess access : accesses_) {
    access.offset = renumbered[access.offset];
    access.size = renumbered[access.size];
    program.accesses.push_back(access);
  }
  return program;
}

}  // namespace metalloid::cuda
