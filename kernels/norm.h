// RMS norm and layer norm along rows. A row of up to 16 elements a thread is read once; a longer
// one is read again, from its end, except for the part that is still in registers.
#pragma once

#include "team.h"

namespace mld {

// Writes finish(at, value) for the whole row, starting with the last pass, which is `held`.
template <class S, class Source, class Finish, class Sink>
inline void finish_row(thread float (&held)[S::values], Source source, Finish finish, Sink sink,
                       Team team) {
  for (uint pass = team.passes<S>() - 1;; --pass) {
    team.span<S>(pass).store(held, finish, sink);
    if (pass == 0) break;
    team.span<S>(pass - 1).load(held, source, 0.0f);
  }
}

template <class S, class Source, class Affine, class Sink>
inline void normalise(Source source, Affine affine, Sink sink, float epsilon, Team team,
                      threadgroup float* scratch) {
  float held[S::values];
  float squares = 0;
  uint pass = 0;
  do {
    team.span<S>(pass).load(held, source, 0.0f);
    float added = 0;
    MLD_UNROLL for (uint k = 0; k < S::values; ++k) added += held[k] * held[k];
    squares += added;
  } while (++pass < team.passes<S>());

  squares = team.combine(squares, 0.0f, [](float part) { return metal::simd_sum(part); }, scratch);
  if (team.is_empty<S>()) return;
  float scale = metal::rsqrt(squares / float(team.columns) + epsilon);
  finish_row<S>(
      held, source, [&](Position at, float value) { return affine(at, value * scale); }, sink,
      team);
}

// Squares are taken about the mean of each part, so a large mean does not cancel the variance.
struct Moments {
  float count;
  float mean;
  float squares;

  Moments merged(Moments other) const thread {
    float total = count + other.count;
    float share = other.count / metal::max(total, 1.0f);
    float step = other.mean - mean;
    return {total, mean + step * share, squares + other.squares + step * (step * (count * share))};
  }

  // Of a span, whose values past its end are 0. Every lane gets the same.
  template <class S>
  static Moments of(thread const float (&held)[S::values], S span) {
    const float count = S::is_exact ? S::size : span.count;
    float sum = 0;
    MLD_UNROLL for (uint k = 0; k < S::values; ++k) sum += held[k];
    const float mean = metal::simd_sum(sum) / metal::max(count, 1.0f);
    float squares = 0;
    MLD_UNROLL for (uint k = 0; k < S::values; ++k) {
      float step = span.holds(k) ? held[k] - mean : 0;
      squares += step * step;
    }
    return {count, mean, metal::simd_sum(squares)};
  }

