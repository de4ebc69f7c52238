// Flash attention for many queries at once. Each simdgroup keeps its queries and their outputs in
// registers, while the keys and values pass through threadgroup memory a tile at a time.
#pragma once

#include "attention_alone.h"
#include "staged_tile.h"

#ifndef ATTENTION_TILE_QUERIES
#define ATTENTION_TILE_QUERIES 128
#endif
#ifndef ATTENTION_THREADS
#define ATTENTION_THREADS 256
#endif

namespace mld {

// It reaches single elements through thread_elements(). On Apple's GPUs a lane has two neighbouring
// columns of one row, and the lanes of a row differ in bits 0 and 3.
template <class T, uint D, class Mask>
class Attention {
  // Swizzled tiles need no padding, so two can fill the threadgroup's memory. Few threads could not
  // hold such large ones on their way.
  enum : bool { swizzles = sizeof(T) == 2 && ATTENTION_THREADS >= 256 };
  enum : uint {
    threads = ATTENTION_THREADS,
    tile_queries = ATTENTION_TILE_QUERIES,
    tile_keys = (swizzles ? 16384 : 8192) / (D * sizeof(T)),
    strips = tile_queries / (threads / simd_width) / 8,  // of 8 queries, in each simdgroup
  };
  using Tile = StagedTile<T, tile_keys, D, threads, swizzles>;
  using Narrow = metal::simdgroup_matrix<T, 8, 8>;
  using Floats = metal::simdgroup_float8x8;

 public:
  enum : uint { tile_chunks = Tile::chunks };

  Attention(constant AttentionParams& params, uint3 group, uint local) thread : head_(group.y),
                                                                                batch_(group.z),
                                                                                local_(local) {
    // Under a causal mask the last queries take longest, so they start first.
    top_ = ((params.queries - 1) / tile_queries - group.x) * tile_queries;
    const uint2 place = place_in_matrix(local % simd_width);
    row_ = top_ + local / simd_width * 8 * strips + place.x;
    column_ = place.y;
  }

  void run(device const T* q, device const T* k, device const T* v, device T* out,
           constant AttentionParams& params, device const Mask* mask, threadgroup uint4* keys,
           threadgroup uint4* values) thread {
    const uint kv_head = head_ / (params.heads / params.kv_heads);
    const uint count = params.keys;
    Tile next_keys({k, params.k.at(batch_, kv_head, 0), params.k.row, count, D}, local_);
    Tile next_values({v, params.v.at(batch_, kv_head, 0), params.v.row, count, D}, local_);
    const uint seen_by_all = keys_seen(params, top_);
    const uint seen_by_any = keys_seen(params, top_ + tile_queries - 1);

    auto barrier = [] { metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup); };
    const float scale = params.scale * log2_e;
    Floats scores[strips][tile_keys / 8];
    Narrow weights[strips][tile_keys / 8];
    MLD_UNROLL for (uint i = 0; i < strips; ++i) {
      MLD_UNROLL for (uint j = 0; j < tile_keys / 8; ++j) weights[i][j] = Narrow(0);
    }

    // The values lag a tile behind the keys, so that their products can run beside the next
    // exponentials. The tile before the first is zeros.
    next_keys.fetch(0, 0);
    next_values.fetch(-tile_keys, 0);
    start(q, params);

    // The first loop takes the tiles that need no clipping, and that no query is hidden from.
    uint whole = metal::min3(next_keys.count_whole(tile_keys, 0, true),
                             next_values.count_whole(0, 0, true), seen_by_all / tile_keys);
    if (!metal::is_same_v<Mask, NoMask> || !next_keys.is_near() || !next_values.is_near())
      whole = 0;
    MLD_ROLLED for (uint tile = 0; tile < whole; ++tile) {
      barrier();
      next_keys.put_whole(keys);
      next_values.put_whole(values);
      next_keys.fetch_near(tile_keys, 0, true, tile);
      next_values.fetch_near(0, 0, true, tile);
      barrier();
      score(scores, keys, scale);
      gather(weights, values);
      weigh(weights, scores);
    }
    MLD_ROLLED for (uint first = whole * tile_keys;; first += tile_keys) {
      barrier();
      next_keys.put(keys, first, 0);
      next_values.put(values, first - tile_keys, 0);
      next_keys.fetch(first + tile_keys, 0);
      next_values.fetch(first, 0);
      barrier();
      if (first != 0) gather(weights, values);
      if (first >= seen_by_any) break;
      score(scores, keys, scale);
      hide(scores, params, mask, first);
      weigh(weights, scores);
    }
    finish(out, params);
  }

