// Vectors, as ordinary class templates. Clang's own vector types cast and compare differently.
// `__generic` after a member's parameters lets it serve objects in every address space.
#pragma once

#include <__metal/vector_members.h>

// Returns a V of N lanes (N must be in scope), each made by F(selector, extra arguments).
#define __METAL_LANES(V, F, ...)                                                            \
  if constexpr (N == 2) {                                                                   \
    return V(F(.x, __VA_ARGS__), F(.y, __VA_ARGS__));                                       \
  } else if constexpr (N == 3) {                                                            \
    return V(F(.x, __VA_ARGS__), F(.y, __VA_ARGS__), F(.z, __VA_ARGS__));                   \
  } else if constexpr (N == 4) {                                                            \
    return V(F(.x, __VA_ARGS__), F(.y, __VA_ARGS__), F(.z, __VA_ARGS__), F(.w, __VA_ARGS__)); \
  } else {                                                                                  \
    V result{};                                                                             \
    for (int i = 0; i < N; ++i) result[i] = F([i], __VA_ARGS__);                            \
    return result;                                                                          \
  }

// Choices of F, for operands named a and b.
#define __METAL_INFIX(lane, op) a lane op b lane
#define __METAL_PREFIX(lane, op) op(a lane)

namespace metal {

#define __METAL_BINARY(Result, op) \
  friend __METAL_CONSTEXPR Result operator op(__V a, __V b) { __METAL_LANES(Result, __METAL_INFIX, op) }
#define __METAL_UNARY(Result, op) \
  friend __METAL_CONSTEXPR Result operator op(__V a) { __METAL_LANES(Result, __METAL_PREFIX, op) }

// The forms with a scalar also take a class that converts to one.
#define __METAL_ARITHMETIC(op)                                                 \
  __METAL_BINARY(__V, op)                                                      \
  friend __METAL_CONSTEXPR __V operator op(__V a, T b) { return a op __V(b); } \
  friend __METAL_CONSTEXPR __V operator op(T a, __V b) { return __V(a) op b; }

// Lanes are not promoted to int, so the count is masked to the lane's own width.
#define __METAL_SHIFT_LANE(lane, op) a lane op(b lane & (8 * sizeof(T) - 1))
#define __METAL_SHIFT(op) \
  friend __METAL_CONSTEXPR __V operator op(__V a, __V b) { __METAL_LANES(__V, __METAL_SHIFT_LANE, op) }

// Operators are friends and not templates, so that scalars and packed vectors convert implicitly.
template <class T, int N>
struct __vec_operators : __metal_vector_members {
  static_assert(__is_arithmetic(T), "the lanes of a vector must be scalars");
  using __elem = T;
  using __V = vec<T, N>;
  using __B = vec<bool, N>;
  enum { __size = N };

  __METAL_ARITHMETIC(+)
  __METAL_ARITHMETIC(-)
  __METAL_ARITHMETIC(*)
  __METAL_ARITHMETIC(/)
  __METAL_BINARY(__V, %)
  __METAL_BINARY(__V, &)
  __METAL_BINARY(__V, |)
  __METAL_BINARY(__V, ^)
  __METAL_SHIFT(<<)
  __METAL_SHIFT(>>)
  __METAL_BINARY(__B, ==)
  __METAL_BINARY(__B, !=)
  __METAL_BINARY(__B, <)
  __METAL_BINARY(__B, >)
  __METAL_BINARY(__B, <=)
  __METAL_BINARY(__B, >=)
  __METAL_BINARY(__B, &&)
  __METAL_BINARY(__B, ||)
  __METAL_UNARY(__V, -)
  __METAL_UNARY(__V, +)
  __METAL_UNARY(__B, !)

  // A bool lane has one bit. Promoted to int, its complement would always be true.
  friend __METAL_CONSTEXPR __V operator~(__V a) {
    if constexpr (__is_same(T, bool)) {
      return !a;
    } else {
      __METAL_LANES(__V, __METAL_PREFIX, ~)
    }
  }
};

#undef __METAL_BINARY
#undef __METAL_UNARY
#undef __METAL_ARITHMETIC
#undef __METAL_SHIFT_LANE
#undef __METAL_SHIFT
#undef __METAL_INFIX
#undef __METAL_PREFIX
#undef __METAL_LANES

template <class T, class U, int N, enable_if_t<!__is_same(T, U), int> = 0>
__METAL_CONSTEXPR vec<T, N> operator<<(vec<T, N> a, vec<U, N> b) {
  return a << vec<T, N>(b);
}
template <class T, class U, int N, enable_if_t<!__is_same(T, U), int> = 0>
__METAL_CONSTEXPR vec<T, N> operator>>(vec<T, N> a, vec<U, N> b) {
  return a >> vec<T, N>(b);
}

template <class T, class U>
__METAL_CONSTEXPR T __convert_lane(U lane) {
  return T(__metal_widen(lane));
}

// Braces fill missing lanes with zero, where parentheses around one value splat it.
template <class T>
__METAL_CONSTEXPR T __listed_lane(initializer_list<T> list, size_t i) {
  return i < list.size() ? list.begin()[i] : T(0);
}

template <class T, class U>
using __if_other_small_float =
    enable_if_t<(__is_same(T, half) && __is_same(U, bfloat)) ||
                    (__is_same(T, bfloat) && __is_same(U, half)),
                int>;

// The volatile forms are templates so that the plain copies stay implicit and trivial.
#define __METAL_VECTOR_COPIES(N)                                    \
  __vec() = default;                                                \
  template <class U, __if_other_small_float<T, U> = 0>              \
  __METAL_CONSTEXPR explicit __vec(U s) __generic : __vec(T(float(s))) {} \
  template <int = 0>                                                \
  METAL_FUNC __vec(const volatile __generic __vec& v) __generic {   \
    for (int i = 0; i < N; ++i) (*this)[i] = v[i];                  \
  }                                                                 \
  template <int = 0>                                                \
  METAL_FUNC void operator=(__vec v) volatile __generic { \
    for (int i = 0; i < N; ++i) (*this)[i] = v[i];                  \
  }

template <class T, bool Packed>
struct alignas(sizeof(T) * (Packed ? 1 : 2)) __vec<T, 2, Packed> : __vec_operators<T, 2> {
  T x, y;

