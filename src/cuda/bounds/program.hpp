// A kernel's address arithmetic, as steps on ranges of numbers. Run on the host with a dispatch's
// grid, sizes and inline bytes, it shows which buffers need no guard in that dispatch.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <vector>

namespace metalloid::cuda {

// Something that the host knows of a dispatch.
struct BoundsInput {
  enum class Kind : uint8_t {
    // Of the buffer at `index`.
    inline_bytes,  // the number of `width` bytes at `offset`
    buffer_offset,
    buffer_size,
    // Along the axis `index`.
    grid_size,
    group_count,
    dispatch_group_size,
  };

  Kind kind = Kind::inline_bytes;
  uint8_t index = 0;
  uint8_t width = 0;
  uint16_t offset = 0;

  auto operator<=>(const BoundsInput&) const = default;
};

// Gives every value that an integer can have in any thread, and none if no thread computes it.
struct BoundsStep {
  enum class Kind : uint8_t {
    unknown,
    constant,      // `detail`
    input,         // the one numbered `detail`
    arithmetic,    // `detail` is LLVM's opcode,
    conversion,    // or that of a cast,
    extreme,       // or its intrinsic for a minimum or maximum
    satisfying,    // the numbers that can stand to its operand as the predicate `detail` says
    either,        // what either operand can be
    both,          // what both can be
    unless_empty,  // the first operand, if the second can be anything at all
    // The passes, from 0, in which a counter can meet the predicate `detail`. The operands are its
    // start, its step and the limit.
    passes,
  };

  Kind kind = Kind::unknown;
  uint8_t bits = 64;
  std::array<uint32_t, 3> operands{};  // earlier steps; unused ones are step 0
  uint64_t detail = 0;

  auto operator<=>(const BoundsStep&) const = default;
};

struct BoundedAccess {
  uint8_t slot = 0;
  uint8_t width = 0;
  bool is_guarded = false;
  bool may_be_misaligned = false;
  uint32_t offset = 0;  // steps
  uint32_t size = 0;

  auto operator<=>(const BoundedAccess&) const = default;
};

struct BoundsProgram {
  std::vector<BoundsInput> inputs;
  std::vector<BoundsStep> steps;
  std::vector<BoundedAccess> accesses;
};

// What holds for all of a dispatch's accesses to a buffer, with a bit for each slot.
struct Proofs {
  uint32_t in_range = 0;
  uint32_t aligned = 0;  // each vector lies at a multiple of its width

  bool includes(Proofs other) const {
    return (other.in_range & ~in_range) == 0 && (other.aligned & ~aligned) == 0;
  }

  auto operator<=>(const Proofs&) const = default;
};

}  // namespace metalloid::cuda
