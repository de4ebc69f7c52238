// GEMM in plain arithmetic, through tiles in threadgroup memory. It needs no matrix hardware, and
// is the baseline for the other GEMMs.
#pragma once

#include "gemm_params.h"
#include "span.h"

#ifndef GEMM_TILED_TILE_M
#define GEMM_TILED_TILE_M 64
#endif
#ifndef GEMM_TILED_TILE_N
#define GEMM_TILED_TILE_N 64
#endif
#ifndef GEMM_TILED_THREADS
#define GEMM_TILED_THREADS 128
#endif

namespace mld {

struct TiledGemm {
  enum : uint {
    tile_m = GEMM_TILED_TILE_M,
    tile_n = GEMM_TILED_TILE_N,
    tile_k = 16,
    threads = GEMM_TILED_THREADS,
    across = 16,  // threads along a row of the tile
    rows = tile_m / (threads / across),
    columns = tile_n / across,
    padding = 4,
    scratch_floats = tile_k * (tile_m + tile_n + 2 * padding),
  };

  // Fills tile[k][i] from an operand whose contiguous axis is k, or else i. Past its edges are 0.
  template <uint Side, bool AlongK, class T>
  static void stage(threadgroup float* tile, device const T* operand, uint stride, uint first,
                    uint extent, uint first_k, uint extent_k, uint local) {
    constexpr uint line = AlongK ? uint(tile_k) : Side;
    static_assert(threads % line == 0 && Side * tile_k % threads == 0, "the tile does not divide");
    const uint inner = local % line;
    MLD_UNROLL for (uint step = 0; step < Side * tile_k / threads; ++step) {
      const uint outer = step * (threads / line) + local / line;
      const uint i = AlongK ? outer : inner;
      const uint k = AlongK ? inner : outer;
      const ulong index = AlongK ? ulong(first + i) * stride + first_k + k
                                 : ulong(first_k + k) * stride + first + i;
      float value = 0;
      if ((i < extent - first) & (k < extent_k - first_k)) value = float(operand[index]);
      tile[k * (Side + padding) + i] = value;
    }
  }

  template <bool TransposeA, bool TransposeB, class T, class Out, class Epilogue>
  static void run(device const T* a, device const T* b, device Out* c, constant GemmParams& params,
                  Epilogue epilogue, uint3 group, uint local, threadgroup float* scratch) {
    const uint top = group.y * tile_m;
    const uint left = group.x * tile_n;
    if (top >= params.m || left >= params.n) return;
    a += group.z * params.a_batch_stride;
    b += group.z * params.b_batch_stride;
    c += group.z * params.c_batch_stride;
    threadgroup float* a_tile = scratch;
    threadgroup float* b_tile = scratch + tile_k * (tile_m + padding);
    const uint first_row = local / across * rows;
    const uint first_column = local % across;

    float sums[rows][columns] = {};
    for (ulong done = 0; done < params.k; done += tile_k) {
      stage<tile_m, !TransposeA>(a_tile, a, params.a_row_stride, top, params.m, uint(done),
                                 params.k, local);
      stage<tile_n, TransposeB>(b_tile, b, params.b_row_stride, left, params.n, uint(done),
                                params.k, local);
      metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
      for (uint k = 0; k < tile_k; ++k) {
        threadgroup const float* from_a = a_tile + k * (tile_m + padding) + first_row;
        threadgroup const float* from_b = b_tile + k * (tile_n + padding) + first_column;
        MLD_UNROLL for (uint i = 0; i < rows; ++i) {
          MLD_UNROLL for (uint j = 0; j < columns; ++j) {
            sums[i][j] = metal::fma(from_a[i], from_b[j * across], sums[i][j]);
          }
        }
      }
      metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
    }

    MLD_UNROLL for (uint i = 0; i < rows; ++i) {
      MLD_UNROLL for (uint j = 0; j < columns; ++j) {
        const uint row = top + first_row + i;
        const uint column = left + first_column + j * across;
        if ((row < params.m) & (column < params.n)) {
          c[ulong(row) * params.c_row_stride + column] =
              Out(epilogue(sums[i][j], group.z, row, column));
        }
      }
    }
  }
};

template <class T, bool TransposeA, bool TransposeB>
[[kernel, required_threads_per_threadgroup(GEMM_TILED_THREADS, 1, 1)]] void gemm_tiled(
    device const T* a [[buffer(0)]], device const T* b [[buffer(1)]], device T* c [[buffer(2)]],
    constant GemmParams& params [[buffer(3)]], uint3 group [[threadgroup_position_in_grid]],
    uint local [[thread_index_in_threadgroup]], uint3 size [[threads_per_threadgroup]]) {
  if (size.x != GEMM_TILED_THREADS) {
    constexpr uint m = GEMM_TILED_TILE_M, n = GEMM_TILED_TILE_N;
    return gemm_by_elements<m, n, TransposeA, TransposeB>(
        a, b, c, params, NoEpilogue(), group.xy * uint2(n, m), group.z, local, size.x);
  }
  threadgroup float scratch[TiledGemm::scratch_floats];
  TiledGemm::run<TransposeA, TransposeB>(a, b, c, params, NoEpilogue(), group, local, scratch);
}

}  // namespace mld
