// Softmax along rows. A row of up to 16 elements a thread is read once; a longer one is read again,
// from its end, except for the part that is still in registers.
#pragma once

#include "team.h"

namespace mld {

template <class S, class Source, class Sink>
inline void softmax_in_spans(Source source, Sink sink, Team team, threadgroup float2* scratch) {
  const uint passes = team.passes<S>();
  float held[S::values];
  auto exponentiate = [&](float peak) {
    MLD_UNROLL for (uint k = 0; k < S::values; ++k) held[k] = metal::exp(held[k] - peak);
  };

  // The peak stays finite, so that subtracting it from minus infinity is no NaN.
  float peak = -FLT_MAX;
  float sum = 0;
  uint pass = 0;
  do {
    team.span<S>(pass).load(held, source, -INFINITY);
    float old_peak = peak;
    MLD_UNROLL for (uint k = 0; k < S::values; ++k) peak = metal::max(peak, held[k]);
    exponentiate(peak);
    float added = 0;
    MLD_UNROLL for (uint k = 0; k < S::values; ++k) added += held[k];
    sum = sum * metal::exp(old_peak - peak) + added;
  } while (++pass < passes);

  auto across = [](float2 part) {
    float highest = metal::simd_max(part.x);
    return float2(highest, metal::simd_sum(part.y * metal::exp(part.x - highest)));
  };
  float2 whole = team.combine(float2(peak, sum), float2(-FLT_MAX, 0), across, scratch);
  if (team.is_empty<S>()) return;

  float scale = metal::exp(peak - whole.x) / whole.y;
  while (true) {
    MLD_UNROLL for (uint k = 0; k < S::values; ++k) held[k] *= scale;
    team.span<S>(--pass).store(held, sink);
    if (pass == 0) break;
    team.span<S>(pass - 1).load(held, source, -INFINITY);
    exponentiate(peak);
  }
}

template <class Source, class Sink>
inline void softmax_alone(Source source, Sink sink, Team team) {
  const float peak = team.reduce_alone<float>(source, Maximum());
  auto weight = [&](Position at) { return metal::exp(float(source(at)) - peak); };
  const float sum = team.reduce_alone<float>(weight, Add());
  team.each_alone([&](Position at) { sink(at, weight(at) / sum); });
}

// `scratch` has max_simdgroups elements.
template <uint Width, class Source, class Sink>
inline void softmax_row(Source source, Sink sink, Team team, threadgroup float2* scratch) {
  if (!team.has_whole_simdgroups) {
    if (team.is_leader()) softmax_alone(source, sink, team);
  } else if (team.fits_exactly<Width>()) {
    softmax_in_spans<ExactSpan<Width>>(source, sink, team, scratch);
  } else {
    softmax_in_spans<Span<Width>>(source, sink, team, scratch);
  }
}

template <class T>
[[kernel]] void softmax(device const T* x [[buffer(0)]], device T* out [[buffer(1)]],
                        constant Shape& shape [[buffer(2)]],
                        uint3 group [[threadgroup_position_in_grid]],
                        uint3 local [[thread_position_in_threadgroup]],
                        uint3 size [[threads_per_threadgroup]],
                        uint3 whole [[dispatch_threads_per_threadgroup]]) {
  threadgroup float2 scratch[max_simdgroups];
  each_team(local, size, whole, [&](uint3 local, uint3 size) {
    softmax_row<width_of<T>()>(Read<T>{x}, Write<T>{out},
                               Team::of_whole_rows(shape, group, local, size), scratch);
  });
}

}  // namespace mld
