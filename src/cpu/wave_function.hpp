// The signature of the function that runs one wave, first in scalar form and then widened.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

namespace metalloid::cpu {

enum WaveParameter : unsigned {
  launch_parameter,       // const Launch*
  threadgroup_parameter,  // the threadgroup's memory
  frame_parameter,        // the wave's private arrays, and the values that it keeps at barriers
  group_parameter,        // x, y and z of the threadgroup
  wave_parameter = group_parameter + 3,
  state_parameter,       // where to resume
  fetched_parameter,     // see Interior
  open_lines_parameter,  // OpenLines*
};

// It returns the state to resume in. That is even when it waits at a barrier, and odd when it only
// lets the other waves run.
inline constexpr int start_state = 0;
inline constexpr int finished_state = -2;

llvm::Function* create_wave_function(llvm::Module& module, llvm::StringRef name, unsigned waves);

// Of the function that the builder is in.
llvm::Value* wave_argument(llvm::IRBuilderBase& builder, unsigned parameter);

// Reads the field of the Launch that lies `offset` bytes in.
llvm::Value* load_launch_field(llvm::IRBuilderBase& builder, llvm::Type* type, size_t offset);

// The thread's open lines, which is null if its stores must go through the caches.
llvm::Value* load_open_lines(llvm::IRBuilderBase& builder);

// Stands for a place where the wave stops, until split_at_yields() makes it one.
llvm::FunctionCallee declare_yield(llvm::Module& module);
void emit_yield(llvm::IRBuilderBase& builder, bool waits);

}  // namespace metalloid::cpu
