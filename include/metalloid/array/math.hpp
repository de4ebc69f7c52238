// Elementwise operations and matrix products. Operands broadcast, and dtypes promote as in MLX.
#pragma once

#include "array.hpp"

namespace metalloid::core {

#pragma GCC visibility push(default)

array astype(const array& a, Dtype dtype, StreamOrDevice s = {});

array abs(const array& a, StreamOrDevice s = {});
array negative(const array& a, StreamOrDevice s = {});
array sign(const array& a, StreamOrDevice s = {});
array square(const array& a, StreamOrDevice s = {});
array reciprocal(const array& a, StreamOrDevice s = {});
array sqrt(const array& a, StreamOrDevice s = {});
array rsqrt(const array& a, StreamOrDevice s = {});
array exp(const array& a, StreamOrDevice s = {});
array expm1(const array& a, StreamOrDevice s = {});
array log(const array& a, StreamOrDevice s = {});
array log2(const array& a, StreamOrDevice s = {});
array log10(const array& a, StreamOrDevice s = {});
array log1p(const array& a, StreamOrDevice s = {});
array sigmoid(const array& a, StreamOrDevice s = {});
array erf(const array& a, StreamOrDevice s = {});
array erfinv(const array& a, StreamOrDevice s = {});
array sin(const array& a, StreamOrDevice s = {});
array cos(const array& a, StreamOrDevice s = {});
array tan(const array& a, StreamOrDevice s = {});
array arcsin(const array& a, StreamOrDevice s = {});
array arccos(const array& a, StreamOrDevice s = {});
array arctan(const array& a, StreamOrDevice s = {});
array sinh(const array& a, StreamOrDevice s = {});
array cosh(const array& a, StreamOrDevice s = {});
array tanh(const array& a, StreamOrDevice s = {});
array arcsinh(const array& a, StreamOrDevice s = {});
array arccosh(const array& a, StreamOrDevice s = {});
array arctanh(const array& a, StreamOrDevice s = {});
array degrees(const array& a, StreamOrDevice s = {});
array radians(const array& a, StreamOrDevice s = {});
array floor(const array& a, StreamOrDevice s = {});
array ceil(const array& a, StreamOrDevice s = {});
array trunc(const array& a, StreamOrDevice s = {});
array isnan(const array& a, StreamOrDevice s = {});
array isinf(const array& a, StreamOrDevice s = {});
array isfinite(const array& a, StreamOrDevice s = {});
array isposinf(const array& a, StreamOrDevice s = {});
array isneginf(const array& a, StreamOrDevice s = {});
array logical_not(const array& a, StreamOrDevice s = {});
array bitwise_invert(const array& a, StreamOrDevice s = {});
array round(const array& a, int decimals = 0, StreamOrDevice s = {});

array add(const Operand& a, const Operand& b, StreamOrDevice s = {});
array subtract(const Operand& a, const Operand& b, StreamOrDevice s = {});
array multiply(const Operand& a, const Operand& b, StreamOrDevice s = {});
array divide(const Operand& a, const Operand& b, StreamOrDevice s = {});
array floor_divide(const Operand& a, const Operand& b, StreamOrDevice s = {});
array remainder(const Operand& a, const Operand& b, StreamOrDevice s = {});
array power(const Operand& a, const Operand& b, StreamOrDevice s = {});
array maximum(const Operand& a, const Operand& b, StreamOrDevice s = {});
array minimum(const Operand& a, const Operand& b, StreamOrDevice s = {});
array arctan2(const Operand& a, const Operand& b, StreamOrDevice s = {});
array logaddexp(const Operand& a, const Operand& b, StreamOrDevice s = {});
array equal(const Operand& a, const Operand& b, StreamOrDevice s = {});
array not_equal(const Operand& a, const Operand& b, StreamOrDevice s = {});
array less(const Operand& a, const Operand& b, StreamOrDevice s = {});
array less_equal(const Operand& a, const Operand& b, StreamOrDevice s = {});
array greater(const Operand& a, const Operand& b, StreamOrDevice s = {});
array greater_equal(const Operand& a, const Operand& b, StreamOrDevice s = {});
array logical_and(const Operand& a, const Operand& b, StreamOrDevice s = {});
array logical_or(const Operand& a, const Operand& b, StreamOrDevice s = {});
array logical_xor(const Operand& a, const Operand& b, StreamOrDevice s = {});
array bitwise_and(const Operand& a, const Operand& b, StreamOrDevice s = {});
array bitwise_or(const Operand& a, const Operand& b, StreamOrDevice s = {});
array bitwise_xor(const Operand& a, const Operand& b, StreamOrDevice s = {});
array left_shift(const Operand& a, const Operand& b, StreamOrDevice s = {});
array right_shift(const Operand& a, const Operand& b, StreamOrDevice s = {});

array where(const array& condition, const Operand& x, const Operand& y, StreamOrDevice s = {});
array clip(const array& a, const std::optional<Operand>& low, const std::optional<Operand>& high,
           StreamOrDevice s = {});
array isclose(const array& a, const array& b, double rtol = 1e-5, double atol = 1e-8,
              bool equal_nan = false, StreamOrDevice s = {});
array allclose(const array& a, const array& b, double rtol = 1e-5, double atol = 1e-8,
               bool equal_nan = false, StreamOrDevice s = {});
array array_equal(const Operand& a, const Operand& b, bool equal_nan = false,
                  StreamOrDevice s = {});

array matmul(const array& a, const array& b, StreamOrDevice s = {});

// alpha * matmul(a, b) + beta * c.
array addmm(const array& c, const array& a, const array& b, float alpha = 1, float beta = 1,
            StreamOrDevice s = {});

inline array operator-(const array& a) { return negative(a); }
inline array operator!(const array& a) { return logical_not(a); }
inline array operator~(const array& a) { return bitwise_invert(a); }
inline array operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline array operator-(const Operand& a, const Operand& b) { return subtract(a, b); }
inline array operator*(const Operand& a, const Operand& b) { return multiply(a, b); }
inline array operator/(const Operand& a, const Operand& b) { return divide(a, b); }
inline array operator%(const Operand& a, const Operand& b) { return remainder(a, b); }
inline array operator==(const Operand& a, const Operand& b) { return equal(a, b); }
inline array operator!=(const Operand& a, const Operand& b) { return not_equal(a, b); }
inline array operator<(const Operand& a, const Operand& b) { return less(a, b); }
inline array operator<=(const Operand& a, const Operand& b) { return less_equal(a, b); }
inline array operator>(const Operand& a, const Operand& b) { return greater(a, b); }
inline array operator>=(const Operand& a, const Operand& b) { return greater_equal(a, b); }
inline array operator&&(const Operand& a, const Operand& b) { return logical_and(a, b); }
inline array operator||(const Operand& a, const Operand& b) { return logical_or(a, b); }
inline array operator&(const Operand& a, const Operand& b) { return bitwise_and(a, b); }
inline array operator|(const Operand& a, const Operand& b) { return bitwise_or(a, b); }
inline array operator^(const Operand& a, const Operand& b) { return bitwise_xor(a, b); }
inline array operator<<(const Operand& a, const Operand& b) { return left_shift(a, b); }
inline array operator>>(const Operand& a, const Operand& b) { return right_shift(a, b); }

#pragma GCC visibility pop

}  // namespace metalloid::core
