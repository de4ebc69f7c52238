// Geometric functions of half and float vectors.
#pragma once

#include <__metal/common.h>

namespace metal {

// The vector type in which the arguments meet.
template <class... A>
using __real_vector_t = enable_if_t<(__shape<__common_t<sizeof...(A), A...>>::lanes > 1) &&
                                        !__is_integral(__element_t<__common_t<sizeof...(A), A...>>),
                                    __common_t<sizeof...(A), A...>>;

// Half products are summed in float, so the squares in `length` cannot overflow.
template <class T>
METAL_FUNC float __float_dot(T x, T y) {
  constexpr int lanes = __shape<T>::lanes;
  float sum = float(x[0]) * float(y[0]);
  sum += float(x[1]) * float(y[1]);
  if constexpr (lanes > 2) sum += float(x[2]) * float(y[2]);
  if constexpr (lanes > 3) sum += float(x[3]) * float(y[3]);
  if constexpr (lanes > 4) {
    for (int i = 4; i < lanes; ++i) sum += float(x[i]) * float(y[i]);
  }
  return sum;
}

template <class A, class B, class T = __real_vector_t<A, B>>
METAL_FUNC __element_t<T> dot(A x, B y) {
  return __element_t<T>(__float_dot<T>(x, y));
}

template <class A, class T = __real_vector_t<A>>
METAL_FUNC __element_t<T> length_squared(A x) {
  return metal::dot(x, x);
}

template <class A, class B, class T = __real_vector_t<A, B>>
METAL_FUNC __element_t<T> distance_squared(A x, B y) {
  return metal::length_squared(T(x) - T(y));
}

#define __METAL_LENGTHS(variant)                                              \
  template <class A, class T = __real_vector_t<A>>                            \
  METAL_FUNC __element_t<T> length(A x) {                                     \
    return __element_t<T>(variant::sqrt(__float_dot<T>(x, x)));               \
  }                                                                           \
  template <class A, class B, class T = __real_vector_t<A, B>>                \
  METAL_FUNC __element_t<T> distance(A x, B y) {                              \
    return variant::length(T(x) - T(y));                                      \
  }                                                                           \
  template <class A, class T = __real_vector_t<A>>                            \
  METAL_FUNC T normalize(A x) {                                               \
    return T(__rebind_t<T, float>(x) * variant::rsqrt(__float_dot<T>(x, x))); \
  }

__METAL_LENGTHS(metal)
namespace fast {
__METAL_LENGTHS(fast)
}
namespace precise {
__METAL_LENGTHS(precise)
}

template <class A, class B, class T = __real_vector_t<A, B>>
METAL_FUNC enable_if_t<__shape<T>::lanes == 3, T> cross(A first, B second) {
  T a = first;
  T b = second;
  return T(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

template <class A, class B, class C, class T = __real_vector_t<A, B, C>>
METAL_FUNC T faceforward(A normal, B incident, C reference) {
  return T(normal) * __element_t<T>(__float_dot<T>(reference, incident) < 0.0f ? 1.0f : -1.0f);
}

// The specification has the normal normalised first.
template <class A, class B, class T = __real_vector_t<A, B>>
METAL_FUNC T reflect(A incident, B normal) {
  float along = __float_dot<T>(normal, incident) / __float_dot<T>(normal, normal);
  return T(incident) - __element_t<T>(2.0f * along) * T(normal);
}

template <class A, class B, class T = __real_vector_t<A, B>>
METAL_FUNC T refract(A incident, B normal, __element_t<T> eta) {
  float ratio = eta;
  float cosine = __float_dot<T>(normal, incident);
  float k = 1.0f - ratio * ratio * (1.0f - cosine * cosine);
  float root = metal::sqrt(__math::at_least(k, 0.0f));  // the checker warns of even an unused NaN
  T bent = eta * T(incident) - __element_t<T>(ratio * cosine + root) * T(normal);
  return k < 0.0f ? T(0) : bent;
}

}  // namespace metal
