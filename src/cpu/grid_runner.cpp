#include "cpu/grid_runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "common/error.hpp"
#include "cpu/blocks.hpp"
#include "cpu/open_lines.hpp"
#include "cpu/thread_pool.hpp"

namespace metalloid::cpu {
namespace {

using Clock = std::chrono::steady_clock;

// Less work than this is done before another thread could start on it.
constexpr float nanoseconds_per_thread = 15'000;

// Enough chunks to even out threadgroups of unequal cost.
constexpr uint64_t chunks_per_thread = 32;
constexpr uint64_t max_chunk = 1 << 14;

// This thread's scratch memory, kept between launches. Null if there is not that much.
std::byte* scratch_of(uint64_t bytes) {
  thread_local std::unique_ptr<void, decltype(&std::free)> memory(nullptr, std::free);
  thread_local uint64_t capacity = 0;
  if (!memory || bytes > capacity) {
    capacity = (bytes / scratch_alignment + 1) * scratch_alignment;
    memory.reset(std::aligned_alloc(scratch_alignment, capacity));
    if (memory) std::memset(memory.get(), 0, capacity);
  }
  return static_cast<std::byte*>(memory.get());
}

class Grid {
 public:
  explicit Grid(const GridWork& work)
      : work_(work),
        row_(work.end_x - work.first_x),
        groups_(row_ * work.launch->group_count[1] * work.launch->group_count[2]) {}

  uint64_t groups() const { return groups_; }
  uint64_t left() const { return groups_ - std::min(groups_, next_.load()); }

  // Chunks are handed out in order, so a threadgroup that waits for an earlier one gets its answer.
  // Returns how many threadgroups it ran.
  uint64_t run_chunk(std::byte* scratch, uint64_t chunk) {
    const uint64_t first = next_.fetch_add(chunk, std::memory_order_relaxed);
    if (first >= groups_) return 0;
    const uint64_t end = std::min(first + chunk, groups_);
    const Launch& launch = *work_.launch;
    OpenLines none;
    for (uint64_t group = first; group < end;) {
      if (launch.cancel->load(std::memory_order_relaxed)) return 0;
      const uint64_t row = group / row_;
      const uint64_t x = group % row_;
      const uint64_t count = std::min(row_ - x, end - group);
      work_.entry(&launch, scratch, scratch + work_.threadgroup_bytes, work_.first_x + x,
                  work_.first_x + x + count, row % launch.group_count[1],
                  row / launch.group_count[1], &none);
      group += count;
    }
    return end - first;
  }

 private:
  const GridWork& work_;
  uint64_t row_;
  uint64_t groups_;
  alignas(scratch_alignment) std::atomic<uint64_t> next_ = 0;
};

// Kernels with runs have no loops or atomics, and so no threadgroup waits for another.
void run_blocks(const GridWork& work, const Block& grid, const Block& block) {
  const Launch& launch = *work.launch;
  const Block counts = grid.in(block);
  const uint32_t columns = work.runs.direction == Runs::Direction::down ? block.columns : 1;
  const uint64_t line_count = uint64_t{columns} * work.runs.per_column;
  std::atomic<uint64_t> next = 0;
  run_with_helpers(std::min<uint64_t>(thread_count(), counts.size()) - 1, [&] {
    std::byte* scratch = scratch_of(work.threadgroup_bytes + work.frame_bytes);
    if (!scratch) return;
    const std::unique_ptr<OpenLine[]> lines(new (std::nothrow) OpenLine[line_count]);
    for (uint64_t index = next++; index < counts.size(); index = next++) {
      if (launch.cancel->load(std::memory_order_relaxed)) return;
      const uint64_t x = work.first_x + index % counts.columns * block.columns;
      const uint64_t first_y = index / counts.columns % counts.rows * block.rows;
      OpenLines open{lines.get(), lines ? line_count : 0, columns - 1};
      for (uint64_t y = first_y; y < std::min(first_y + block.rows, grid.rows); ++y) {
        work.entry(&launch, scratch, scratch + work.threadgroup_bytes, x,
                   std::min<uint64_t>(x + block.columns, work.end_x), y,
                   index / counts.columns / counts.rows, &open);
      }
      open.close();
    }
  });
}

}  // namespace

void run_grid(const GridWork& work, std::atomic<float>& group_nanoseconds) {
  const uint64_t scratch_bytes = work.threadgroup_bytes + work.frame_bytes;
  std::byte* own_scratch = scratch_of(scratch_bytes);
  if (!own_scratch) {
    throw Fault(
        ErrorKind::out_of_memory,
        fmt::format("cannot allocate {} bytes for a threadgroup's variables", scratch_bytes));
  }
  const Block whole{work.end_x - work.first_x, work.launch->group_count[1],
                    work.launch->group_count[2]};
  if (const auto block = choose_block(work.runs, whole, thread_count())) {
    return run_blocks(work, whole, *block);
  }
  Grid grid(work);
  if (grid.groups() == 1) {
    grid.run_chunk(own_scratch, 1);
    return;
  }

  const auto start = Clock::now();
  uint64_t own_groups = 0;
  auto elapsed = [&] {
    return std::chrono::duration<float, std::nano>(Clock::now() - start).count();
  };
  auto threads_for = [&](float cost) {
    const float useful = cost > 0 ? cost * grid.left() / nanoseconds_per_thread : thread_count();
    return static_cast<unsigned>(std::clamp<float>(
        useful, 1, std::min<uint64_t>(thread_count(), std::max<uint64_t>(grid.left(), 1))));
  };

  // What seems short is started alone, and half of it shows whether it is.
  unsigned threads = threads_for(group_nanoseconds.load(std::memory_order_relaxed));
  if (threads == 1) {
    own_groups = grid.run_chunk(own_scratch, std::min(grid.groups() / 2, max_chunk));
    threads = threads_for(elapsed() / std::max<uint64_t>(own_groups, 1));
  }
  const uint64_t chunk = std::clamp<uint64_t>(
      grid.left() / (threads == 1 ? 1 : threads * chunks_per_thread), 1, max_chunk);
  const uint64_t least_chunk = (chunk + 7) / 8;
  run_with_helpers(threads - 1, [&] {
    std::byte* scratch = scratch_of(scratch_bytes);
    // The last chunks shrink, so that the threads finish together.
    auto next_chunk = [&] {
      return threads == 1 ? chunk
                          : std::clamp<uint64_t>(grid.left() / (2 * threads), least_chunk, chunk);
    };
    while (const uint64_t done = scratch ? grid.run_chunk(scratch, next_chunk()) : 0) {
      if (scratch == own_scratch) own_groups += done;
    }
  });
  group_nanoseconds.store(elapsed() / std::max<uint64_t>(own_groups, 1), std::memory_order_relaxed);
}

}  // namespace metalloid::cpu
