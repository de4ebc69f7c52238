// An array is a cheap handle to an immutable value, which is computed when it is needed.
//
// A mistake in shapes or dtypes throws std::invalid_argument when the operation is called. A
// failure of a kernel or a device throws MLD::Error when the value is computed.
#pragma once

#include <initializer_list>
#include <iosfwd>
#include <string>
#include <utility>
#include <vector>

#include "dtype.hpp"
#include "stream.hpp"

namespace metalloid::core {

struct Node;

#pragma GCC visibility push(default)

using Shape = std::vector<int64_t>;
using Strides = std::vector<int64_t>;  // they count elements

class array {
 public:
  // Holds nothing. It may only be assigned to, or asked whether it is defined.
  array() = default;

  explicit array(Scalar value) : array(value, value.dtype()) {}
  array(Scalar value, Dtype dtype);
  array(const std::vector<Scalar>& values, Shape shape, Dtype dtype);

  template <class T>
    requires std::is_arithmetic_v<T>
  array(std::initializer_list<T> values, Dtype dtype = dtype_of<T>())
      : array(values, {static_cast<int64_t>(values.size())}, dtype) {}

  template <class T>
    requires std::is_arithmetic_v<T>
  array(std::initializer_list<T> values, Shape shape, Dtype dtype = dtype_of<T>())
      : array(std::vector<Scalar>(values.begin(), values.end()), std::move(shape), dtype) {}

  // Copies elements of that dtype, which are in C order.
  static array from_bytes(const void* data, Shape shape, Dtype dtype);

  array(const array& other) noexcept;
  array(array&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
  array& operator=(array other) noexcept {
    std::swap(node_, other.node_);
    return *this;
  }
  ~array() {
    if (node_) release();
  }

  bool is_defined() const { return node_ != nullptr; }
  Dtype dtype() const;
  const Shape& shape() const;
  int64_t shape(int axis) const;  // a negative axis counts from the end
  int ndim() const { return static_cast<int>(shape().size()); }
  int64_t size() const;
  size_t itemsize() const { return size_of(dtype()); }
  size_t nbytes() const { return size() * itemsize(); }

  // These compute the value, and wait for it.
  std::vector<Scalar> values() const;
  void to_bytes(void* data) const;
  Scalar item() const;

  template <class T>
  T item() const {
    return item().as<T>();
  }

  // For the library's own use.
  explicit array(Node& node) noexcept;
  Node* operator->() const { return node_; }
  Node& operator*() const { return *node_; }

 private:
  void release() noexcept;

  Node* node_ = nullptr;
};

using Arrays = std::vector<array>;

// An array, or a number that takes the dtype of the array beside it, as Python's do in MLX.
class Operand {
 public:
  Operand(array value) : array_(std::move(value)) {}
  Operand(Scalar value) : number_(value) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Operand(T value) : number_(value) {}

  array alone() const;
  array beside(Dtype dtype) const;
  array beside(const Operand& other) const;

 private:
  array array_;
  Scalar number_ = 0;
};

// One axis, several, or by default all.
class Axes {
 public:
  Axes() = default;
  Axes(int axis) : listed(std::vector<int>{axis}) {}
  Axes(std::initializer_list<int> axes) : listed(axes) {}
  Axes(std::vector<int> axes) : listed(std::move(axes)) {}
  Axes(bool) = delete;

  std::optional<std::vector<int>> listed;
};

// Computes the value. Long axes are cut short.
std::string to_string(const array& a);
std::ostream& operator<<(std::ostream& out, const array& a);

#pragma GCC visibility pop

}  // namespace metalloid::core
