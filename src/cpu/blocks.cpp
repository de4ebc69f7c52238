#include "cpu/blocks.hpp"

#include <algorithm>
#include <bit>

namespace metalloid::cpu {
namespace {

// Both ends of a run go through the caches, and wait for memory.
constexpr uint64_t least_run_bytes = 2048;
constexpr uint64_t ample_run_bytes = 8192;

// These stay in the second-level cache.
constexpr uint64_t max_open_lines = 1024;

// A cancelled launch still finishes its blocks.
constexpr uint64_t max_columns = 1 << 14;

constexpr uint64_t max_rows_across = 8;
constexpr uint64_t blocks_per_thread = 4;

uint64_t parts(uint64_t whole, uint64_t part) { return (whole + part - 1) / part; }

}  // namespace

Block Block::in(const Block& part) const {
  return {parts(columns, part.columns), parts(rows, part.rows), parts(layers, part.layers)};
}

std::optional<Block> choose_block(const Runs& runs, const Block& grid, unsigned threads) {
  const bool goes_down = runs.direction == Runs::Direction::down;
  if (runs.direction == Runs::Direction::none ||
      grid.size() < least_bypassing_bytes / runs.group_bytes ||
      (goes_down ? grid.rows : grid.columns) * runs.step_bytes < least_run_bytes) {
    return std::nullopt;
  }
  Block block{std::min(grid.columns, max_columns), 1};
  if (goes_down) {
    block = {std::bit_floor(std::max<uint64_t>(max_open_lines / runs.per_column, 1)),
             parts(grid.rows, parts(grid.rows * runs.step_bytes, ample_run_bytes))};
  }
  uint64_t& along = goes_down ? block.rows : block.columns;
  auto are_too_few = [&] { return grid.in(block).size() < threads * blocks_per_thread; };
  while (are_too_few() && along / 2 * runs.step_bytes >= least_run_bytes) along = parts(along, 2);
  while (are_too_few() && goes_down && block.columns > 1) block.columns /= 2;
  // Neighbouring rows often read the same input.
  while (!goes_down && block.rows < max_rows_across &&
         grid.in(block).size() >= 4 * threads * blocks_per_thread) {
    block.rows *= 2;
  }
  return block;
}

}  // namespace metalloid::cpu
