// GEMM on simdgroup matrices, arranged for a CPU: slabs are copied straight into threadgroup memory
// as floats, with no prefetch through registers, and dealt out to the lanes once for all the
// simdgroups that use them. It is also quick to compile.
#pragma once

#include "gemm_params.h"
#include "span.h"

#ifndef GEMM_BLOCKED_TILE_M
#define GEMM_BLOCKED_TILE_M 128
#endif
#ifndef GEMM_BLOCKED_TILE_N
#define GEMM_BLOCKED_TILE_N 128
#endif
#ifndef GEMM_BLOCKED_THREADS
#define GEMM_BLOCKED_THREADS 512
#endif

namespace mld {

template <bool TransposeA, bool TransposeB>
class BlockedGemm {
  enum : uint {
    tile_m = GEMM_BLOCKED_TILE_M,
    tile_n = GEMM_BLOCKED_TILE_N,
    simdgroups = GEMM_BLOCKED_THREADS / simd_width,
    side = 32,  // of a simdgroup's block of sums, and of the blocks that make up a slab
    block = side * side,
    down = tile_m / side,
    across = tile_n / side,
    fragments = side / 8,
  };
  static_assert(down * across == simdgroups, "each simdgroup takes one block of the tile");
  using Fragment = metal::simdgroup_float8x8;
  using Sums = Fragment[fragments][fragments];

 public:
  enum : uint { scratch_floats = (down + across) * block };

  template <class T, class Out, class Epilogue>
  static void run(device const T* a, device const T* b, device Out* c, constant GemmParams& params,
                  Epilogue epilogue, uint3 group, uint local, threadgroup float* scratch) {
    const uint m = params.m, n = params.n, k = params.k;
    const uint lane = local % simd_width;
    const uint simdgroup = local / simd_width;
    const uint top = group.y * tile_m + simdgroup / across * side;
    const uint left = group.x * tile_n + simdgroup % across * side;
    const bool has_sums = top < m && left < n;
    a += group.z * params.a_batch_stride;
    b += group.z * params.b_batch_stride;
    c += group.z * params.c_batch_stride;

    Sums sums;
    MLD_UNROLL for (uint i = 0; i < fragments; ++i) {
      MLD_UNROLL for (uint j = 0; j < fragments; ++j) {
        sums[i][j] = metal::make_filled_simdgroup_matrix<float, 8>(0.0f);
      }
    }
    for (ulong depth = 0; depth < k; depth += side) {
      stage<TransposeA, down, TransposeA>(scratch, a, params.a_row_stride,
                                          uint2(group.y * tile_m, uint(depth)), uint2(m, k), local);
      stage<!TransposeB, across, TransposeB>(scratch + down * block, b, params.b_row_stride,
                                             uint2(group.x * tile_n, uint(depth)), uint2(n, k),
                                             local);
      metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
      if (has_sums) {
        multiply(sums, scratch + simdgroup / across * block,
                 scratch + (down + simdgroup % across) * block, lane);
      }
      metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
    }
    if (!has_sums) return;

    threadgroup float* strip = scratch + simdgroup * 8 * side;
    MLD_UNROLL for (uint i = 0; i < fragments; ++i) {
      MLD_UNROLL for (uint j = 0; j < fragments; ++j) {
        metal::simdgroup_store(sums[i][j], strip + 8 * j, side);
      }
      metal::simdgroup_barrier(metal::mem_flags::mem_threadgroup);
      const uint rows = metal::min(metal::subsat(m - top, 8 * i), 8u);
      MLD_ROLLED for (uint line = 0; line < rows; ++line) {
        const uint row = top + 8 * i + line;
        if (lane < n - left) {
          c[ulong(row) * params.c_row_stride + left + lane] =
              Out(epilogue(strip[line * side + lane], group.z, row, left + lane));
        }
      }
      metal::simdgroup_barrier(metal::mem_flags::mem_threadgroup);
    }
  }

