// Runs threadgroups of a compiled kernel, on as many cores as pays.
#pragma once

#include "cpu/abi.hpp"

namespace metalloid::cpu {

struct GridWork {
  Entry entry = nullptr;
  const Launch* launch = nullptr;
  uint32_t first_x = 0;  // every row of threadgroups is run from here to `end_x`
  uint32_t end_x = 0;
  uint64_t threadgroup_bytes = 0;
  uint64_t frame_bytes = 0;
  Runs runs;
};

// `group_nanoseconds` is how long a threadgroup took last time, or 0, and is updated.
void run_grid(const GridWork& work, std::atomic<float>& group_nanoseconds);

}  // namespace metalloid::cpu
