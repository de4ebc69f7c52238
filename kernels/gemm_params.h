// What every GEMM kernel takes: c = epilogue(a * b), with products summed in float.
//
// Buffers: 0 a, 1 b, 2 c, 3 GemmParams, 4 bias. The batch is the threadgroup's z position.
// A kernel's name says which operands are stored transposed: "nt" has a as [m, k] and b as [n, k].
#pragma once

#include "span.h"

namespace mld {

// Strides count elements. The last axis is contiguous, and a batch stride of 0 broadcasts.
struct GemmParams {
  uint m;
  uint n;
  uint k;
  uint a_row_stride;
  uint b_row_stride;
  uint c_row_stride;
  ulong a_batch_stride;
  ulong b_batch_stride;
  ulong c_batch_stride;
};

// The column and row at which a threadgroup's tile starts. Tiles are taken down the columns of a
// band, so that those in flight share their factors in the cache.
template <uint TileM, uint TileN>
inline uint2 tile_corner(uint3 group, constant GemmParams& params) {
  constexpr uint band = 16;
  const uint band_top = group.y / band * band;
  const uint height = metal::min((params.m + TileM - 1) / TileM - band_top, band);
  const uint index = (group.y - band_top) * ((params.n + TileN - 1) / TileN) + group.x;
  return uint2(index / height * TileN, (band_top + index % height) * TileM);
}

// An epilogue is called only for elements of c, but perhaps more than once.
struct NoEpilogue {
  float operator()(float sum, uint /*batch*/, uint /*row*/, uint /*column*/) const thread {
    return sum;
  }
};

template <class T>
struct BiasGelu {
  device const T* bias;

  float operator()(float sum, uint /*batch*/, uint /*row*/, uint column) const thread {
    return Gelu()(sum + float(bias[column]));
  }
};

// For a threadgroup that the grid cuts short: its `threads` share the elements of the tile, which
// starts at the column and row `corner`.
template <uint TileM, uint TileN, bool TransposeA, bool TransposeB, class T, class Epilogue>
inline void gemm_by_elements(device const T* a, device const T* b, device T* c,
                             constant GemmParams& params, Epilogue epilogue, uint2 corner,
                             uint batch, uint local, uint threads) {
  a += batch * params.a_batch_stride;
  b += batch * params.b_batch_stride;
  c += batch * params.c_batch_stride;
  MLD_ROLLED for (uint i = local; i < TileM * TileN; i += threads) {
    const ulong row = ulong(corner.y) + i / TileN;
    const ulong column = ulong(corner.x) + i % TileN;
    if (row >= params.m || column >= params.n) continue;
    float sum = 0;
    MLD_ROLLED for (ulong k = 0; k < params.k; ++k) {
      const T left = a[TransposeA ? k * params.a_row_stride + row : row * params.a_row_stride + k];
      const T right =
          b[TransposeB ? column * params.b_row_stride + k : k * params.b_row_stride + column];
      sum += float(left) * float(right);
    }
    c[row * params.c_row_stride + column] = T(epilogue(sum, batch, uint(row), uint(column)));
  }
}

}  // namespace mld
