// numeric_limits.
#pragma once

#include <__metal/constants.h>
#include <__metal/traits.h>
#include <__metal/vector.h>

namespace metal {

template <class T>
struct __integer_limits {
  static constexpr constant bool is_specialized = __is_integral(T);
  static constexpr constant bool is_integer = __is_integral(T);
  static constexpr constant bool is_exact = __is_integral(T);
  static constexpr constant bool is_bounded = __is_integral(T);
  static constexpr constant bool is_signed = __is_signed(T);
  static constexpr constant bool is_modulo = __is_unsigned(T) && !__is_same(T, bool);
  static constexpr constant bool has_infinity = false;
  static constexpr constant bool has_quiet_NaN = false;
  static constexpr constant bool has_signaling_NaN = false;
  static constexpr constant int radix = 2;
  static constexpr constant int digits = __is_same(T, bool) ? 1 : sizeof(T) * 8 - is_signed;
  static constexpr constant int digits10 = digits * 3 / 10;
  static constexpr constant int max_digits10 = 0;
  static constexpr constant int min_exponent = 0;
  static constexpr constant int max_exponent = 0;
  static constexpr constant int min_exponent10 = 0;
  static constexpr constant int max_exponent10 = 0;

  static METAL_FUNC constexpr T max() {
    static_assert(is_specialized, "numeric_limits has no values for this type");
    return T(~0ul >> (64 - digits));
  }
  static METAL_FUNC constexpr T min() { return is_signed ? T(-max() - 1) : T(0); }
  static METAL_FUNC constexpr T lowest() { return min(); }
  static METAL_FUNC constexpr T epsilon() { return T(0); }
  static METAL_FUNC constexpr T round_error() { return T(0); }
  static METAL_FUNC constexpr T denorm_min() { return T(0); }
  static METAL_FUNC constexpr T infinity() { return T(0); }
  static METAL_FUNC constexpr T quiet_NaN() { return T(0); }
};

// Real code specialises this name for its own types.
template <class T>
struct _numeric_limits_impl : __integer_limits<T> {};

// `PREFIX` leads the names of the type's constants in constants.h.
#define __METAL_FLOAT_LIMITS(T, PREFIX)                                         \
  template <>                                                                   \
  struct _numeric_limits_impl<T> {                                              \
    static constexpr constant bool is_specialized = true;                       \
    static constexpr constant bool is_integer = false;                          \
    static constexpr constant bool is_exact = false;                            \
    static constexpr constant bool is_bounded = true;                           \
    static constexpr constant bool is_signed = true;                            \
    static constexpr constant bool is_modulo = false;                           \
    static constexpr constant bool has_infinity = true;                         \
    static constexpr constant bool has_quiet_NaN = true;                        \
    static constexpr constant bool has_signaling_NaN = false;                   \
    static constexpr constant int radix = 2;                                    \
    static constexpr constant int digits = PREFIX##_MANT_DIG;                   \
    static constexpr constant int digits10 = PREFIX##_DIG;                      \
    static constexpr constant int max_digits10 = 2 + digits * 3 / 10;           \
    static constexpr constant int min_exponent = PREFIX##_MIN_EXP;              \
    static constexpr constant int max_exponent = PREFIX##_MAX_EXP;              \
    static constexpr constant int min_exponent10 = PREFIX##_MIN_10_EXP;         \
    static constexpr constant int max_exponent10 = PREFIX##_MAX_10_EXP;         \
                                                                                \
    static METAL_FUNC constexpr T max() { return PREFIX##_MAX; }                \
    static METAL_FUNC constexpr T min() { return PREFIX##_MIN; }                \
    static METAL_FUNC constexpr T lowest() { return -PREFIX##_MAX; }            \
    static METAL_FUNC constexpr T epsilon() { return PREFIX##_EPSILON; }        \
    static METAL_FUNC constexpr T round_error() { return T(0.5f); }             \
    static METAL_FUNC constexpr T denorm_min() { return T(min() * epsilon()); } \
    static METAL_FUNC constexpr T infinity() { return T(INFINITY); }            \
    static METAL_FUNC constexpr T quiet_NaN() { return T(NAN); }                \
  };

__METAL_FLOAT_LIMITS(float, FLT)
__METAL_FLOAT_LIMITS(half, HALF)
__METAL_FLOAT_LIMITS(bfloat, BFLT)

// The limits of a vector are scalars, which splat.
template <class T>
struct numeric_limits : _numeric_limits_impl<__lane_t<T>> {};

}  // namespace metal
