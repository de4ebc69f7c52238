// Element types, and numbers that have none yet.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace metalloid::core {

#pragma GCC visibility push(default)

// No narrower than an int, like every enum class here: GCC leaves the upper bits of such an
// argument undefined, and Clang relies on them.
enum class Dtype {
  bool_,
  uint8,
  uint16,
  uint32,
  uint64,
  int8,
  int16,
  int32,
  int64,
  float16,
  bfloat16,
  float32
};

using enum Dtype;

size_t size_of(Dtype dtype);
const char* name_of(Dtype dtype);     // "float16"
const char* metal_name(Dtype dtype);  // "half"

inline bool is_floating(Dtype dtype) { return dtype >= float16; }
inline bool is_unsigned(Dtype dtype) { return dtype >= uint8 && dtype <= uint64; }

Dtype promote_types(Dtype a, Dtype b);

// A double becomes a float32, since Metal has nothing wider.
template <class T>
constexpr Dtype dtype_of() {
  if (std::is_same_v<T, bool>) return bool_;
  if (std::is_floating_point_v<T>) return float32;
  const int width = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
  return static_cast<Dtype>(static_cast<int>(std::is_signed_v<T> ? int8 : uint8) + width);
}

// Any C++ number, held exactly.
class Scalar {
 public:
  template <class T>
    requires std::is_arithmetic_v<T>
  Scalar(T value) : dtype_(dtype_of<T>()) {
    if constexpr (std::is_floating_point_v<T>) {
      real_ = static_cast<double>(value);
    } else {
      whole_ = static_cast<int64_t>(value);  // NOLINT(bugprone-signed-char-misuse)
    }
  }

  // What it has when it stands alone.
  Dtype dtype() const { return dtype_; }

  template <class T>
  T as() const {
    if (dtype_ == float32) return static_cast<T>(real_);
    return dtype_ == uint64 ? static_cast<T>(static_cast<uint64_t>(whole_))
                            : static_cast<T>(whole_);
  }

 private:
  Dtype dtype_;
  int64_t whole_ = 0;
  double real_ = 0;
};

#pragma GCC visibility pop

}  // namespace metalloid::core
