// Operations with kernels of their own.
#pragma once

#include <array>
#include <functional>
#include <variant>

#include "array.hpp"

namespace metalloid::core::fast {

#pragma GCC visibility push(default)

array rms_norm(const array& x, const std::optional<array>& weight, float eps,
               StreamOrDevice s = {});
array layer_norm(const array& x, const std::optional<array>& weight,
                 const std::optional<array>& bias, float eps, StreamOrDevice s = {});

// Give one of `base` and `freqs`. `offset` is a number, or an array with one for each batch.
array rope(const array& x, int dims, bool traditional, std::optional<float> base, float scale,
           const Operand& offset, const std::optional<array>& freqs = {}, StreamOrDevice s = {});

// `mask_mode` is "" or "causal". A mask is boolean, or is added to the scores. A query that may
// see no key gives zeros.
array scaled_dot_product_attention(const array& q, const array& k, const array& v, float scale,
                                   const std::string& mask_mode = "",
                                   const std::optional<array>& mask = {},
                                   const std::optional<array>& sinks = {}, StreamOrDevice s = {});

struct KernelCall {
  Arrays inputs;
  std::vector<Shape> output_shapes;
  std::vector<Dtype> output_dtypes;
  std::array<int64_t, 3> grid = {1, 1, 1};  // it counts threads
  std::array<int64_t, 3> threadgroup = {1, 1, 1};
  std::vector<std::pair<std::string, std::variant<bool, int, Dtype>>> template_arguments = {};
  std::optional<Scalar> init_value = std::nullopt;
  bool verbose = false;  // prints the whole source
  StreamOrDevice stream = {};
};

using CustomKernel = std::function<Arrays(const KernelCall&)>;

// `source` is the body of a kernel. Its signature is generated, by MLX's rules. `math_mode` is
// "safe", "relaxed" or "fast".
CustomKernel metal_kernel(const std::string& name, const std::vector<std::string>& input_names,
                          const std::vector<std::string>& output_names, const std::string& source,
                          const std::string& header = "", bool ensure_row_contiguous = true,
                          bool atomic_outputs = false, const std::string& math_mode = "safe");

#pragma GCC visibility pop

}  // namespace metalloid::core::fast
