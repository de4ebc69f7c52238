// What compiled kernels and the code that launches them agree on.
//
// A wave is the 8, 16 or 32 threads that run together as the lanes of a vector.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "common/limits.hpp"

namespace metalloid::cpu {

inline constexpr unsigned max_rows = 4;
inline constexpr unsigned max_wraps = 4;
inline constexpr unsigned max_access_bytes = 32;
inline constexpr uint64_t cache_line_bytes = 64;
inline constexpr uint64_t scratch_alignment = 64;

// An output this large is no longer in the cache when the next kernel starts on it.
inline constexpr uint64_t least_bypassing_bytes = 32 << 20;

// How a wave passes an access that has no fast path, or failed its test, to a helper.
struct alignas(scratch_alignment) LaneExchange {
  std::byte data[max_access_bytes * simd_width];  // by element, then by lane
  uint64_t expected[simd_width];                  // laid out as `data`
  uint64_t offsets[simd_width];                   // by lane, or of the first lane of each row
  uint64_t bases[simd_width];                     // these two only if they vary
  uint64_t sizes[simd_width];
  uint32_t wrap_sources[max_wraps][max_rows];  // the first lane of each row, before extension
};

enum class Operation {
  load,
  store,
  compare_exchange,
  exchange,
  add,
  subtract,
  bit_and,
  bit_or,
  bit_xor,
  min,
  max,
  unsigned_min,
  unsigned_max,
  float_add,
  float_subtract,
};

// A value that is given only for the first lane of each row.
struct RowSteps {
  unsigned row_lanes = 1;
  std::array<int64_t, simd_width> steps{};
};

// What is known about an access when it is compiled.
struct AccessSite {
  struct Wrap {
    RowSteps source;
    bool is_signed = false;
    int64_t scale = 1;
  };

  Operation operation = Operation::load;
  unsigned lanes = simd_width;
  unsigned element_bytes = 4;
  unsigned elements = 1;
  bool is_atomic = false;
  bool is_local = false;  // no other core can see the memory
  bool object_varies = false;
  bool is_interleaved = false;  // a private array, holding every lane's elements
  bool is_run = false;  // one plain element a lane, each after the last, unless an index wraps
  RowSteps offset;
  std::vector<Wrap> wraps;
  std::string object;
  std::string position;
};

struct Region {
  uint64_t start = 0;
  uint64_t size = 0;
};

struct WriteFault {
  std::atomic<bool> happened = false;
  uint32_t site = 0;
  int64_t offset = 0;
  uint64_t size = 0;
};

// Constant while the kernel runs.
struct Launch {
  struct Buffer {
    std::byte* base;
    uint64_t size;
    uint64_t offset;
  };

  Buffer buffers[buffer_slots];
  Region threadgroup_buffers[user_slots];  // within the threadgroup's memory
  uint32_t grid_size[3];
  uint32_t dispatch_group_size[3];
  uint32_t group_count[3];
  const std::atomic<bool>* cancel;

  const AccessSite* sites;
  const Region* regions;  // sorted, and none overlaps another
  size_t region_count;
  WriteFault* fault;
};

// How a kernel's stores to its outputs continue each other from one threadgroup to the next.
struct Runs {
  enum class Direction { none, across, down };  // in x, or in y

  Direction direction = Direction::none;
  unsigned per_column = 0;   // of threadgroups, or in all if they go across
  uint64_t step_bytes = 0;   // that a threadgroup adds to one
  uint64_t group_bytes = 0;  // that it adds to all
};

struct OpenLines;

// Runs a row of threadgroups. `scratch` holds a threadgroup's memory, and at `frames` its waves'.
using Entry = void (*)(const Launch* launch, std::byte* scratch, std::byte* frames,
                       uint32_t first_x, uint32_t end_x, uint32_t y, uint32_t z,
                       OpenLines* open_lines);

}  // namespace metalloid::cpu