 private:
  // Copies a slab of blocks, in strips of eight lines that the simdgroups take in the order of
  // memory. `corner` and `extents` have the depth second, which is the contiguous axis unless
  // `DepthFirst`.
  template <bool DepthFirst, uint Blocks, bool Transposed, class T>
  static void stage(threadgroup float* slab, device const T* operand, ulong stride, uint2 corner,
                    uint2 extents, uint local) {
    MLD_UNROLL for (uint pass = 0; pass < Blocks * fragments; pass += simdgroups) {
      const uint index = pass + local / simd_width;
      const uint which = DepthFirst ? index % Blocks : index / fragments;
      const uint line = 8 * (DepthFirst ? index / Blocks : index % fragments);
      if (index >= Blocks * fragments || which * side >= extents.x - corner.x) continue;
      const uint2 first(corner.x + which * side, corner.y);
      const uint2 start = DepthFirst ? first.yx : first;
      const uint2 room = (DepthFirst ? extents.yx : extents) - start;
      stage_strip<Transposed>(slab + which * block + line * side,
                              operand + (ulong(start.x) + line) * stride + start.y, stride,
                              uint2(metal::subsat(room.x, line), room.y), local % simd_width);
    }
  }

  // Past the edges, which are `room` away, it has zeros.
  template <bool Transposed, class T>
  static void stage_strip(threadgroup float* strip, device const T* from, ulong stride, uint2 room,
                          uint lane) {
    if (room.x >= 8 && room.y >= side) return deal<Transposed, T>(strip, from, stride, lane);
    MLD_ROLLED for (uint line = 0; line < 8; ++line) {
      float value = 0;
      if (line < room.x && lane < room.y) value = float(from[line * stride + lane]);
      strip[line * side + lane] = value;
    }
    metal::simdgroup_barrier(metal::mem_flags::mem_threadgroup);
    deal<Transposed, float>(strip, strip, side, lane);
  }

  // Writes each fragment as every lane's first element, and then every lane's second.
  template <bool Transposed, class T, class Pointer>
  static void deal(threadgroup float* strip, Pointer from, ulong stride, uint lane) {
    metal::simdgroup_matrix<T, 8, 8> loaded[fragments];
    MLD_UNROLL for (uint i = 0; i < fragments; ++i) {
      metal::simdgroup_load(loaded[i], from + 8 * i, stride, ulong2(0), Transposed);
    }
    metal::simdgroup_barrier(metal::mem_flags::mem_threadgroup);
    MLD_UNROLL for (uint i = 0; i < fragments; ++i) {
      strip[64 * i + lane] = float(loaded[i].thread_elements()[0]);
      strip[64 * i + simd_width + lane] = float(loaded[i].thread_elements()[1]);
    }
  }

  template <bool Transposed>
  static Fragment fragment(threadgroup const float* from, uint row, uint column, uint lane) {
    from += Transposed ? column * side + row * 8 : row * side + column * 8;
    Fragment result;
    result.thread_elements()[0] = from[lane];
    result.thread_elements()[1] = from[simd_width + lane];
    return result;
  }

  static void multiply(thread Sums& sums, threadgroup const float* a, threadgroup const float* b,
                       uint lane) {
    MLD_UNROLL for (uint k = 0; k < side; k += 8) {
      Fragment lefts[fragments];
      Fragment rights[fragments];
      MLD_UNROLL for (uint i = 0; i < fragments; ++i) {
        lefts[i] = fragment<TransposeA>(a, 8 * i, k, lane);
        rights[i] = fragment<TransposeB>(b, k, 8 * i, lane);
      }
      MLD_UNROLL for (uint i = 0; i < fragments; ++i) {
        MLD_UNROLL for (uint j = 0; j < fragments; ++j) {
          metal::simdgroup_multiply_accumulate(sums[i][j], lefts[i], rights[j], sums[i][j]);
        }
      }
    }
  }
};

template <class T, bool TransposeA, bool TransposeB>
[[kernel, required_threads_per_threadgroup(GEMM_BLOCKED_THREADS, 1, 1)]] void gemm_blocked(
    device const T* a [[buffer(0)]], device const T* b [[buffer(1)]], device T* c [[buffer(2)]],
    constant GemmParams& params [[buffer(3)]], uint3 group [[threadgroup_position_in_grid]],
    uint local [[thread_index_in_threadgroup]], uint3 size [[threads_per_threadgroup]]) {
  if (size.x != GEMM_BLOCKED_THREADS) {
    constexpr uint m = GEMM_BLOCKED_TILE_M, n = GEMM_BLOCKED_TILE_N;
    return gemm_by_elements<m, n, TransposeA, TransposeB>(
        a, b, c, params, NoEpilogue(), group.xy * uint2(n, m), group.z, local, size.x);
  }
  using Gemm = BlockedGemm<TransposeA, TransposeB>;
  threadgroup float scratch[Gemm::scratch_floats];
  Gemm::run(a, b, c, params, NoEpilogue(), group, local, scratch);
}

}  // namespace mld
