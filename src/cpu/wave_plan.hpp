// Decides how a threadgroup's threads are dealt out to waves.
#pragma once

#include "passes/prepare.hpp"

namespace metalloid::cpu {

// Thread (x, y, z) has the place `x + pitch * (y + height * z)`; consecutive places form a wave.
struct WavePlan {
  unsigned width = simd_width;
  unsigned waves = 1;

  // The lanes communicate, so waves must be Metal's own simdgroups. The pitch and the height are
  // then those of the threadgroup as it really is, which at the grid's edges is smaller.
  bool dense = false;
  unsigned pitch = 0;  // 0 if it is known only at run time

  // How many lanes in a row are likely to be neighbours in x.
  unsigned row_lanes() const { return pitch == 8 || pitch == 16 ? std::min(pitch, width) : width; }

  // Whether each wave is whole rows of the threadgroup, or lies within one.
  bool keeps_rows() const {
    return pitch != 0 && std::max(pitch, width) % std::min(pitch, width) == 0;
  }

  // If it does. Waves that lie side by side count as one.
  unsigned rows_of_waves() const { return waves / std::max(pitch / width, 1U); }
};

// `narrow_edge` is for threadgroups that are cut short in x. `vector_floats` is how many floats the
// processor's vector registers hold in all.
WavePlan plan_waves(const passes::PreparedKernel& kernel, bool narrow_edge, unsigned vector_floats);

}  // namespace metalloid::cpu
