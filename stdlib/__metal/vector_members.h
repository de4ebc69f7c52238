// The members that every vector type has: swizzles, subscripts and compound assignment.
//
// They live in one empty base class that is not a template, so a new vector type does not pay for
// several hundred declarations. Each takes its object as an explicit parameter, which carries the
// vector's type and address space; the front end allows that C++23 syntax for this class alone.
#pragma once

#include <__metal/traits.h>

namespace metal {
template <class T, int N, bool Packed>
struct __vec;
template <class T, int N>
using vec = __vec<T, N, false>;
template <class T, int N>
using packed_vec = __vec<T, N, true>;
}  // namespace metal

enum { __metal_lane_x = 1, __metal_lane_y = 2, __metal_lane_z = 4, __metal_lane_w = 8 };

// A swizzle is a property: reading `v.zx` calls __get_zx, and assigning to it calls __put_zx.
#define __METAL_SWIZZLE(N, name, alias, lanes, reads, writes)                            \
  template <class V>                                                                     \
  __METAL_CONSTEXPR metal::vec<typename V::__elem, N> __get_##name(this const V& v) {    \
    return metal::vec<typename V::__elem, N> reads;                                      \
  }                                                                                      \
  template <class V>                                                                     \
  __METAL_CONSTEXPR auto __put_##name(this V& v, metal::vec<typename V::__elem, N> s) {  \
    static_assert(__builtin_popcount(lanes) == N, "cannot assign to a repeated lane");   \
    writes;                                                                              \
    return s;                                                                            \
  }                                                                                      \
  __declspec(property(get = __get_##name, put = __put_##name)) int name, alias;

// Lower-case parameters are lanes from xyzw, and upper-case ones the same lanes from rgba.
#define __METAL_SWIZZLES_4(i, I, j, J, k, K, l, L)                                           \
  __METAL_SWIZZLE(4, i##j##k##l, I##J##K##L,                                                 \
                  __metal_lane_##i | __metal_lane_##j | __metal_lane_##k | __metal_lane_##l, \
                  (v.i, v.j, v.k, v.l), (v.i = s.x, v.j = s.y, v.k = s.z, v.l = s.w))
#define __METAL_SWIZZLES_3(i, I, j, J, k, K)                                                   \
  __METAL_SWIZZLE(3, i##j##k, I##J##K, __metal_lane_##i | __metal_lane_##j | __metal_lane_##k, \
                  (v.i, v.j, v.k), (v.i = s.x, v.j = s.y, v.k = s.z))                          \
  __METAL_SWIZZLES_4(i, I, j, J, k, K, x, r)                                                   \
  __METAL_SWIZZLES_4(i, I, j, J, k, K, y, g)                                                   \
  __METAL_SWIZZLES_4(i, I, j, J, k, K, z, b)                                                   \
  __METAL_SWIZZLES_4(i, I, j, J, k, K, w, a)
#define __METAL_SWIZZLES_2(i, I, j, J)                                            \
  __METAL_SWIZZLE(2, i##j, I##J, __metal_lane_##i | __metal_lane_##j, (v.i, v.j), \
                  (v.i = s.x, v.j = s.y))                                         \
  __METAL_SWIZZLES_3(i, I, j, J, x, r)                                            \
  __METAL_SWIZZLES_3(i, I, j, J, y, g)                                            \
  __METAL_SWIZZLES_3(i, I, j, J, z, b)                                            \
  __METAL_SWIZZLES_3(i, I, j, J, w, a)
#define __METAL_SWIZZLES_1(i, I)                                                    \
  template <class V>                                                                \
  __METAL_CONSTEXPR typename V::__elem __get_##i(this const V& v) {                 \
    return v.i;                                                                     \
  }                                                                                 \
  template <class V>                                                                \
  __METAL_CONSTEXPR typename V::__elem __put_##i(this V& v, typename V::__elem s) { \
    return v.i = s;                                                                 \
  }                                                                                 \
  __declspec(property(get = __get_##i, put = __put_##i)) int I;                     \
  __METAL_SWIZZLES_2(i, I, x, r)                                                    \
  __METAL_SWIZZLES_2(i, I, y, g)                                                    \
  __METAL_SWIZZLES_2(i, I, z, b)                                                    \
  __METAL_SWIZZLES_2(i, I, w, a)

#define __METAL_COMPOUND_ASSIGNMENT(op)                   \
  template <class V, class U>                             \
  __METAL_CONSTEXPR V& operator op##=(this V & v, U other) { \
    v = v op other;                                       \
    return v;                                             \
  }

#define __METAL_STEP(op, sign)                           \
  template <class V>                                     \
  __METAL_CONSTEXPR V& operator op(this V & v) {         \
    v = v sign typename V::__elem(1);                    \
    return v;                                            \
  }                                                      \
  template <class V>                                     \
  __METAL_CONSTEXPR auto operator op(this V & v, int) {  \
    auto before = v;                                     \
    op v;                                                \
    return before;                                       \
  }

struct __metal_vector_members {
  __METAL_SWIZZLES_1(x, r)
  __METAL_SWIZZLES_1(y, g)
  __METAL_SWIZZLES_1(z, b)
  __METAL_SWIZZLES_1(w, a)

  template <class V>
  __METAL_CONSTEXPR auto& operator[](this V& v, int i) {
    if constexpr (V::__size < 2 || V::__size > 4) {
      return v.__lanes[i];
    } else {
      // A constant expression may not step from one member to the next.
      if (__builtin_is_constant_evaluated()) {
        if (i == 0) return v.x;
        if (i == 1) return v.y;
        if constexpr (V::__size > 2) {
          if (i == 2) return v.z;
        }
        if constexpr (V::__size > 3) {
          if (i == 3) return v.w;
        }
      }
      // As an array, the lanes have a length that the checker sees.
      using Lanes = metal::remove_reference_t<decltype((v.x))>[V::__size];
      return (*(Lanes*)&v.x)[i];
    }
  }

  // A temporary gives a copy, so that a store to it is an error and not a lost store.
  template <class V>
  __METAL_CONSTEXPR typename V::__elem operator[](this const V&& v, int i) {
    return v[i];
  }

  __METAL_COMPOUND_ASSIGNMENT(+)
  __METAL_COMPOUND_ASSIGNMENT(-)
  __METAL_COMPOUND_ASSIGNMENT(*)
  __METAL_COMPOUND_ASSIGNMENT(/)
  __METAL_COMPOUND_ASSIGNMENT(%)
  __METAL_COMPOUND_ASSIGNMENT(&)
  __METAL_COMPOUND_ASSIGNMENT(|)
  __METAL_COMPOUND_ASSIGNMENT(^)
  __METAL_COMPOUND_ASSIGNMENT(<<)
  __METAL_COMPOUND_ASSIGNMENT(>>)
  __METAL_STEP(++, +)
  __METAL_STEP(--, -)
};

#undef __METAL_SWIZZLE
#undef __METAL_SWIZZLES_1
#undef __METAL_SWIZZLES_2
#undef __METAL_SWIZZLES_3
#undef __METAL_SWIZZLES_4
#undef __METAL_COMPOUND_ASSIGNMENT
#undef __METAL_STEP
