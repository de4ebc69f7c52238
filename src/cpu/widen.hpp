// Turns the function for one thread into a function for a wave, with lanes as threads.
//
// Branches on which all lanes agree stay as they are. At the others the wave goes down each side in
// turn, under a mask, and skips a side that no lane takes.
#pragma once

#include "cpu/abi.hpp"
#include "cpu/wave_plan.hpp"

namespace metalloid::cpu {

struct WideningOptions {
  bool mask_registers = false;
  bool joins_stores = false;
};

struct WideWave {
  llvm::Function* function = nullptr;
  Runs runs;  // whether or not they are joined
  bool by_rows = false;
};

// Deletes `scalar`, and adds to `sites` the accesses that may go lane by lane, and to `frame_bytes`
// what it takes of the wave's frame.
WideWave widen(llvm::Function& scalar, const passes::PreparedKernel& kernel, const WavePlan& plan,
               WideningOptions options, std::vector<AccessSite>& sites, uint64_t& frame_bytes);

}  // namespace metalloid::cpu
