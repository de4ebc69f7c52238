// GEMM on simdgroup matrices. A threadgroup stages a slab of a and of b in threadgroup memory, and
// each simdgroup keeps a patch of the sums in its registers.
#pragma once

#include "gemm_params.h"
#include "staged_tile.h"

#ifndef GEMM_SIMDGROUP_TILE_M
#define GEMM_SIMDGROUP_TILE_M 128
#endif
#ifndef GEMM_SIMDGROUP_TILE_N
#define GEMM_SIMDGROUP_TILE_N 128
#endif
#ifndef GEMM_SIMDGROUP_THREADS
#define GEMM_SIMDGROUP_THREADS 128
#endif

namespace mld {

template <class T, bool TransposeA, bool TransposeB>
class SimdgroupGemm {
  enum : uint {
    tile_m = GEMM_SIMDGROUP_TILE_M,
    tile_n = GEMM_SIMDGROUP_TILE_N,
    tile_k = 64 / sizeof(T),
    threads = GEMM_SIMDGROUP_THREADS,
    patches_down = 2,
    patches_across = threads / simd_width / patches_down,
    patch_m = tile_m / patches_down,
    patch_n = tile_n / patches_across,
    strip_stride = patch_n + 8,
  };
  using TileA = StagedTile<T, TransposeA ? tile_k : tile_m, TransposeA ? tile_m : tile_k, threads>;
  using TileB = StagedTile<T, TransposeB ? tile_n : tile_k, TransposeB ? tile_k : tile_n, threads>;
  using Sums = metal::simdgroup_float8x8[patch_m / 8][patch_n / 8];

 public:
  enum : uint { scratch_chunks = TileA::chunks + TileB::chunks };
  static_assert(threads / simd_width * 8 * strip_stride <= 4 * scratch_chunks,
                "the scratch memory must hold a strip of sums for each simdgroup");

  template <class Out, class Epilogue>
  static void run(device const T* a, device const T* b, device Out* c, constant GemmParams& params,
                  Epilogue epilogue, uint3 group, uint local, threadgroup uint4* scratch) {
    const uint m = params.m, n = params.n, k = params.k;
    const uint2 corner = tile_corner<tile_m, tile_n>(group, params);
    const uint top = corner.y, left = corner.x;
    const uint simdgroup = local / simd_width;
    const uint patch_top = simdgroup / patches_across * patch_m;
    const uint patch_left = simdgroup % patches_across * patch_n;
    TileA next_a({a, group.z * params.a_batch_stride, params.a_row_stride, TransposeA ? k : m,
                  TransposeA ? m : k},
                 local);
    TileB next_b({b, group.z * params.b_batch_stride, params.b_row_stride, TransposeB ? n : k,
                  TransposeB ? k : n},
                 local);
    threadgroup uint4* slab_a = scratch;
    threadgroup uint4* slab_b = scratch + TileA::chunks;

    Sums sums;
    MLD_UNROLL for (uint i = 0; i < patch_m / 8; ++i) {
      MLD_UNROLL for (uint j = 0; j < patch_n / 8; ++j) {
        sums[i][j] = metal::make_filled_simdgroup_matrix<float, 8>(0.0f);
      }
    }
    auto in_a = [&](uint depth) { return TransposeA ? uint2(depth, top) : uint2(top, depth); };
    auto in_b = [&](uint depth) { return TransposeB ? uint2(left, depth) : uint2(depth, left); };
    auto barrier = [] { metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup); };

    // The slabs that need no clipping come first. The second loop finds the last one staged.
    uint whole = metal::min(next_a.count_whole(in_a(0).x, in_a(0).y, TransposeA),
                            next_b.count_whole(in_b(0).x, in_b(0).y, !TransposeB));
    if (!next_a.is_near() || !next_b.is_near()) whole = 0;
    auto fetch = [&](uint slab) {
      next_a.fetch_near(in_a(0).x, in_a(0).y, TransposeA, slab);
      next_b.fetch_near(in_b(0).x, in_b(0).y, !TransposeB, slab);
    };
    auto put = [&] {
      barrier();
      next_a.put_whole(slab_a);
      next_b.put_whole(slab_b);
    };
    if (whole != 0) {
      fetch(0);
      MLD_ROLLED for (uint slab = 1; slab < whole; ++slab) {
        put();
        fetch(slab);
        barrier();
        multiply(sums, slab_a, slab_b, patch_top, patch_left);
      }
      put();
    }
    MLD_ROLLED for (uint depth = whole * tile_k; depth < k + tile_k; depth += tile_k) {
      next_a.fetch(in_a(depth).x, in_a(depth).y);
      next_b.fetch(in_b(depth).x, in_b(depth).y);
      barrier();
      if (depth != 0) multiply(sums, slab_a, slab_b, patch_top, patch_left);
      barrier();
      next_a.put(slab_a, in_a(depth).x, in_a(depth).y);
      next_b.put(slab_b, in_b(depth).x, in_b(depth).y);
    }
    barrier();

