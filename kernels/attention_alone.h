// Attention by single threads, for threadgroups that the quick kernels cannot use.
#pragma once

#include "attention_params.h"
#include "span.h"

namespace mld {

// A partial result is D weighted sums, their peak score, and the sum of their weights.
constant constexpr uint partial_extras = 2;

inline float normalised(float3 merged) { return merged.z == 0 ? 0 : merged.x / merged.z; }

// Makes one query's partial result of the keys from `first` to `end`.
template <uint D, class T, class Mask, class Partial>
inline void attend_alone(device const T* q, device const T* k, device const T* v,
                         constant AttentionParams& params, device const Mask* mask, uint batch,
                         uint head, uint query, ulong first, ulong end, Partial partial) {
  const uint kv_head = head / (params.heads / params.kv_heads);
  q += params.q.at(batch, head, query);
  MLD_ROLLED for (uint d = 0; d < D; ++d) partial[d] = 0;
  float peak = hidden_score;
  float weight = 0;
  MLD_ROLLED for (ulong index = first; index < end; ++index) {
    device const T* key = k + params.k.at(batch, kv_head, uint(index));
    device const T* value = v + params.v.at(batch, kv_head, uint(index));
    float dot = 0;
    MLD_ROLLED for (uint d = 0; d < D; ++d) dot += float(q[d]) * float(key[d]);
    const float score =
        masked(dot * (params.scale * log2_e), mask, params.mask.at(batch, head, query) + index);
    const float highest = metal::max(peak, score);
    const float kept = metal::exp2(peak - highest);
    const float added = score <= hidden_score ? 0 : metal::exp2(score - highest);
    MLD_ROLLED for (uint d = 0; d < D; ++d) partial[d] =
        partial[d] * kept + added * float(value[d]);
    weight = weight * kept + added;
    peak = highest;
  }
  partial[D] = peak;
  partial[D + 1] = weight;
}

// For a threadgroup that the grid cuts short: its `threads` share the queries of its tile. The
// first threadgroup has the last tile.
template <uint D, uint TileQueries, class T, class Mask>
inline void attend_by_queries(device const T* q, device const T* k, device const T* v,
                              device T* out, constant AttentionParams& params,
                              device const Mask* mask, uint3 group, uint local, uint threads) {
  const uint tiles = uint((ulong(params.queries) + TileQueries - 1) / TileQueries);
  if (group.x >= tiles) return;
  const uint top = (tiles - 1 - group.x) * TileQueries;
  MLD_ROLLED for (uint i = local; i < metal::min(params.queries - top, TileQueries); i += threads) {
    const uint query = top + i;
    const uint seen = metal::subsat(params.keys, params.causal ? params.queries - 1 - query : 0);
    float partial[D + partial_extras];
    attend_alone<D>(q, k, v, params, mask, group.z, group.y, query, 0, seen, &partial[0]);
    MLD_ROLLED for (uint d = 0; d < D; ++d) {
      out[params.out.at(group.z, group.y, query) + d] =
          T(normalised(float3(partial[d], partial[D], partial[D + 1])));
    }
  }
}

}  // namespace mld
