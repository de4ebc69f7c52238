// The math functions: overloads for float, half and vectors over the scalar code in math/.
#pragma once

#include <__metal/lanewise.h>
#include <__metal/math/half.h>
#include <__metal/math/hyperbolic.h>
#include <__metal/math/trigonometric.h>

#define __METAL_FAST_MATH__ true
#define __METAL_PRECISE_MATH__ false
#define __METAL_MAYBE_FAST_MATH__ (!__metal_precise_functions)

#define __METAL_PARAMETERS_1(T) T x
#define __METAL_PARAMETERS_2(T) T x, T y
#define __METAL_PARAMETERS_3(T) T x, T y, T z
#define __METAL_ARGUMENTS_1 x
#define __METAL_ARGUMENTS_2 x, y
#define __METAL_ARGUMENTS_3 x, y, z

// One overload of `name`. It is not a template, so it beats a user's template of that name.
#define __METAL_SCALAR(T, name, arity, body) \
  METAL_FUNC T name(__METAL_PARAMETERS_##arity(T)) { return T(body(__METAL_ARGUMENTS_##arity)); }

// fast:: and precise:: hold float functions, so a half scalar gives a float.
#define __METAL_VARIANT(variant, name, arity, body)                     \
  namespace variant {                                                   \
  __METAL_SCALAR(float, name, arity, body)                              \
  __METAL_LANEWISE(name, arity, __as_real, __variant_result_t<T>, body) \
  }

// A function with a fast and a precise form. `__metal_name` is the compiler built-in behind it,
// which real code calls to add overloads for bfloat.
#define __METAL_MATH_PAIR(name, arity, precise_body, fast_body, half_body)           \
  METAL_FUNC float name(__METAL_PARAMETERS_##arity(float)) {                         \
    if (!__metal_precise_functions)                                                  \
      return __math::fast_body(__METAL_ARGUMENTS_##arity);                           \
    else                                                                             \
      return __math::precise_body(__METAL_ARGUMENTS_##arity);                        \
  }                                                                                  \
  METAL_FUNC float __metal_##name(__METAL_PARAMETERS_##arity(float), bool is_fast) { \
    if (is_fast)                                                                     \
      return __math::fast_body(__METAL_ARGUMENTS_##arity);                           \
    else                                                                             \
      return __math::precise_body(__METAL_ARGUMENTS_##arity);                        \
  }                                                                                  \
  __METAL_SCALAR(half, name, arity, __math::half_body)                               \
  __METAL_LANEWISE(name, arity, __as_real, E, name)                                  \
  __METAL_VARIANT(fast, name, arity, __math::fast_body)                              \
  __METAL_VARIANT(precise, name, arity, __math::precise_body)

#define __METAL_IN_BOTH_VARIANTS(name) \
  namespace fast {                     \
  using metal::name;                   \
  }                                    \
  namespace precise {                  \
  using metal::name;                   \
  }

// A function with one form.
#define __METAL_MATH(name, arity, float_body, half_body)                             \
  METAL_FUNC float __metal_##name(__METAL_PARAMETERS_##arity(float), bool = false) { \
    return __math::float_body(__METAL_ARGUMENTS_##arity);                            \
  }                                                                                  \
  __METAL_SCALAR(float, name, arity, __math::float_body)                             \
  __METAL_SCALAR(half, name, arity, __math::half_body)                               \
  __METAL_LANEWISE(name, arity, __as_real, E, name)                                  \
  __METAL_IN_BOTH_VARIANTS(name)

namespace metal {

template <class T>
using __variant_result_t = conditional_t<__shape<T>::lanes == 1, float, __as_real<T>>;

// A half is computed as a float and rounded, by the cheapest body that keeps it within 1 ulp.
// clang-format off
//                name    arity precise  fast         half
__METAL_MATH_PAIR(cos,    1,    cos,     fast_cos,    moderate_cos)
__METAL_MATH_PAIR(divide, 2,    divide,  fast_divide, divide)
__METAL_MATH_PAIR(exp,    1,    exp,     fast_exp,    fast_exp)
__METAL_MATH_PAIR(exp10,  1,    exp10,   fast_exp10,  fast_exp10)
__METAL_MATH_PAIR(exp2,   1,    exp2,    fast_exp2,   fast_exp2)
__METAL_MATH_PAIR(log,    1,    log,     fast_log,    log)
__METAL_MATH_PAIR(log10,  1,    log10,   fast_log10,  log10)
__METAL_MATH_PAIR(log2,   1,    log2,    fast_log2,   log2)
__METAL_MATH_PAIR(pow,    2,    pow,     fast_pow,    pow)
__METAL_MATH_PAIR(powr,   2,    powr,    fast_powr,   powr)
__METAL_MATH_PAIR(rsqrt,  1,    rsqrt,   fast_rsqrt,  rough_rsqrt)
__METAL_MATH_PAIR(sin,    1,    sin,     fast_sin,    moderate_sin)
__METAL_MATH_PAIR(sqrt,   1,    sqrt,    fast_sqrt,   sqrt)
__METAL_MATH_PAIR(tan,    1,    tan,     fast_tan,    moderate_tan)
__METAL_MATH_PAIR(tanh,   1,    tanh,    fast_tanh,   rational_tanh)

//           name       arity float      half
__METAL_MATH(acos,      1,    acos,      acos)
__METAL_MATH(acosh,     1,    acosh,     acosh)
__METAL_MATH(asin,      1,    asin,      asin)
__METAL_MATH(asinh,     1,    asinh,     asinh)
__METAL_MATH(atan,      1,    atan,      atan)
__METAL_MATH(atan2,     2,    atan2,     atan2)
__METAL_MATH(atanh,     1,    atanh,     atanh)
__METAL_MATH(ceil,      1,    ceil,      ceil)
__METAL_MATH(copysign,  2,    copysign,  copysign)
__METAL_MATH(cosh,      1,    cosh,      cosh)
__METAL_MATH(cospi,     1,    cospi,     cospi)
__METAL_MATH(fabs,      1,    fabs,      fabs)
__METAL_MATH(fdim,      2,    fdim,      fdim)
__METAL_MATH(floor,     1,    floor,     floor)
__METAL_MATH(fma,       3,    fma,       half_fma)
__METAL_MATH(fmax,      2,    fmax,      fmax)
__METAL_MATH(fmax3,     3,    fmax3,     fmax3)
__METAL_MATH(fmedian3,  3,    fmedian3,  fmedian3)
__METAL_MATH(fmin,      2,    fmin,      fmin)
__METAL_MATH(fmin3,     3,    fmin3,     fmin3)
__METAL_MATH(fmod,      2,    fmod,      fmod)
__METAL_MATH(fract,     1,    fract,     half_fract)
__METAL_MATH(nextafter, 2,    nextafter, half_nextafter)
__METAL_MATH(rint,      1,    rint,      rint)
__METAL_MATH(round,     1,    round,     round)
__METAL_MATH(sinh,      1,    sinh,      sinh)
__METAL_MATH(sinpi,     1,    sinpi,     sinpi)
__METAL_MATH(tanpi,     1,    tanpi,     tanpi)
__METAL_MATH(trunc,     1,    trunc,     trunc)
// clang-format on

__METAL_LANEWISE(ilogb, 1, __as_real, int, __math::ilogb)
__METAL_LANEWISE(__frexp_fraction, 1, __as_real, E, __math::frexp_fraction)
__METAL_LANEWISE(__frexp_exponent, 1, __as_real, int, __math::frexp_exponent)
__METAL_LANEWISE(__fraction_with_sign, 1, __as_real, E, __math::fraction_with_sign)

// T with half or float lanes.
template <class T>
using __real_t = __rebind_t<T, __as_real<T>>;

template <class A, class T = __common_t<1, A>>
METAL_FUNC __real_t<T> ldexp(A x, __rebind_t<T, int> k) {
  __METAL_RETURN_EACH_LANE(__real_t<T>, __math::ldexp(__lane<float>(x, i), __lane<int>(k, i)));
}

template <class T>
METAL_FUNC __real_t<T> frexp(T x, thread __rebind_t<T, int>& exponent) {
  exponent = __frexp_exponent(x);
  return __frexp_fraction(x);
}

// An integer in place of a function's second result would truncate its argument and its first too.
template <class T>
using __unless_integer = enable_if_t<!__is_integral(__element_t<T>), T>;

template <class T>
METAL_FUNC __unless_integer<T> modf(__value_t<T> x, thread T& whole) {
  whole = metal::trunc(x);
  return __fraction_with_sign(x);
}

METAL_FUNC float __metal_ldexp(float x, int k, bool = false) { return ldexp(x, k); }
METAL_FUNC float __metal_frexp(float x, thread int* exponent) { return frexp(x, *exponent); }

__METAL_IN_BOTH_VARIANTS(frexp)
__METAL_IN_BOTH_VARIANTS(ilogb)
__METAL_IN_BOTH_VARIANTS(ldexp)
__METAL_IN_BOTH_VARIANTS(modf)

#define __METAL_SINCOS(variant)                                             \
  template <class T>                                                        \
  METAL_FUNC __unless_integer<T> sincos(__value_t<T> x, thread T& cosine) { \
    cosine = variant::cos(x);                                               \
    return variant::sin(x);                                                 \
  }

__METAL_SINCOS(metal)
namespace fast {
__METAL_SINCOS(fast)
}
namespace precise {
__METAL_SINCOS(precise)
}

}  // namespace metal
