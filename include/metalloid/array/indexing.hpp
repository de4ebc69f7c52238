// NumPy's indexing, with gather and scatter. Where an index array is out of range, a read gives 0
// and a write is dropped.
#pragma once

#include <variant>

#include "array.hpp"

namespace metalloid::core {

#pragma GCC visibility push(default)

struct Slice {
  std::optional<int64_t> start = std::nullopt;
  std::optional<int64_t> stop = std::nullopt;
  int64_t step = 1;
};
struct NewAxis {};
struct Ellipsis {};

using Index = std::variant<int64_t, Slice, NewAxis, Ellipsis, array>;

// Python's a[indices].
array index(const array& a, const std::vector<Index>& indices, StreamOrDevice s = {});

enum class Update { assign, add, multiply, maximum, minimum };

// `a` as it would be after a[indices] = value. Every way but `assign` applies repeated indices
// repeatedly. The memory of `a` is reused if nothing else needs it.
array update(const array& a, const std::vector<Index>& indices, const Operand& value,
             Update how = Update::assign, StreamOrDevice s = {});

// `start`, `stop` and any `steps` have an entry for each axis.
array slice(const array& a, const Shape& start, const Shape& stop, const Shape& steps = {},
            StreamOrDevice s = {});
array slice_update(const array& a, const array& value, const Shape& start, const Shape& stop,
                   const Shape& steps = {}, StreamOrDevice s = {});

array take(const array& a, const array& indices, std::optional<int> axis = {},
           StreamOrDevice s = {});
array take_along_axis(const array& a, const array& indices, std::optional<int> axis = {},
                      StreamOrDevice s = {});
array put_along_axis(const array& a, const array& indices, const array& values,
                     std::optional<int> axis = {}, StreamOrDevice s = {});

// Strides and the offset count the elements of `a` in C order, and may not lead outside it.
array as_strided(const array& a, const Shape& shape, const Strides& strides, int64_t offset = 0,
                 StreamOrDevice s = {});
array diagonal(const array& a, int64_t offset = 0, int first_axis = 0, int second_axis = 1,
               StreamOrDevice s = {});

#pragma GCC visibility pop

}  // namespace metalloid::core