 private:
  static uint keys_seen(constant AttentionParams& params, uint query) {
    const uint later = params.causal ? metal::subsat(params.queries - 1, query) : 0;
    return metal::subsat(params.keys, later);
  }

  // Rows beyond the last query repeat it.
  uint query_of(constant AttentionParams& params, uint strip) const thread {
    return metal::min(row_ + 8 * strip, params.queries - 1);
  }

  static float2 elements(Floats matrix) {
    return float2(matrix.thread_elements()[0], matrix.thread_elements()[1]);
  }

  template <class U>
  static void set(thread metal::simdgroup_matrix<U, 8, 8>& matrix, float2 pair) {
    matrix.thread_elements()[0] = U(pair.x);
    matrix.thread_elements()[1] = U(pair.y);
  }

  void start(device const T* q, constant AttentionParams& params) thread {
    MLD_UNROLL for (uint i = 0; i < strips; ++i) {
      device const T* row = q + params.q.at(batch_, head_, query_of(params, i)) + column_;
      MLD_UNROLL for (uint d = 0; d < D / 8; ++d) {
        queries_[i][d].thread_elements()[0] = row[8 * d];
        queries_[i][d].thread_elements()[1] = row[8 * d + 1];
        set(outputs_[i][d], 0);
      }
      level_[i] = hidden_score;
      total_[i] = 0;
    }
  }

  void score(thread Floats (&scores)[strips][tile_keys / 8], threadgroup const uint4* keys,
             float scale) const thread {
    MLD_UNROLL for (uint d = 0; d < D / 8; ++d) {
      MLD_UNROLL for (uint j = 0; j < tile_keys / 8; ++j) {
        const Narrow key = Tile::template matrix<true>(keys, 8 * d, 8 * j, local_);
        MLD_UNROLL for (uint i = 0; i < strips; ++i) {
          if (d == 0) set(scores[i][j], 0);
          metal::simdgroup_multiply_accumulate(scores[i][j], queries_[i][d], key, scores[i][j]);
          if (d == D / 8 - 1) set(scores[i][j], elements(scores[i][j]) * scale);
        }
      }
    }
  }

  void hide(thread Floats (&scores)[strips][tile_keys / 8], constant AttentionParams& params,
            device const Mask* mask, uint first) const thread {
    MLD_UNROLL for (uint i = 0; i < strips; ++i) {
      const uint query = query_of(params, i);
      const uint seen = keys_seen(params, query);
      const ulong row = params.mask.at(batch_, head_, query);
      MLD_UNROLL for (uint j = 0; j < tile_keys / 4; ++j) {
        const uint key = first + j / 2 * 8 + column_ + j % 2;
        const float score = masked(scores[i][j / 2].thread_elements()[j % 2], mask,
                                   row + metal::min(key, params.keys - 1));
        scores[i][j / 2].thread_elements()[j % 2] = key < seen ? score : hidden_score;
      }
    }
  }

  // A weight is exp2(score - level). A row's level need not be its highest score, so it moves, and
  // the outputs with it, only when a lane's weights come to more than 2^headroom. They are then
  // made again.
  void weigh(thread Narrow (&weights)[strips][tile_keys / 8],
             const thread Floats (&scores)[strips][tile_keys / 8]) thread {
    constexpr int headroom = 10;
    float sums[strips];
    // The cap keeps the first try finite. The second has none, so that a NaN stays one.
    auto exponentiate = [&](bool caps) {
      bool overflows = false;
      MLD_UNROLL for (uint i = 0; i < strips; ++i) {
        MLD_UNROLL for (uint j = 0; j < tile_keys / 8; ++j) {
          const float2 power = elements(scores[i][j]) - level_[i];
          const float2 pair = metal::exp2(caps ? metal::min(power, float(headroom + 1)) : power);
          sums[i] = j == 0 ? pair.x + pair.y : sums[i] + (pair.x + pair.y);
          set(weights[i][j], pair);
        }
        overflows |= sums[i] > 1 << headroom;
      }
      return overflows;
    };
    if (metal::simd_any(exponentiate(true))) {
      MLD_UNROLL for (uint i = 0; i < strips; ++i) raise_level(i, scores[i]);
      exponentiate(false);
    }
    MLD_UNROLL for (uint i = 0; i < strips; ++i) total_[i] += sums[i];
  }

