// Classification, `all`, `any` and `select`.
#pragma once

#include <__metal/math.h>

namespace metal {

namespace __classify {

METAL_FUNC bool isfinite(float x) { return __math::fabs(x) < __math::infinity; }
METAL_FUNC bool isinf(float x) { return __math::fabs(x) == __math::infinity; }
METAL_FUNC bool isnan(float x) { return x != x; }
METAL_FUNC bool isnormal(float x) { return __builtin_isnormal(x); }
METAL_FUNC bool isnormal(half x) { return __builtin_isnormal(x); }
METAL_FUNC bool isordered(float x, float y) { return !__builtin_isunordered(x, y); }
METAL_FUNC bool isunordered(float x, float y) { return __builtin_isunordered(x, y); }
METAL_FUNC bool signbit(float x) { return __math::sign_of(x) != 0; }

}  // namespace __classify

#define __METAL_CLASSIFY(name, arity)                       \
  METAL_FUNC bool name(__METAL_PARAMETERS_##arity(float)) { \
    return __classify::name(__METAL_ARGUMENTS_##arity);     \
  }                                                         \
  METAL_FUNC bool name(__METAL_PARAMETERS_##arity(half)) {  \
    return __classify::name(__METAL_ARGUMENTS_##arity);     \
  }                                                         \
  __METAL_LANEWISE(name, arity, __as_real, bool, name)

__METAL_CLASSIFY(isfinite, 1)
__METAL_CLASSIFY(isinf, 1)
__METAL_CLASSIFY(isnan, 1)
__METAL_CLASSIFY(isnormal, 1)
__METAL_CLASSIFY(isordered, 2)
__METAL_CLASSIFY(isunordered, 2)
__METAL_CLASSIFY(signbit, 1)

METAL_FUNC constexpr bool any(bool x) { return x; }
METAL_FUNC constexpr bool all(bool x) { return x; }

template <int N>
METAL_FUNC constexpr bool any(vec<bool, N> x) {
  bool found = x[0];
  if constexpr (N > 1) found |= x[1];
  if constexpr (N > 2) found |= x[2];
  if constexpr (N > 3) found |= x[3];
  if constexpr (N > 4) {
    for (int i = 4; i < N; ++i) found |= x[i];
  }
  return found;
}

template <int N>
METAL_FUNC constexpr bool all(vec<bool, N> x) {
  return !any(!x);
}

template <class T>
METAL_FUNC constexpr T __choose(T a, T b, bool take_b) {
  return take_b ? b : a;
}

template <class A, class B, class T = __common_t<2, A, B>>
METAL_FUNC constexpr T select(A a, B b, __rebind_t<T, bool> c) {
  using E = __element_t<T>;
  __METAL_RETURN_EACH_LANE(T, __choose(__lane<E>(a, i), __lane<E>(b, i), __lane<bool>(c, i)));
}

// Scalars spread over the lanes of the condition.
template <class A, class B, int N, class T = __common_t<2, A, B>,
          enable_if_t<__shape<T>::lanes == 1, int> = 0>
METAL_FUNC constexpr vec<T, N> select(A a, B b, vec<bool, N> c) {
  return metal::select(vec<T, N>(T(a)), vec<T, N>(T(b)), c);
}

}  // namespace metal
