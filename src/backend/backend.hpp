// The contract between the runtime and a back end: compile, allocate, launch.
// Errors are thrown as Fault. A Stream is used by one thread at a time; all else is thread-safe.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/kernel_module.hpp"

namespace metalloid::backend {

using Size3 = std::array<uint32_t, 3>;

enum class Storage { shared, device_only };

class Memory {
 public:
  virtual ~Memory() = default;
  std::byte* host = nullptr;  // null if the host cannot reach it
  uint64_t address = 0;       // as kernels see it; never changes
  uint64_t size = 0;
};

// One buffer slot: memory, inline bytes, or neither (unbound: it behaves as an empty buffer).
// The guard admits all of `memory`, since kernels with negative strides reach below `offset`.
struct Binding {
  Memory* memory = nullptr;
  uint64_t offset = 0;
  std::span<const std::byte> bytes;  // needed only until launch() returns
};

// Checked by the runtime: no extent is zero, and the threadgroup is within the kernel's limits.
struct Dispatch {
  Size3 threads{1, 1, 1};  // in the whole grid; threadgroups at its edges are smaller
  Size3 threadgroup{1, 1, 1};
  std::array<Binding, buffer_slots> buffers;
  std::array<uint32_t, user_slots> threadgroup_bytes{};
  std::span<Memory* const> reachable;         // what pointers read from memory may point into
  const std::atomic<bool>* cancel = nullptr;  // set by any thread to stop the kernel

  uint32_t group_count(size_t axis) const { return (threads[axis] - 1) / threadgroup[axis] + 1; }
};

class Pipeline {
 public:
  virtual ~Pipeline() = default;

  // Compiles what the dispatch needs, which launching it would otherwise do.
  virtual void get_ready(const Dispatch& /*dispatch*/) {}
};

// Runs work in order. A call may return before its work is done, and any later call up to and
// including finish() may throw for it. Memory and pipelines must live until then.
class Stream {
 public:
  virtual ~Stream() = default;
  virtual void launch(Pipeline& pipeline, const Dispatch& dispatch) = 0;
  virtual void copy(Memory& to, uint64_t to_offset, Memory& from, uint64_t from_offset,
                    uint64_t bytes) = 0;
  virtual void fill(Memory& to, uint64_t offset, uint64_t bytes, uint8_t value) = 0;

  // Waits for the work, and makes shared memory coherent with the host.
  virtual void finish() = 0;

  // Without waiting: throws for work that is already known to have failed, and returns whether
  // all work has ended.
  virtual bool poll() { return true; }
};

struct DeviceInfo {
  std::string id;            // "cpu", "cuda:0"
  std::string name;          // "NVIDIA H100 80GB HBM3"
  std::string architecture;  // "znver3", "sm_90"
  uint64_t memory_bytes = 0;
  uint32_t cores = 0;
  bool unified_memory = true;
};

class Device {
 public:
  virtual ~Device() = default;
  virtual const DeviceInfo& info() const = 0;

  // Zero-filled, and aligned to at least 256 bytes.
  virtual std::unique_ptr<Memory> allocate(uint64_t bytes, Storage storage) = 0;

  // Memory that someone else owns: the host's if `storage` is shared, else this device's.
  virtual std::unique_ptr<Memory> borrow(void* pointer, uint64_t bytes, Storage storage) = 0;

  // Machine code may be made later, when a launch shows what to specialise on.
  virtual std::shared_ptr<Pipeline> compile(std::shared_ptr<const KernelModule> kernel) = 0;

  virtual std::unique_ptr<Stream> new_stream() = 0;

  // A stream that orders its work on another library's, such as a CUstream.
  virtual std::unique_ptr<Stream> adopt_stream(void* /*native*/) { return new_stream(); }
};

}  // namespace metalloid::backend