  void raise_level(uint strip, const thread Floats (&scores)[tile_keys / 8]) thread {
    float2 pair = elements(scores[0]);
    MLD_UNROLL for (uint j = 1; j < tile_keys / 8; ++j) {
      pair = metal::max(pair, elements(scores[j]));
    }
    float highest = metal::max(pair.x, pair.y);
    highest = metal::max(highest, metal::simd_shuffle_xor(highest, 1));
    highest = metal::max(highest, metal::simd_shuffle_xor(highest, 8));
    const float level = metal::max(level_[strip], highest);
    const float factor = metal::exp2(level_[strip] - level);
    level_[strip] = level;
    total_[strip] *= factor;
    MLD_UNROLL for (uint d = 0; d < D / 8; ++d) {
      set(outputs_[strip][d], elements(outputs_[strip][d]) * factor);
    }
  }

  void gather(const thread Narrow (&weights)[strips][tile_keys / 8],
              threadgroup const uint4* values) thread {
    MLD_UNROLL for (uint j = 0; j < tile_keys / 8; ++j) {
      MLD_UNROLL for (uint d = 0; d < D / 8; ++d) {
        const Narrow value = Tile::template matrix<false>(values, 8 * j, 8 * d, local_);
        MLD_UNROLL for (uint i = 0; i < strips; ++i) {
          metal::simdgroup_multiply_accumulate(outputs_[i][d], weights[i][j], value,
                                               outputs_[i][d]);
        }
      }
    }
  }

  void finish(device T* out, constant AttentionParams& params) const thread {
    MLD_UNROLL for (uint i = 0; i < strips; ++i) {
      float total = total_[i] + metal::simd_shuffle_xor(total_[i], 1);
      total += metal::simd_shuffle_xor(total, 8);
      const float factor = level_[i] == hidden_score ? 0 : 1 / total;
      if (row_ + 8 * i >= params.queries) continue;
      device T* row = out + params.out.at(batch_, head_, row_ + 8 * i) + column_;
      MLD_UNROLL for (uint d = 0; d < D / 8; ++d) {
        const float2 pair = elements(outputs_[i][d]) * factor;
        row[8 * d] = T(pair.x);
        row[8 * d + 1] = T(pair.y);
      }
    }
  }

  uint head_, batch_, local_;
  uint top_;     // the threadgroup's first query
  uint row_;     // this lane's query in the first strip
  uint column_;  // its first column in each matrix
  Narrow queries_[strips][D / 8];
  Floats outputs_[strips][D / 8];
  float level_[strips];
  float total_[strips];  // of the weights in this lane's columns
};

template <class T, uint D, class Mask>
[[kernel, required_threads_per_threadgroup(ATTENTION_THREADS, 1, 1)]] void attention(
    device const T* q [[buffer(0)]], device const T* k [[buffer(1)]],
    device const T* v [[buffer(2)]], device T* out [[buffer(3)]],
    constant AttentionParams& params [[buffer(4)]], device const Mask* mask [[buffer(5)]],
    uint3 group [[threadgroup_position_in_grid]], uint local [[thread_index_in_threadgroup]],
    uint3 size [[threads_per_threadgroup]]) {
  using Work = Attention<T, D, Mask>;
  threadgroup uint4 keys[Work::tile_chunks];
  threadgroup uint4 values[Work::tile_chunks];
  // A kernel without a mask never names that parameter, so it need not be bound.
  device const Mask* used_mask = nullptr;
  if constexpr (!metal::is_same_v<Mask, NoMask>) used_mask = mask;
  if (size.x != ATTENTION_THREADS) {
    return attend_by_queries<D, ATTENTION_TILE_QUERIES>(q, k, v, out, params, used_mask, group,
                                                        local, size.x);
  }
  Work(params, group, local).run(q, k, v, out, params, used_mask, keys, values);
}

}  // namespace mld
