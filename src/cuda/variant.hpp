// One kernel compiled for one kind of dispatch: what the code generator and the launcher agree on.
#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/footprint.hpp"
#include "common/kernel_module.hpp"
#include "common/specialisation.hpp"
#include "cuda/bounds/program.hpp"

namespace metalloid::cuda {

inline constexpr uint32_t max_vector_bytes = 16;

// Guards compare 32-bit indices if no buffer is larger than this. The margin below 2^31 leaves
// room for a constant of up to `max_guard_constant` in the offset.
inline constexpr uint64_t max_guard_constant = uint64_t{1} << 20;
inline constexpr uint64_t small_buffer_bytes = (uint64_t{1} << 31) - 2 * max_guard_constant;

// Of the two tensor maps that each threadgroup builds for a bulk product.
inline constexpr uint32_t tensor_map_bytes = 256;

// Hopper's own instructions run on no other GPU. Earlier drivers build tensor maps differently.
inline constexpr uint32_t bulk_ptx_version = 87;

struct Target {
  uint32_t architecture = 90;  // sm_90
  uint32_t ptx_version = 80;   // PTX 8.0, or bulk_ptx_version where bulk products can run
};

struct BufferFacts {
  uint8_t alignment = max_vector_bytes;  // divides both the buffer's address and its offset
  bool whole_vectors = true;             // its size is a multiple of max_vector_bytes
  uint16_t inline_capacity = 0;          // room for its inline bytes as a kernel parameter, or 0

  auto operator<=>(const BufferFacts&) const = default;
};

// What the code may rely on.
struct VariantKey {
  Specialisation common;
  std::array<BufferFacts, buffer_slots> buffers{};
  std::array<uint16_t, user_slots> least_threadgroup_bytes{};
  bool whole_threadgroup_vectors = true;
  bool has_offsets = false;        // if not, every buffer is bound at offset 0
  bool has_large_buffers = false;  // over small_buffer_bytes
  bool has_large_grid = false;     // enough to fill the GPU when threads are joined
  bool has_small_grid = false;     // all its threads run at once, however many registers they take
  Proofs proofs{};

  auto operator<=>(const VariantKey&) const = default;
};

// A kernel parameter: something that the launcher works out from the dispatch.
struct Parameter {
  enum class Kind : uint8_t {
    // Of the buffer at `index`.
    buffer_base,     // where the GPU finds it
    buffer_start,    // the same, plus its offset
    buffer_address,  // what the host calls its address, which differs while it is staged
    buffer_size,
    buffer_offset,
    inline_bytes,  // padded with zeros to their capacity
    byte_limit,    // an access of `width` bytes at constant + x is in range if x is below this
    // For an access of `width` bytes at offset + constant + scale * i, with a 32-bit i.
    unsigned_limit,  // in range if i is below this
    signed_bias,
    signed_limit,  // in range if i + signed_bias, taken as unsigned, is below this
    // Of the threadgroup memory at `index`.
    threadgroup_offset,
    threadgroup_size,
    // Along the axis `index`.
    first_group,
    dispatch_group_size,
    grid_size,
    group_count,
    // Of the launch.
    fault_record,
    address_table,
    address_count,
    bulk_memory,  // the offset of `constant` bytes of shared memory beyond Metal's
    tensor_maps,  // tensor_map_bytes for each threadgroup
  };

  Kind kind = Kind::buffer_base;
  uint8_t index = 0;
  uint8_t width = 0;
  uint32_t scale = 0;
  uint32_t constant = 0;

  auto operator<=>(const Parameter&) const = default;
};

// An entry of the address table, which is sorted, has no overlaps, and ends with an empty entry.
struct AddressRange {
  uint64_t address = 0;
  uint64_t size = 0;
  uint64_t base = 0;
};

// A thread that dropped a write stores this, in one piece, as it ends.
struct alignas(16) FaultRecord {
  static constexpr unsigned site_bits = 20;
  int64_t offset;
  uint64_t size_and_site;  // the object's size, above one more than the WriteSite's index
};

struct WriteSite {
  std::string position;
  std::string object;
  std::optional<uint64_t> size;  // if the record's is not needed
};

struct BufferUse {
  bool used = false;
  bool written = false;
  bool reread = false;        // read in a loop, or updated atomically
  bool polled = false;        // volatile, or atomic but never updated: it may be a signal
  bool in_parameter = false;  // its inline bytes are a kernel parameter
  bool has_vectors = false;
  uint8_t widest = 1;  // access, in bytes
};

struct CompiledKernel {
  std::string ptx;
  std::string symbol;
  std::vector<Parameter> parameters;
  std::vector<WriteSite> write_sites;
  std::array<BufferUse, buffer_slots> buffers{};
  Footprint footprint;
  bool may_join_threads = false;
  uint32_t joined_threads = 1;  // a block does the work of this many threadgroups
  bool needs_address_table = false;

  bool reads_in_loops() const { return std::ranges::any_of(buffers, &BufferUse::reread); }
  bool takes(Parameter::Kind kind) const {
    return std::ranges::find(parameters, kind, &Parameter::kind) != parameters.end();
  }
};

// Sees the kernel's address arithmetic halfway through, and gives the proofs to go on with.
using ProofSource = std::function<Proofs(BoundsProgram)>;

// Without a source, it relies on the key's proofs.
CompiledKernel compile_variant(const KernelModule& kernel, VariantKey key, Target target,
                               const ProofSource& prove = {});

}  // namespace metalloid::cuda
