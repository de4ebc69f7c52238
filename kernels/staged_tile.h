// A tile on its way from device memory, through registers, into threadgroup memory. A kernel
// fetches the next tile before it works on the current one, and puts it in place afterwards.
#pragma once

#include "span.h"

namespace mld {

// A matrix as it is stored: `lines` runs of `length` elements, the first at data[start].
template <class T>
struct Stored {
  device const T* data;
  ulong start;
  ulong stride;
  uint lines;
  uint length;
};

// The row and column of a lane's first element of a simdgroup_matrix, as on Apple's GPUs. The
// second is in the next column.
inline uint2 place_in_matrix(uint lane) {
  return uint2((lane >> 1 & 3) + (lane >> 2 & 4), (lane << 1 & 2) + (lane >> 1 & 4));
}

// It moves in chunks of 16 bytes. What lies outside the matrix becomes 0.
//
// A chunk of padding after each line spreads a matrix's rows over the banks. A `Swizzled` tile of
// 16-bit numbers does that with no padding: in each block of 8 lines by 8 chunks, the line's number
// is XORed into the chunk's. Some GPUs can multiply by such a tile where it lies.
template <class T, uint Lines, uint Length, uint Threads, bool Swizzled = false>
class StagedTile {
  enum : uint {
    per_chunk = sizeof(uint4) / sizeof(T),
    line_chunks = Length / per_chunk,
    pass_lines = Threads / line_chunks,
    passes = Lines / pass_lines,
  };
  static_assert(Lines % pass_lines == 0, "each thread must move as many chunks as the others");
  static_assert(!Swizzled || (per_chunk == 8 && line_chunks % 8 == 0 && pass_lines % 8 == 0),
                "a swizzled tile must move in whole blocks");

 public:
  enum : uint { stride = Length + (Swizzled ? 0 : per_chunk), chunks = Lines * stride / per_chunk };

  StagedTile(Stored<T> source, uint local) thread : source_(source) {
    // With two bits exchanged, the lanes that hold two rows of a matrix write to different banks.
    const uint low_bit = line_chunks > 4 ? 4 : 8;
    const bool differ = !Swizzled && bool(local & low_bit) != bool(local & 2 * low_bit);
    const uint index = differ ? local ^ 3 * low_bit : local;
    line_ = index / line_chunks;
    chunk_ = index % line_chunks;
    aligned_ = (ulong(source.data) / sizeof(T) | source.start | source.stride) % per_chunk == 0;
  }

  // How many tiles in a row lie wholly within the matrix and can move as chunks, if the first is at
  // (top, left) and the others follow it down the lines or else along them.
  uint count_whole(uint top, uint left, bool down) const thread {
    const uint2 counts(metal::subsat(source_.lines, top) / Lines,
                       metal::subsat(source_.length, left) / Length);
    return aligned_ && metal::all(counts != 0) ? (down ? counts.x : counts.y) : 0;
  }

  // Whether 32 bits can count the chunks up to the matrix's end.
  bool is_near() const thread {
    return (source_.start + source_.lines * source_.stride + source_.length) / per_chunk <=
           UINT_MAX;
  }

  // Fetches tile `index` of the whole ones, from such a matrix.
  void fetch_near(uint top, uint left, bool down, uint index) thread {
    const uint step = source_.stride / per_chunk;
    const uint at = uint(source_.start / per_chunk) + (top + line_) * step + left / per_chunk +
                    chunk_ + index * (down ? Lines * step : line_chunks);
    MLD_UNROLL for (uint pass = 0; pass < passes; ++pass) {
      held_[pass] = ((device const uint4*)source_.data)[at + pass * pass_lines * step];
    }
  }

  void put_whole(threadgroup uint4* tile) const thread {
    MLD_UNROLL for (uint pass = 0; pass < passes; ++pass) tile[place_of(pass)] = held_[pass];
  }

  // These two take any tile, and the same one.
  void fetch(uint top, uint left) thread {
    const ulong step = source_.stride / per_chunk;
    const bool wanted = has_whole_chunks(left) & (left + chunk_ * per_chunk < source_.length);
    MLD_UNROLL for (uint pass = 0; pass < passes; ++pass) {
      const bool inside = wanted & (top + line_ + pass * pass_lines < source_.lines);
      held_[pass] = inside ? first_chunk(top, left)[pass * pass_lines * step] : 0;
    }
  }

  void put(threadgroup uint4* tile, uint top, uint left) const thread {
    if (has_whole_chunks(left)) return put_whole(tile);
    MLD_ROLLED for (uint pass = 0; pass < passes; ++pass) {
      tile[place_of(pass)] = gather(top + line_ + pass * pass_lines, left + chunk_ * per_chunk);
    }
  }

  // The 8x8 matrix at a row and column of the tile, or of its transpose. Only a swizzled tile needs
  // the thread's index.
  template <bool Transposed>
  static metal::simdgroup_matrix<T, 8, 8> matrix(threadgroup const uint4* tile, uint row,
                                                 uint column, uint local = 0) {
    const uint line = Transposed ? column : row, along = Transposed ? row : column;
    threadgroup const T* elements = (threadgroup const T*)tile;
    metal::simdgroup_matrix<T, 8, 8> result;
    if (Swizzled) {
      threadgroup const T* block = elements + (line * stride + along / 64 * 512);
      MLD_UNROLL for (uint i = 0; i < 2; ++i) {
        const uint2 own = place_in_matrix(local % simd_width) + uint2(0, i);
        const uint2 at = Transposed ? own.yx : own;
        result.thread_elements()[i] = block[64 * at.x + (along % 64 ^ 8 * at.x) + at.y];
      }
    } else {
      metal::simdgroup_load(result, elements + (line * stride + along), stride, 0, Transposed);
    }
    return result;
  }

 private:
  device const uint4* first_chunk(uint top, uint left) const thread {
    return (device const uint4*)source_.data + source_.start / per_chunk +
           (top + line_) * (source_.stride / per_chunk) + (left / per_chunk + chunk_);
  }

  ulong place_of(uint pass) const thread {
    const uint first = Swizzled ? line_ / 8 * 8 * line_chunks + chunk_ / 8 * 64 + line_ % 8 * 8 +
                                      (chunk_ ^ line_) % 8
                                : line_ * (line_chunks + 1) + chunk_;
    return ulong(first) + pass * pass_lines * (stride / per_chunk);
  }

  bool has_whole_chunks(uint left) const thread {
    return aligned_ & ((source_.length % per_chunk == 0) | (left + Length <= source_.length));
  }

  // An element outside the matrix reads the chunk's first in its place, so as not to branch.
  uint4 gather(uint line, uint first) const thread {
    uint4 chunk = 0;
    if ((line >= source_.lines) | (first >= source_.length)) return chunk;
    using Bits = metal::conditional_t<sizeof(T) == 2, ushort, uint>;
    device const T* run = source_.data + source_.start + line * source_.stride + first;
    MLD_UNROLL for (uint i = 0; i < per_chunk; ++i) {
      const bool inside = first + i < source_.length;
      const uint bits = as_type<Bits>(run[inside ? i : 0]);
      chunk[i * sizeof(T) / 4] |= (inside ? bits : 0) << i * sizeof(T) % 4 * 8;
    }
    return chunk;
  }

  Stored<T> source_;
  uint line_;
  uint chunk_;
  bool aligned_;
  uint4 held_[passes];
};

}  // namespace mld