  __METAL_VECTOR_COPIES(2)
  __METAL_CONSTEXPR __vec(T s) __generic : x(s), y(s) {}
  __METAL_CONSTEXPR __vec(T x, T y) __generic : x(x), y(y) {}
  __METAL_CONSTEXPR __vec(const __generic __vec<T, 2, !Packed>& v) __generic : x(v.x), y(v.y) {}
  __METAL_CONSTEXPR __vec(initializer_list<T> list) __generic
      : x(__listed_lane(list, 0)), y(__listed_lane(list, 1)) {}
  template <class U, bool P>
  __METAL_CONSTEXPR explicit __vec(__vec<U, 2, P> v) __generic
      : x(__convert_lane<T>(v.x)), y(__convert_lane<T>(v.y)) {}
};

template <class T, bool Packed>
struct alignas(sizeof(T) * (Packed ? 1 : 4)) __vec<T, 3, Packed> : __vec_operators<T, 3> {
  T x, y, z;

  __METAL_VECTOR_COPIES(3)
  __METAL_CONSTEXPR __vec(T s) __generic : x(s), y(s), z(s) {}
  __METAL_CONSTEXPR __vec(T x, T y, T z) __generic : x(x), y(y), z(z) {}
  __METAL_CONSTEXPR __vec(const __generic __vec<T, 3, !Packed>& v) __generic
      : x(v.x), y(v.y), z(v.z) {}
  __METAL_CONSTEXPR __vec(initializer_list<T> list) __generic
      : x(__listed_lane(list, 0)), y(__listed_lane(list, 1)), z(__listed_lane(list, 2)) {}
  template <class U, bool P>
  __METAL_CONSTEXPR explicit __vec(__vec<U, 3, P> v) __generic
      : x(__convert_lane<T>(v.x)), y(__convert_lane<T>(v.y)), z(__convert_lane<T>(v.z)) {}

  template <class U, bool P>
  __METAL_CONSTEXPR __vec(__vec<U, 2, P> v, T z) __generic : x(v.x), y(v.y), z(z) {}
  template <class U, bool P>
  __METAL_CONSTEXPR __vec(T x, __vec<U, 2, P> v) __generic : x(x), y(v.x), z(v.y) {}
};

template <class T, bool Packed>
struct alignas(sizeof(T) * (Packed ? 1 : 4)) __vec<T, 4, Packed> : __vec_operators<T, 4> {
  T x, y, z, w;

  __METAL_VECTOR_COPIES(4)
  __METAL_CONSTEXPR __vec(T s) __generic : x(s), y(s), z(s), w(s) {}
  __METAL_CONSTEXPR __vec(T x, T y, T z, T w) __generic : x(x), y(y), z(z), w(w) {}
  __METAL_CONSTEXPR __vec(const __generic __vec<T, 4, !Packed>& v) __generic
      : x(v.x), y(v.y), z(v.z), w(v.w) {}
  __METAL_CONSTEXPR __vec(initializer_list<T> list) __generic
      : x(__listed_lane(list, 0)),
        y(__listed_lane(list, 1)),
        z(__listed_lane(list, 2)),
        w(__listed_lane(list, 3)) {}
  template <class U, bool P>
  __METAL_CONSTEXPR explicit __vec(__vec<U, 4, P> v) __generic
      : x(__convert_lane<T>(v.x)),
        y(__convert_lane<T>(v.y)),
        z(__convert_lane<T>(v.z)),
        w(__convert_lane<T>(v.w)) {}

