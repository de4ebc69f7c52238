// Cache lines that wait for the rest of their bytes, so that they can go to memory whole.
//
// A store that bypasses the caches is fast only if it fills a line, and the rows of an array seldom
// start on one. So each run of stores, in which one starts where the last ended, holds back its
// unfinished line.
#pragma once

#include <cstring>

#include "cpu/abi.hpp"

namespace metalloid::cpu {

struct alignas(32) OpenLine {
  std::byte last[cache_line_bytes];  // the bytes before `end`, of which those in its line wait
  std::byte* end = nullptr;

  void close() {
    const uint64_t waiting = reinterpret_cast<uint64_t>(end) % cache_line_bytes;
    if (waiting != 0) std::memcpy(end - waiting, last + cache_line_bytes - waiting, waiting);
    end = nullptr;
  }

  // Stores a new run's part of its first line, which `bytes` holds whole.
  void restart(std::byte* start, const std::byte* bytes) {
    close();
    const uint64_t before = reinterpret_cast<uint64_t>(start) % cache_line_bytes;
    std::memcpy(start, bytes + before, cache_line_bytes - before);
  }
};

// One thread's. With none, stores go through the caches.
struct OpenLines {
  OpenLine* lines = nullptr;  // by column of threadgroups, then by run
  uint64_t count = 0;
  uint32_t column_mask = 0;  // of a threadgroup's x

  // Leaves none.
  void close() {
    for (OpenLine& line : std::span(lines, count)) line.close();
    lines = nullptr;
    count = 0;
  }
};

}  // namespace metalloid::cpu
