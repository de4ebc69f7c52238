// Making arrays, and rearranging them. Wherever strides allow, the result is a view.
#pragma once

#include "array.hpp"

namespace metalloid::core {

#pragma GCC visibility push(default)

array full(Shape shape, const Operand& value, std::optional<Dtype> dtype = {},
           StreamOrDevice s = {});
array zeros(Shape shape, Dtype dtype = float32, StreamOrDevice s = {});
array ones(Shape shape, Dtype dtype = float32, StreamOrDevice s = {});
array zeros_like(const array& a, StreamOrDevice s = {});
array ones_like(const array& a, StreamOrDevice s = {});
array arange(Scalar stop, std::optional<Dtype> dtype = {}, StreamOrDevice s = {});
array arange(Scalar start, Scalar stop, Scalar step = 1, std::optional<Dtype> dtype = {},
             StreamOrDevice s = {});
array linspace(double start, double stop, int64_t num = 50, bool endpoint = true,
               Dtype dtype = float32, StreamOrDevice s = {});
array eye(int64_t n, std::optional<int64_t> m = {}, int64_t k = 0, Dtype dtype = float32,
          StreamOrDevice s = {});
array tri(int64_t n, std::optional<int64_t> m = {}, int64_t k = 0, Dtype dtype = float32,
          StreamOrDevice s = {});
array tril(const array& x, int64_t k = 0, StreamOrDevice s = {});
array triu(const array& x, int64_t k = 0, StreamOrDevice s = {});

// One extent may be -1.
array reshape(const array& a, Shape shape, StreamOrDevice s = {});
array flatten(const array& a, int start_axis = 0, int end_axis = -1, StreamOrDevice s = {});
array unflatten(const array& a, int axis, const Shape& shape, StreamOrDevice s = {});
array squeeze(const array& a, const Axes& axes = {}, StreamOrDevice s = {});
array expand_dims(const array& a, const Axes& axes, StreamOrDevice s = {});
array transpose(const array& a, const Axes& axes = {}, StreamOrDevice s = {});
array swapaxes(const array& a, int first, int second, StreamOrDevice s = {});
array moveaxis(const array& a, int source, int destination, StreamOrDevice s = {});
array flip(const array& a, const Axes& axes = {}, StreamOrDevice s = {});
array broadcast_to(const array& a, const Shape& shape, StreamOrDevice s = {});
Shape broadcast_shapes(const Shape& a, const Shape& b);

// The same bytes as another dtype. The last axis grows or shrinks to fit.
array view(const array& a, Dtype dtype, StreamOrDevice s = {});
array contiguous(const array& a, StreamOrDevice s = {});

array concatenate(const Arrays& arrays, std::optional<int> axis = 0, StreamOrDevice s = {});
array stack(const Arrays& arrays, int axis = 0, StreamOrDevice s = {});
Arrays split(const array& a, int64_t sections, int axis = 0, StreamOrDevice s = {});
Arrays split(const array& a, const Shape& indices, int axis = 0, StreamOrDevice s = {});
array repeat(const array& a, int64_t repeats, std::optional<int> axis = {}, StreamOrDevice s = {});
array tile(const array& a, Shape repeats, StreamOrDevice s = {});
array roll(const array& a, const Shape& shifts, const Axes& axes = {}, StreamOrDevice s = {});

// `before` and `after` have a width for each axis.
array pad(const array& a, const Shape& before, const Shape& after, const Operand& value = 0,
          StreamOrDevice s = {});

#pragma GCC visibility pop

}  // namespace metalloid::core