    threadgroup float* strip = (threadgroup float*)scratch + simdgroup * 8 * strip_stride;
    MLD_UNROLL for (uint i = 0; i < patch_m / 8; ++i) {
      MLD_UNROLL for (uint j = 0; j < patch_n / 8; ++j) {
        metal::simdgroup_store(sums[i][j], strip + 8 * j, strip_stride);
      }
      metal::simdgroup_barrier(metal::mem_flags::mem_threadgroup);
      write_strip(c, params, epilogue, strip, group.z, top + patch_top + 8 * i, left + patch_left,
                  local % simd_width);
      metal::simdgroup_barrier(metal::mem_flags::mem_threadgroup);
    }
  }

 private:
  static void multiply(thread Sums& sums, threadgroup const uint4* slab_a,
                       threadgroup const uint4* slab_b, uint top, uint left) {
    MLD_UNROLL for (uint k = 0; k < tile_k; k += 8) {
      metal::simdgroup_matrix<T, 8, 8> a[patch_m / 8];
      MLD_UNROLL for (uint i = 0; i < patch_m / 8; ++i) {
        a[i] = TileA::template matrix<TransposeA>(slab_a, top + 8 * i, k);
      }
      MLD_UNROLL for (uint j = 0; j < patch_n / 8; ++j) {
        const auto b = TileB::template matrix<TransposeB>(slab_b, k, left + 8 * j);
        MLD_UNROLL for (uint i = 0; i < patch_m / 8; ++i) {
          metal::simdgroup_multiply_accumulate(sums[i][j], a[i], b, sums[i][j]);
        }
      }
    }
  }

  // Each lane writes runs of four neighbouring elements.
  template <class Out, class Epilogue>
  static void write_strip(device Out* c, constant GemmParams& params, Epilogue epilogue,
                          threadgroup const float* strip, uint batch, uint top, uint left,
                          uint lane) {
    MLD_ROLLED for (uint first = 4 * lane; first < 8 * patch_n; first += 4 * simd_width) {
      const uint row = top + first / patch_n;
      const uint column = left + first % patch_n;
      threadgroup const float* run = strip + first / patch_n * strip_stride + first % patch_n;
      device Out* target =
          c + batch * params.c_batch_stride + ulong(row) * params.c_row_stride + column;
      const uint count = row < params.m ? metal::subsat(params.n, column) : 0;
      if (count >= 4) {
        Out values[4];
        MLD_UNROLL for (uint i = 0; i < 4; ++i) {
          values[i] = Out(epilogue(run[i], batch, row, column + i));
        }
        MLD_UNROLL for (uint i = 0; i < 4; ++i) target[i] = values[i];
      } else {
        MLD_ROLLED for (uint i = 0; i < count; ++i) {
          target[i] = Out(epilogue(run[i], batch, row, column + i));
        }
      }
    }
  }
};

template <class T, bool TransposeA, bool TransposeB>
[[kernel, required_threads_per_threadgroup(GEMM_SIMDGROUP_THREADS, 1, 1)]] void gemm_simdgroup(
    device const T* a [[buffer(0)]], device const T* b [[buffer(1)]], device T* c [[buffer(2)]],
    constant GemmParams& params [[buffer(3)]], uint3 group [[threadgroup_position_in_grid]],
    uint local [[thread_index_in_threadgroup]], uint3 size [[threads_per_threadgroup]]) {
  if (size.x != GEMM_SIMDGROUP_THREADS) {
    constexpr uint m = GEMM_SIMDGROUP_TILE_M, n = GEMM_SIMDGROUP_TILE_N;
    return gemm_by_elements<m, n, TransposeA, TransposeB>(
        a, b, c, params, NoEpilogue(), tile_corner<m, n>(group, params), group.z, local, size.x);
  }
  using Gemm = SimdgroupGemm<T, TransposeA, TransposeB>;
  threadgroup uint4 scratch[Gemm::scratch_chunks];
  Gemm::run(a, b, c, params, NoEpilogue(), group, local, scratch);
}

template <class T, bool TransposeB>
[[kernel, required_threads_per_threadgroup(GEMM_SIMDGROUP_THREADS, 1, 1)]] void
gemm_simdgroup_bias_gelu(device const T* a [[buffer(0)]], device const T* b [[buffer(1)]],
                         device T* c [[buffer(2)]], constant GemmParams& params [[buffer(3)]],
                         device const T* bias [[buffer(4)]],
                         uint3 group [[threadgroup_position_in_grid]],
                         uint local [[thread_index_in_threadgroup]],
                         uint3 size [[threads_per_threadgroup]]) {
  if (size.x != GEMM_SIMDGROUP_THREADS) {
    constexpr uint m = GEMM_SIMDGROUP_TILE_M, n = GEMM_SIMDGROUP_TILE_N;
    return gemm_by_elements<m, n, false, TransposeB>(a, b, c, params, BiasGelu<T>{bias},
                                                     tile_corner<m, n>(group, params), group.z,
                                                     local, size.x);
  }
  using Gemm = SimdgroupGemm<T, false, TransposeB>;
  threadgroup uint4 scratch[Gemm::scratch_chunks];
  Gemm::run(a, b, c, params, BiasGelu<T>{bias}, group, local, scratch);
}

}  // namespace mld
