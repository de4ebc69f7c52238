// Attention for a few queries over many keys, which is bound by reading the keys and values.
//
// A threadgroup of up to 256 takes one query of `Heads` heads that share their keys, and one split
// of the keys. The grid of threadgroups is (queries * heads / Heads, splits, batch). With several
// splits the results go to `partials`, and attention_merge finishes them.
#pragma once

#include "attention_alone.h"

namespace mld {

constant constexpr uint decode_max_simdgroups = 8;

// Element d of the merger of `count` partial results, with the merger's peak and weight.
template <class Partials>
inline float3 merge_partials(Partials partials, uint count, uint stride, uint features, uint d) {
  float peak = hidden_score;
  for (uint i = 0; i < count; ++i) peak = metal::max(peak, partials[i * stride + features]);
  float sum = 0;
  float weight = 0;
  for (uint i = 0; i < count; ++i) {
    float scale = metal::exp2(partials[i * stride + features] - peak);
    sum += scale * partials[i * stride + d];
    weight += scale * partials[i * stride + features + 1];
  }
  return float3(sum, peak, weight);
}

// One query's running softmax, in a squad of 8 lanes that each hold an eighth of the features.
template <class T, uint D>
struct DecodeState {
  static_assert(D % 8 == 0, "a head has a multiple of 8 features");
  enum : uint {
    squad = 8,
    share = D / squad,
    lowest_bit = share & -share,
    run = lowest_bit < width_of<T>() ? lowest_bit : width_of<T>(),
  };

  float query[share];
  float sums[share];
  float peak;
  float weight;

  static ulong feature(uint k, uint lane) {
    return ulong(lane % squad * run) + (k / run * squad * run + k % run);
  }

  void start(device const T* q, float scale, uint lane) thread {
    MLD_UNROLL for (uint k = 0; k < share; ++k) {
      query[k] = float(q[feature(k, lane)]) * (scale * log2_e);
      sums[k] = 0;
    }
    peak = hidden_score;
    weight = 0;
  }

  float score(thread const T (&key)[share]) const thread {
    float dot = 0;
    MLD_UNROLL for (uint k = 0; k < share; ++k) dot = metal::fma(query[k], float(key[k]), dot);
    MLD_UNROLL for (ushort bit = 1; bit < squad; bit *= 2) dot += metal::simd_shuffle_xor(dot, bit);
    return dot;
  }

  void add(float score, thread const T (&value)[share]) thread {
    float highest = metal::max(peak, score);
    float kept = metal::exp2(peak - highest);
    float added = score <= hidden_score ? 0 : metal::exp2(score - highest);
    MLD_UNROLL for (uint k = 0; k < share; ++k) sums[k] = sums[k] * kept + added * float(value[k]);
    weight = weight * kept + added;
    peak = highest;
  }

