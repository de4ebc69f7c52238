// Puts a kernel's matrix products on the tensor cores.
#pragma once

#include "cuda/codegen/lane_order.hpp"
#include "cuda/codegen/lowering.hpp"
#include "passes/prepare.hpp"

namespace metalloid::cuda {

// Whether the target has tensor cores, and the threadgroup only whole warps.
bool has_matrices(const Specialisation& shape, Target target);

// What the new code counts on.
struct MatrixCode {
  LaneOrder order;
  bool for_hopper_alone = false;
};

// Accesses must not have been merged yet.
MatrixCode lower_matrices(passes::PreparedKernel& kernel, const VariantKey& key, Target target,
                          Parameters& parameters);

}  // namespace metalloid::cuda
