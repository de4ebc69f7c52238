// Hyperbolic functions of floats, and their inverses.
#pragma once

#include <__metal/math/exponential.h>

namespace metal::__math {

// e^|x| / 2, which stays finite a little longer than e^|x|.
METAL_FUNC float halved_exp(float x) {
  ExpParts parts = exp_parts(at_most(fabs(x), 90.0f));
  return scale(1.0f + parts.excess, parts.exponent - 1);
}

METAL_FUNC float cosh(float x) {
  float rising = halved_exp(x);
  return rising + 0.25f / rising;
}

METAL_FUNC float sinh(float x) {
  float rising = halved_exp(x);
  float far = copysign(rising - 0.25f / rising, x);
  float square = x * x;
  float near = fma(polynomial(square, 0.00020372945f, 0.008330273f, 0.16666716f) * square, x, x);
  return square < 1.0f ? near : far;
}

METAL_FUNC float tanh(float x) {
  ExpParts parts = exp_parts(2.0f * at_most(fabs(x), 10.0f));
  float factor = power_of_two(parts.exponent);
  float expm1 = fma(parts.excess, factor, factor - 1.0f);
  return copysign(expm1 / (expm1 + 2.0f), x);
}

// A rational minimax fit on [-9, 9]. It exceeds 1 at 10, so the result saturates exactly.
METAL_FUNC float rational_tanh(float x) {
  x = limit(x, -10.0f, 10.0f);
  float square = x * x;
  float above =
      polynomial(square, 1.3419632e-08f, 2.0661126e-05f, 0.0034989878f, 0.13383973f, 1.0f);
  float below = polynomial(square, 7.804652e-07f, 0.00032910248f, 0.025890175f, 0.46717295f, 1.0f);
  return limit(x * above / below, -1.0f, 1.0f);
}

METAL_FUNC float fast_tanh(float x) {
  if (!__mld_has_approx()) return rational_tanh(x);
  float growth = __mld_approx(__code::exp2, x * (2.0f * log2_e));
  float far = fma(-2.0f, __mld_approx(__code::reciprocal, growth + 1.0f), 1.0f);
  return fabs(x) < 0x1p-7f ? x : far;
}

// ln(1 + x) for x >= 0. The second term restores what the addition rounded away.
METAL_FUNC float log1p(float x) {
  float sum = 1.0f + x;
  float lost = (x - (sum - 1.0f)) / sum;
  return log(sum) + (x < infinity ? lost : 0.0f);
}

// Past this, asinh(x) and acosh(x) are ln(2x) to float precision, and x * x may overflow.
constexpr constant float huge_hyperbolic = 0x1p30f;

METAL_FUNC float asinh(float x) {
  float a = fabs(x);
  bool huge = a > huge_hyperbolic;
  float excess = a + a * a / (1.0f + sqrt(fma(a, a, 1.0f)));
  return copysign(log1p(huge ? a : excess) + (huge ? ln_2 : 0.0f), x);
}

METAL_FUNC float acosh(float x) {
  float d = x - 1.0f;
  bool huge = x > huge_hyperbolic;
  float excess = d + sqrt(fma(d, d, 2.0f * d));
  float result = log1p(huge ? x : excess) + (huge ? ln_2 : 0.0f);
  return x < 1.0f ? not_a_number : result;
}

METAL_FUNC float atanh(float x) {
  float a = fabs(x);
  float result = copysign(0.5f * log1p(2.0f * a / (1.0f - a)), x);
  return a > 1.0f ? not_a_number : result;
}

}  // namespace metal::__math