  // Merges the simdgroup's four squads into one partial result.
  void save(threadgroup float* partial, uint lane) thread {
    auto over_squads = [](float value) {
      value += metal::simd_shuffle_xor(value, ushort(squad));
      return value + metal::simd_shuffle_xor(value, ushort(2 * squad));
    };
    float highest = metal::simd_max(peak);
    float kept = metal::exp2(peak - highest);
    weight = over_squads(weight * kept);
    MLD_UNROLL for (uint k = 0; k < share; ++k) sums[k] = over_squads(sums[k] * kept);
    if (lane < squad) {
      MLD_UNROLL for (uint k = 0; k < share; ++k) partial[feature(k, lane)] = sums[k];
    }
    if (lane == 0) {
      partial[D] = highest;
      partial[D + 1] = weight;
    }
  }
};

// `partials` is [batch, heads, queries, splits, D + 2], and is written only with several splits.
// `Heads` divides heads / kv_heads.
template <class T, uint D, class Mask, uint Heads>
[[kernel, max_total_threads_per_threadgroup(decode_max_simdgroups* simd_width)]] void
attention_decode(device const T* q [[buffer(0)]], device const T* k [[buffer(1)]],
                 device const T* v [[buffer(2)]], device T* out [[buffer(3)]],
                 constant AttentionParams& params [[buffer(4)]],
                 device const Mask* mask [[buffer(5)]], device float* partials [[buffer(6)]],
                 uint3 group [[threadgroup_position_in_grid]],
                 uint3 groups [[threadgroups_per_grid]], uint local [[thread_index_in_threadgroup]],
                 uint3 size [[threads_per_threadgroup]]) {
  using State = DecodeState<T, D>;
  constexpr uint stride = D + partial_extras;
  threadgroup float scratch[Heads * decode_max_simdgroups * stride];
  const uint threads = size.x * size.y * size.z;
  const uint lane = local % simd_width;
  const uint batch = group.z;
  const uint query = group.x % params.queries;
  const uint head = group.x / params.queries * Heads;
  const uint kv_head = head / (params.heads / params.kv_heads);

  long seen = params.keys;
  if (params.causal) seen = metal::max(seen - (long(params.queries) - 1 - query), 0L);
  const ulong length = (ulong(params.keys) + groups.y - 1) / groups.y;
  const ulong end = metal::min((group.y + 1) * length, ulong(seen));

  // A kernel without a mask never names that parameter, so it need not be bound.
  device const Mask* used_mask = nullptr;
  if constexpr (!metal::is_same_v<Mask, NoMask>) used_mask = mask;
  auto with_mask = [&](float score, uint h, ulong index) {
    return masked(score, used_mask, params.mask.at(batch, head + h, query) + index);
  };

  // Squads need whole simdgroups. Without those, one thread works alone.
  const bool is_whole = threads % simd_width == 0;
  const uint simdgroups = is_whole ? threads / simd_width : 1;
  if (is_whole) {
    State states[Heads];
    MLD_UNROLL for (uint h = 0; h < Heads; ++h) {
      states[h].start(q + params.q.at(batch, head + h, query), params.scale, lane);
    }
    for (ulong done = group.y * length; done < end; done += threads / State::squad) {
      const ulong index = done + local / State::squad;
      if (index >= end) continue;
      device const T* key_row = k + params.k.at(batch, kv_head, uint(index));
      device const T* value_row = v + params.v.at(batch, kv_head, uint(index));
      T key[State::share];
      T value[State::share];
      MLD_UNROLL for (uint i = 0; i < State::share; ++i) key[i] = key_row[State::feature(i, lane)];
      MLD_UNROLL for (uint i = 0; i < State::share; ++i) {
        value[i] = value_row[State::feature(i, lane)];
      }
      MLD_UNROLL for (uint h = 0; h < Heads; ++h) {
        states[h].add(with_mask(states[h].score(key), h, index), value);
      }
    }

    MLD_UNROLL for (uint h = 0; h < Heads; ++h) {
      states[h].save(scratch + (h * simdgroups + local / simd_width) * stride, lane);
    }
  } else if (local == 0) {
    MLD_ROLLED for (uint h = 0; h < Heads; ++h) {
      attend_alone<D>(q, k, v, params, used_mask, batch, head + h, query, group.y * length, end,
                      scratch + h * stride);
    }
  }
  metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
  MLD_ROLLED for (uint h = 0; h < Heads; ++h) {
    ulong row = (ulong(batch) * params.heads + head + h) * params.queries + query;
    MLD_ROLLED for (uint d = local; d < D; d += threads) {
      float3 merged = merge_partials(scratch + h * simdgroups * stride, simdgroups, stride, D, d);
      if (groups.y == 1) {
        out[params.out.at(batch, head + h, query) + d] = T(normalised(merged));
        continue;
      }
      device float* partial = partials + (row * groups.y + group.y) * stride;
      partial[d] = merged.x;
      if (d == 0) {
        partial[D] = merged.y;
        partial[D + 1] = merged.z;
      }
    }
  }
}

// The grid is (D, heads * queries, batch) threads.
template <class T>
[[kernel]] void attention_merge(device const float* partials [[buffer(0)]],
                                device T* out [[buffer(1)]],
                                constant AttentionParams& params [[buffer(2)]],
                                constant uint& splits [[buffer(3)]],
                                uint3 id [[thread_position_in_grid]],
                                uint3 grid [[threads_per_grid]]) {
  const uint stride = grid.x + partial_extras;
  partials += (ulong(id.z) * grid.y + id.y) * splits * stride;
  out[params.out.at(id.z, id.y / params.queries, id.y % params.queries) + id.x] =
      T(normalised(merge_partials(partials, splits, stride, grid.x, id.x)));
}

}  // namespace mld
