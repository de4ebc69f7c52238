// The code that adds a row to a run of stores: it sends whole lines past the caches, and leaves the
// rest in the run's OpenLine.
#pragma once

#include "cpu/row_transfer.hpp"

namespace metalloid::cpu {

// A cache line's worth of a row.
llvm::Type* line_type(llvm::IRBuilderBase& builder);

struct JoinedRow {
  llvm::Value* open_line = nullptr;
  llvm::Value* start = nullptr;
  uint64_t alignment = 1;  // of `start`
  Elements lines;
};

void emit_join(llvm::IRBuilderBase& builder, const JoinedRow& row);

// The same through a routine, which is quicker to compile than many copies.
void call_join(llvm::IRBuilderBase& builder, const JoinedRow& row);

}  // namespace metalloid::cpu