  // Reading a few parts one by one is quicker than two more rounds of shuffles.
  Moments across(Team team, threadgroup Moments* scratch) const thread {
    if (team.members == 1) return *this;
    const float total = metal::max(float(team.columns), 1.0f);
    const Moments part = team.gather(*this, Moments{0, 0, 0}, scratch);
    auto sum_of = [&](auto term) {
      if (team.members > 8) return metal::simd_sum(term(part));
      float sum = 0;
      for (uint i = 0; i < team.members; ++i) sum += term(scratch[team.slot + i]);
      return sum;
    };
    const float overall = sum_of([](Moments each) { return each.count * each.mean; }) / total;
    return {total, overall, sum_of([=](Moments each) {
              return each.squares + (each.mean - overall) * ((each.mean - overall) * each.count);
            })};
  }
};

template <class S, class Source, class Affine, class Sink>
inline void normalise(Source source, Affine affine, Sink sink, float epsilon, Team team,
                      threadgroup Moments* scratch) {
  float held[S::values];
  Moments moments = {0, 0, 0};
  uint pass = 0;
  do {
    S span = team.span<S>(pass);
    span.load(held, source, 0.0f);
    const Moments part = Moments::of(held, span);
    moments = S::is_exact ? part : moments.merged(part);
  } while (++pass < team.passes<S>());

  moments = moments.across(team, scratch);
  if (team.is_empty<S>()) return;
  float scale = metal::rsqrt(moments.squares / float(team.columns) + epsilon);
  finish_row<S>(
      held, source,
      [&](Position at, float value) { return affine(at, (value - moments.mean) * scale); }, sink,
      team);
}

template <bool Centred, class Source, class Affine, class Sink>
inline void normalise_alone(Source source, Affine affine, Sink sink, float epsilon, Team team) {
  if (team.columns == 0) return;
  auto mean_of = [&](auto term) {
    return team.reduce_alone<float>(term, Add()) / float(team.columns);
  };
  float mean = 0;
  auto centred = [&](Position at) { return float(source(at)) - mean; };
  // The second round corrects the rounding of a large mean's sum.
  MLD_ROLLED for (uint round = 0; round < (Centred ? 2 : 0); ++round) mean += mean_of(centred);
  const float variance = mean_of([&](Position at) { return centred(at) * centred(at); });
  const float scale = metal::rsqrt(variance + epsilon);
  team.each_alone([&](Position at) { sink(at, affine(at, centred(at) * scale)); });
}

// `scratch` has max_simdgroups elements: floats for RMS norm, or Moments for layer norm.
// `affine(at, value)` applies the weight and any bias.
template <uint Width, class Source, class Affine, class Sink, class Statistics>
inline void norm_row(Source source, Affine affine, Sink sink, float epsilon, Team team,
                     threadgroup Statistics* scratch) {
  if (!team.has_whole_simdgroups) {
    constexpr bool centred = metal::is_same_v<Statistics, Moments>;
    if (team.is_leader()) normalise_alone<centred>(source, affine, sink, epsilon, team);
  } else if (team.fits_exactly<Width>()) {
    normalise<ExactSpan<Width>>(source, affine, sink, epsilon, team, scratch);
  } else {
    normalise<Span<Width>>(source, affine, sink, epsilon, team, scratch);
  }
}

template <class T>
[[kernel]] void rms_norm(device const T* x [[buffer(0)]], device const T* weight [[buffer(1)]],
                         device T* out [[buffer(2)]], constant Shape& shape [[buffer(3)]],
                         constant float& epsilon [[buffer(4)]],
                         uint3 group [[threadgroup_position_in_grid]],
                         uint3 local [[thread_position_in_threadgroup]],
                         uint3 size [[threads_per_threadgroup]],
                         uint3 whole [[dispatch_threads_per_threadgroup]]) {
  threadgroup float scratch[max_simdgroups];
  auto affine = [=](Position at, float value) { return value * float(weight[at.column]); };
  each_team(local, size, whole, [&](uint3 local, uint3 size) {
    norm_row<width_of<T>()>(Read<T>{x}, affine, Write<T>{out}, epsilon,
                            Team::of_whole_rows(shape, group, local, size), scratch);
  });
}

template <class T>
[[kernel]] void layer_norm(device const T* x [[buffer(0)]], device const T* weight [[buffer(1)]],
                           device const T* bias [[buffer(2)]], device T* out [[buffer(3)]],
                           constant Shape& shape [[buffer(4)]],
                           constant float& epsilon [[buffer(5)]],
                           uint3 group [[threadgroup_position_in_grid]],
                           uint3 local [[thread_position_in_threadgroup]],
                           uint3 size [[threads_per_threadgroup]],
                           uint3 whole [[dispatch_threads_per_threadgroup]]) {
  threadgroup Moments scratch[max_simdgroups];
  auto affine = [=](Position at, float value) {
    return value * float(weight[at.column]) + float(bias[at.column]);
  };
  each_team(local, size, whole, [&](uint3 local, uint3 size) {
    norm_row<width_of<T>()>(Read<T>{x}, affine, Write<T>{out}, epsilon,
                            Team::of_whole_rows(shape, group, local, size), scratch);
  });
}

}  // namespace mld
