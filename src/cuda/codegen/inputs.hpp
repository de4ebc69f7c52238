// Makes the entry a PTX kernel: built-in inputs, buffers, threadgroup memory and the signature.
//
// A CUDA block is one-dimensional and has the dispatch's number of threads. In a smaller
// threadgroup at the grid's edge the first threads take its positions, and the rest exit.
#pragma once

#include "cuda/codegen/lane_order.hpp"
#include "cuda/codegen/lowering.hpp"

namespace metalloid::cuda {

// An address in the shared memory whose size the launch sets.
llvm::Value* emit_dynamic_memory(llvm::IRBuilderBase& builder, llvm::Value* offset);

// Replaces the function. With `observes_addresses`, the buffers' bases that remain are the host's.
llvm::Function* lower_inputs(llvm::Function& function, const std::string& symbol,
                             const VariantKey& key, const std::array<BufferUse, buffer_slots>& uses,
                             LaneOrder order, Parameters& parameters, bool observes_addresses);

}  // namespace metalloid::cuda
