// Builds the kernel's Entry: a loop over threadgroups that takes each one's waves from one barrier
// to the next.
#pragma once

#include "cpu/interior.hpp"
#include "cpu/split_yields.hpp"

namespace metalloid::cpu {

inline constexpr llvm::StringRef entry_symbol = "metalloid_kernel";

struct SplitWave {
  llvm::Function* function = nullptr;
  Yields yields;
  bool by_rows = false;  // see Streams::goes_by_rows()
};

// `inner` is for the threadgroups that pass the interior's test, if it has one. The functions are
// inlined and deleted.
llvm::Function* build_group_loop(const SplitWave& general, const SplitWave& inner,
                                 const Interior& interior, const WavePlan& plan);

}  // namespace metalloid::cpu
