// Runs a BoundsProgram for each dispatch.
#pragma once

#include <map>

#include "backend/backend.hpp"
#include "cuda/bounds/program.hpp"

namespace metalloid::cuda {

class Prover {
 public:
  explicit Prover(BoundsProgram program) : program_(std::move(program)) {}

  Proofs prove(const backend::Dispatch& dispatch);

 private:
  BoundsProgram program_;
  std::vector<uint64_t> inputs_;
  std::map<std::vector<uint64_t>, Proofs> recent_;  // most dispatches repeat an earlier one
  size_t steps_for_brief_ = 0;
};

}  // namespace metalloid::cuda
