// One value for each lane of a simdgroup, and the set of lanes that are running.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "common/limits.hpp"

namespace metalloid::check {

// Integers are zero-extended, and floats are kept as their bits.
struct alignas(64) Lanes : std::array<uint64_t, simd_width> {};

using Mask = uint32_t;
inline constexpr Mask all_lanes = ~Mask{0};

constexpr bool has_lane(Mask mask, unsigned lane) { return (mask >> lane & 1) != 0; }

// Visits the lanes of `mask` in rising order.
template <class Visit>
[[gnu::always_inline]] inline void for_each_lane(Mask mask, Visit visit) {
  if (mask == all_lanes) {
    for (unsigned lane = 0; lane < simd_width; ++lane) visit(lane);
    return;
  }
  for (; mask != 0; mask &= mask - 1) visit(static_cast<unsigned>(std::countr_zero(mask)));
}

template <class Test>
[[gnu::always_inline]] inline Mask lanes_where(Mask mask, Test test) {
  Mask found = 0;
  for_each_lane(mask, [&](unsigned lane) { found |= Mask{test(lane)} << lane; });
  return found;
}

inline void copy_lanes(Lanes& to, const Lanes& from, Mask mask) {
  if (mask == all_lanes) {
    to = from;
    return;
  }
  for_each_lane(mask, [&](unsigned lane) { to[lane] = from[lane]; });
}

inline void fill_lanes(Lanes& to, uint64_t value, Mask mask) {
  for_each_lane(mask, [&](unsigned lane) { to[lane] = value; });
}

// The lanes of `mask` that hold `value`.
inline Mask lanes_equal_to(const Lanes& lanes, uint64_t value, Mask mask) {
  uint64_t differences = 0;
  for (const uint64_t each : lanes) differences |= each ^ value;
  if (differences == 0) return mask;
  return lanes_where(mask, [&](unsigned lane) { return lanes[lane] == value; });
}

inline uint64_t first_lane(const Lanes& lanes, Mask mask) { return lanes[std::countr_zero(mask)]; }

}  // namespace metalloid::check