  template <class U, bool P>
  __METAL_CONSTEXPR __vec(__vec<U, 2, P> v, T z, T w) __generic : x(v.x), y(v.y), z(z), w(w) {}
  template <class U, bool P>
  __METAL_CONSTEXPR __vec(T x, __vec<U, 2, P> v, T w) __generic : x(x), y(v.x), z(v.y), w(w) {}
  template <class U, bool P>
  __METAL_CONSTEXPR __vec(T x, T y, __vec<U, 2, P> v) __generic : x(x), y(y), z(v.x), w(v.y) {}
  template <class U, bool P>
  __METAL_CONSTEXPR __vec(__vec<U, 3, P> v, T w) __generic : x(v.x), y(v.y), z(v.z), w(w) {}
  template <class U, bool P>
  __METAL_CONSTEXPR __vec(T x, __vec<U, 3, P> v) __generic : x(x), y(v.x), z(v.y), w(v.z) {}
  // The specification forbids this form, but SPIRV-Cross writes it.
  template <class U, bool P>
  __attribute__((deprecated("three values are given for four lanes, so the last lane is zero")))
  __METAL_CONSTEXPR __vec(T x, __vec<U, 2, P> v) __generic : x(x), y(v.x), z(v.y), w(0) {}
  template <class U, bool P, class W, bool Q>
  __METAL_CONSTEXPR __vec(__vec<U, 2, P> low, __vec<W, 2, Q> high) __generic
      : x(low.x), y(low.y), z(high.x), w(high.y) {}
};

// Other widths have no names, but real code uses vec<T, 1> and vec<T, 8>.
template <class T, int N, bool Packed>
struct alignas(sizeof(T) * (Packed ? 1 : N)) __vec : __vec_operators<T, N> {
  T __lanes[N];

  __METAL_VECTOR_COPIES(N)
  __METAL_CONSTEXPR __vec(T s) __generic : __lanes{} {
    for (int i = 0; i < N; ++i) __lanes[i] = s;
  }
  template <class... Lanes, enable_if_t<sizeof...(Lanes) == N && (N > 1), int> = 0>
  __METAL_CONSTEXPR __vec(Lanes... lanes) __generic : __lanes{T(lanes)...} {}
  __METAL_CONSTEXPR __vec(initializer_list<T> list) __generic : __lanes{} {
    for (int i = 0; i < N; ++i) __lanes[i] = __listed_lane(list, i);
  }
  template <class U, bool P>
  __METAL_CONSTEXPR explicit __vec(__vec<U, N, P> v) __generic : __lanes{} {
    for (int i = 0; i < N; ++i) __lanes[i] = __convert_lane<T>(v[i]);
  }
};

#undef __METAL_VECTOR_COPIES

template <class T, int N, bool Packed>
struct __vector_traits<__vec<T, N, Packed>> {
  using lane = T;
  enum { lanes = N };
};

template <class T>
struct vec_elements : integral_constant<int, __vector_traits_of<T>::lanes> {};

template <class T>
struct is_vector : bool_constant<(vec_elements<T>::value > 0)> {};
template <class T>
constexpr constant bool is_vector_v = is_vector<T>::value;

template <class T, int N, bool Packed>
struct make_signed<__vec<T, N, Packed>> : __identity<__vec<make_signed_t<T>, N, Packed>> {};
template <class T, int N, bool Packed>
struct make_unsigned<__vec<T, N, Packed>> : __identity<__vec<make_unsigned_t<T>, N, Packed>> {};

}  // namespace metal

// Where one arm of `c ? a : b` is packed, both are unpacked.
template <class T, int N>
__METAL_CONSTEXPR const metal::vec<T, N> __metal_value(metal::packed_vec<T, N> x) {
  return x;
}

// The assertion checks the layout, and puts both instantiations into the precompiled header.
#define __METAL_VECTOR_NAME(T, N)                                                              \
  typedef metal::vec<T, N> T##N;                                                               \
  typedef metal::packed_vec<T, N> packed_##T##N;                                               \
  namespace metal {                                                                            \
  using ::T##N, ::packed_##T##N;                                                               \
  }                                                                                            \
  static_assert(sizeof(T##N) == sizeof(T) * (N == 3 ? 4 : N) && alignof(T##N) == sizeof(T##N) && \
                sizeof(packed_##T##N) == sizeof(T) * N);
#define __METAL_VECTOR_NAMES(T) \
  __METAL_VECTOR_NAME(T, 2) __METAL_VECTOR_NAME(T, 3) __METAL_VECTOR_NAME(T, 4)

__METAL_VECTOR_NAMES(bool)
__METAL_VECTOR_NAMES(char)
__METAL_VECTOR_NAMES(uchar)
__METAL_VECTOR_NAMES(short)
__METAL_VECTOR_NAMES(ushort)
__METAL_VECTOR_NAMES(int)
__METAL_VECTOR_NAMES(uint)
__METAL_VECTOR_NAMES(long)
__METAL_VECTOR_NAMES(ulong)
__METAL_VECTOR_NAMES(half)
__METAL_VECTOR_NAMES(bfloat)
__METAL_VECTOR_NAMES(float)

#undef __METAL_VECTOR_NAME
#undef __METAL_VECTOR_NAMES
