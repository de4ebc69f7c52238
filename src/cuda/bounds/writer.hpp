// Builds a BoundsProgram, with no step twice and none that nothing needs.
#pragma once

#include <map>
#include <set>

#include "cuda/bounds/program.hpp"

namespace metalloid::cuda {

class BoundsWriter {
 public:
  using Step = uint32_t;

  BoundsWriter() { unknown(64); }

  // The result is as wide as the first operand, unless `bits` is given.
  Step add(BoundsStep::Kind kind, std::array<Step, 3> operands, uint64_t detail = 0,
           unsigned bits = 0);
  Step unknown(unsigned bits) { return add(BoundsStep::Kind::unknown, {}, 0, bits); }
  Step constant(uint64_t number, unsigned bits);
  Step input(const BoundsInput& input, unsigned bits);
  void check(const BoundedAccess& access) { accesses_.insert(access); }

  // Empty if it would take too long to run before a launch.
  BoundsProgram finish() const;

 private:
  std::vector<BoundsInput> inputs_;
  std::vector<BoundsStep> steps_;
  std::map<BoundsStep, Step> numbers_;
  std::set<BoundedAccess> accesses_;
};

}  // namespace metalloid::cuda
