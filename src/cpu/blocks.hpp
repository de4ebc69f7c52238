// Cuts a grid into blocks of threadgroups, so that the runs of stores within each one are long.
#pragma once

#include <optional>

#include "cpu/abi.hpp"

namespace metalloid::cpu {

// In threadgroups.
struct Block {
  uint64_t columns = 1;
  uint64_t rows = 1;
  uint64_t layers = 1;

  // How many `parts` it takes to cover this.
  Block in(const Block& part) const;
  uint64_t size() const { return columns * rows * layers; }
};

// Null if the output had better go through the caches. Where runs go down, the block's columns are
// a power of two.
std::optional<Block> choose_block(const Runs& runs, const Block& grid, unsigned threads);

}  // namespace metalloid::cpu
