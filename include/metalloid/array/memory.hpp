// The pool of buffers, and memory that is shared with other libraries.
#pragma once

#include <memory>

#include "array.hpp"

namespace metalloid::core {

#pragma GCC visibility push(default)

// Bytes, on all devices together.
size_t get_active_memory();
size_t get_cache_memory();
size_t get_peak_memory();
void reset_peak_memory();

// The most that the pool keeps for reuse. Returns the previous limit.
size_t set_cache_limit(size_t bytes);
void clear_cache();

struct SharedMemory {
  void* data = nullptr;  // the first element
  Shape shape;
  Strides strides;
  Dtype dtype = float32;
  int gpu = -1;                 // a CUDA device's number, or -1 for the host
  std::shared_ptr<void> owner;  // keeps the memory alive
};

// Uses the memory in place, and never writes to it.
array import_memory(SharedMemory memory);

// Computes the array, and gives its own memory. With `on_host`, a GPU's is copied to the host.
SharedMemory export_memory(const array& a, bool on_host = false);

// Computes the array, and gives the `gpu` that export_memory() would.
int gpu_of(const array& a);

#pragma GCC visibility pop

}  // namespace metalloid::core
