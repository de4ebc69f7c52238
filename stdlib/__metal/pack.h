// Packing vectors into normalised integers, and back. The first lane takes the lowest bits.
// All are templates, so that a source that uses none of them does not pay for their bodies.
#pragma once

#include <__metal/common.h>

namespace metal {

namespace __pack {

// Each kind of field converts between a float and `bits` bits.
struct Unorm {
  static METAL_FUNC uint encode(float x, uint bits) {
    return uint(__math::rint(__math::saturate(x) * float((1u << bits) - 1)));
  }
  static METAL_FUNC float decode(uint field, uint bits) {
    return __math::divide(float(field), float((1u << bits) - 1));
  }
};

struct Snorm {
  static METAL_FUNC uint encode(float x, uint bits) {
    float scaled = __math::limit(x, -1.0f, 1.0f) * float((1u << (bits - 1)) - 1);
    return uint(int(__math::rint(scaled)));  // a NaN converts to 0
  }
  static METAL_FUNC float decode(uint field, uint bits) {
    int value = int(field << (32 - bits)) >> (32 - bits);
    return __math::at_least(__math::divide(float(value), float((1u << (bits - 1)) - 1)), -1.0f);
  }
};

struct Srgb {
  static METAL_FUNC uint encode(float x, uint bits) {
    float curved = 1.055f * __math::powr(__math::saturate(x), 1.0f / 2.4f) - 0.055f;
    return Unorm::encode(x < 0.0031308f ? 12.92f * x : curved, bits);
  }
  static METAL_FUNC float decode(uint field, uint bits) {
    float x = Unorm::decode(field, bits);
    float curved = __math::powr(__math::divide(x + 0.055f, 1.055f), 2.4f);
    return x <= 0.04045f ? x / 12.92f : curved;
  }
};

// Fields of X, Y, Z and W bits. The last is alpha, which is never on the sRGB curve.
template <class Field, uint X, uint Y, uint Z = 0, uint W = 0>
struct Format {
  using Alpha = conditional_t<__is_same(Field, Srgb), Unorm, Field>;
  using Word = conditional_t<X + Y + Z + W == 16, ushort, uint>;
  enum { lanes = 2 + (Z > 0) + (W > 0) };

  static METAL_FUNC uint low(uint word, uint bits) { return word & ((1u << bits) - 1); }

  static METAL_FUNC Word pack(vec<float, lanes> v) {
    uint word = low(Field::encode(v.x, X), X) | low(Field::encode(v.y, Y), Y) << X;
    if constexpr (Z > 0) word |= low(Field::encode(v.z, Z), Z) << (X + Y);
    if constexpr (W > 0) word |= Alpha::encode(v.w, W) << (X + Y + Z);
    return Word(word);
  }

  static METAL_FUNC vec<float, lanes> unpack(uint word) {
    vec<float, lanes> v(Field::decode(low(word, X), X));
    v.y = Field::decode(low(word >> X, Y), Y);
    if constexpr (Z > 0) v.z = Field::decode(low(word >> (X + Y), Z), Z);
    if constexpr (W > 0) v.w = Alpha::decode(word >> (X + Y + Z), W);
    return v;
  }
};

}  // namespace __pack

#define __METAL_PACK_AS(T, packed_name, unpacked_name, Word, lanes, ...) \
  template <class Format = __pack::Format<__VA_ARGS__>>                  \
  METAL_FUNC Word pack_##T##_to_##packed_name(vec<T, lanes> v) {         \
    return Format::pack(vec<float, lanes>(v));                           \
  }                                                                      \
  template <class Format = __pack::Format<__VA_ARGS__>>                  \
  METAL_FUNC vec<T, lanes> unpack_##unpacked_name##_to_##T(Word word) {  \
    return vec<T, lanes>(Format::unpack(word));                          \
  }

#define __METAL_PACK(...)             \
  __METAL_PACK_AS(float, __VA_ARGS__) \
  __METAL_PACK_AS(half, __VA_ARGS__)

__METAL_PACK(unorm4x8, unorm4x8, uint, 4, __pack::Unorm, 8, 8, 8, 8)
__METAL_PACK(snorm4x8, snorm4x8, uint, 4, __pack::Snorm, 8, 8, 8, 8)
__METAL_PACK(srgb_unorm4x8, unorm4x8_srgb, uint, 4, __pack::Srgb, 8, 8, 8, 8)
__METAL_PACK(unorm2x16, unorm2x16, uint, 2, __pack::Unorm, 16, 16)
__METAL_PACK(snorm2x16, snorm2x16, uint, 2, __pack::Snorm, 16, 16)
__METAL_PACK(unorm10a2, unorm10a2, uint, 4, __pack::Unorm, 10, 10, 10, 2)
__METAL_PACK(snorm10a2, snorm10a2, uint, 4, __pack::Snorm, 10, 10, 10, 2)
__METAL_PACK(unorm565, unorm565, ushort, 3, __pack::Unorm, 5, 6, 5)

}  // namespace metal
