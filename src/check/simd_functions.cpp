#include "check/simd_functions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "check/numbers.hpp"
#include "common/error.hpp"

namespace metalloid::check {
namespace {

uint64_t combine_integers(Combine operation, uint32_t a, uint32_t b) {
  switch (operation) {
    case Combine::sum:
      return a + b;
    case Combine::product:
      return static_cast<uint32_t>(a * b);
    case Combine::min:
      return static_cast<int32_t>(a) < static_cast<int32_t>(b) ? a : b;
    case Combine::max:
      return static_cast<int32_t>(a) > static_cast<int32_t>(b) ? a : b;
    case Combine::unsigned_min:
      return std::min(a, b);
    case Combine::unsigned_max:
      return std::max(a, b);
    case Combine::bit_and:
      return a & b;
    case Combine::bit_or:
      return a | b;
    case Combine::bit_xor:
      return a ^ b;
  }
  throw Fault(ErrorKind::internal, "a reduction of integers has an unknown operation");
}

uint64_t combine_floats(Combine operation, uint32_t a, uint32_t b) {
  switch (operation) {
    case Combine::sum:
      return bits_of(as_float(a) + as_float(b));
    case Combine::product:
      return bits_of(as_float(a) * as_float(b));
    case Combine::min:
      return bits_of(float_min(as_float(a), as_float(b)));
    case Combine::max:
      return bits_of(float_max(as_float(a), as_float(b)));
    default:
      throw Fault(ErrorKind::internal, "a reduction of floats has an unknown operation");
  }
}

// Leaves in `before` what each lane's predecessors come to, and returns what all lanes come to.
uint64_t scan(Lanes& before, Combine operation, bool floats, const Lanes& values, Mask mask) {
  const uint64_t one = floats ? bits_of(1.0F) : 1;
  const auto combine = floats ? combine_floats : combine_integers;
  std::optional<uint64_t> total;
  for_each_lane(mask, [&](unsigned lane) {
    before[lane] = total.value_or(operation == Combine::product ? one : 0);
    total = total ? combine(operation, *total, values[lane]) : values[lane];
  });
  return *total;
}

}  // namespace

void run_simd_function(Primitive primitive, Lanes& result, const Lanes& a, const Lanes& b,
                       Mask mask) {
  const auto operation = static_cast<Combine>(first_lane(a, mask));
  const bool floats = primitive == Primitive::reduce_float || primitive == Primitive::scan_float;
  switch (primitive) {
    case Primitive::shuffle:
      return for_each_lane(mask, [&](unsigned lane) {
        const unsigned source = b[lane] % simd_width;
        result[lane] = has_lane(mask, source) ? a[source] : 0;
      });
    case Primitive::ballot:
      return fill_lanes(result, mask & ~lanes_equal_to(a, 0, mask), mask);
    case Primitive::reduce_int:
    case Primitive::reduce_float:
      return fill_lanes(result, scan(result, operation, floats, b, mask), mask);
    case Primitive::scan_int:
    case Primitive::scan_float:
      scan(result, operation, floats, b, mask);
      return;
    default:
      throw Fault(ErrorKind::internal,
                  fmt::format("a kernel called {}, which this device lacks", name_of(primitive)));
  }
}

}  // namespace metalloid::check
