// Kernel IR to machine code: the CPU back end's passes, in order.
#pragma once

#include "common/footprint.hpp"
#include "common/kernel_module.hpp"
#include "common/specialisation.hpp"
#include "cpu/abi.hpp"
#include "cpu/target.hpp"

namespace metalloid::cpu {

// What more is worth compiling. Code for one is right for all.
enum class GridSize {
  small,
  large,  // a second wave function, for the interior
  huge,   // in which stores can be joined into whole lines
};

struct Variant {
  Specialisation specialisation;
  bool narrow_edge = false;  // for threadgroups that are cut short in x
  GridSize grid = GridSize::small;

  auto operator<=>(const Variant&) const = default;
};

struct CompiledKernel {
  std::string code;  // an object file, or assembly
  std::string entry_symbol;
  std::vector<AccessSite> sites;
  Footprint footprint;
  Runs runs;
  uint64_t threadgroup_variable_bytes = 0;
  uint64_t frame_bytes = 0;      // for all of a threadgroup's waves
  uint32_t written_buffers = 0;  // a bit for each slot that it may write
  bool needs_full_rows = false;  // so threadgroups that are cut short in x need their own variant
  GridSize best_up_to = GridSize::huge;  // a larger grid may have better code
  bool looks_up_addresses = false;
};

CompiledKernel compile(const KernelModule& kernel, const Variant& variant, const Target& target,
                       bool as_assembly);

}  // namespace metalloid::cpu
