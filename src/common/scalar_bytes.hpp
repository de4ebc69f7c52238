// The size of each scalar type.
#pragma once

#include <array>

#include "common/kernel_module.hpp"

namespace metalloid {

// 0 for Scalar::none, and for a code that names no scalar.
constexpr unsigned scalar_bytes(Scalar scalar) {
  constexpr auto sizes = std::to_array<unsigned>({0, 1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4});
  const auto index = static_cast<size_t>(scalar);
  return index < sizes.size() ? sizes[index] : 0;
}

}  // namespace metalloid
