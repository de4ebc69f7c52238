// Operations along axes: reductions, scans and sorting. With no axis, an array is flattened.
#pragma once

#include "array.hpp"

namespace metalloid::core {

#pragma GCC visibility push(default)

array sum(const array& a, const Axes& axes = {}, bool keepdims = false, StreamOrDevice s = {});
array prod(const array& a, const Axes& axes = {}, bool keepdims = false, StreamOrDevice s = {});
array max(const array& a, const Axes& axes = {}, bool keepdims = false, StreamOrDevice s = {});
array min(const array& a, const Axes& axes = {}, bool keepdims = false, StreamOrDevice s = {});
array all(const array& a, const Axes& axes = {}, bool keepdims = false, StreamOrDevice s = {});
array any(const array& a, const Axes& axes = {}, bool keepdims = false, StreamOrDevice s = {});
array mean(const array& a, const Axes& axes = {}, bool keepdims = false, StreamOrDevice s = {});
array logsumexp(const array& a, const Axes& axes = {}, bool keepdims = false,
                StreamOrDevice s = {});
array var(const array& a, const Axes& axes = {}, bool keepdims = false, int ddof = 0,
          StreamOrDevice s = {});
array std(const array& a, const Axes& axes = {}, bool keepdims = false, int ddof = 0,
          StreamOrDevice s = {});

// The first place of the extreme, or of a NaN. It is a uint32, or a uint64 if it must be.
array argmax(const array& a, std::optional<int> axis = {}, bool keepdims = false,
             StreamOrDevice s = {});
array argmin(const array& a, std::optional<int> axis = {}, bool keepdims = false,
             StreamOrDevice s = {});

array softmax(const array& a, const Axes& axes = {}, StreamOrDevice s = {});

array cumsum(const array& a, std::optional<int> axis = {}, bool reverse = false,
             bool inclusive = true, StreamOrDevice s = {});
array cumprod(const array& a, std::optional<int> axis = {}, bool reverse = false,
              bool inclusive = true, StreamOrDevice s = {});
array cummax(const array& a, std::optional<int> axis = {}, bool reverse = false,
             bool inclusive = true, StreamOrDevice s = {});
array cummin(const array& a, std::optional<int> axis = {}, bool reverse = false,
             bool inclusive = true, StreamOrDevice s = {});
array logcumsumexp(const array& a, std::optional<int> axis = {}, bool reverse = false,
                   bool inclusive = true, StreamOrDevice s = {});

// Sorts are stable, and put NaN last.
array sort(const array& a, std::optional<int> axis = -1, StreamOrDevice s = {});
array argsort(const array& a, std::optional<int> axis = -1, StreamOrDevice s = {});
array partition(const array& a, int64_t kth, std::optional<int> axis = -1, StreamOrDevice s = {});
array argpartition(const array& a, int64_t kth, std::optional<int> axis = -1,
                   StreamOrDevice s = {});
array topk(const array& a, int64_t k, std::optional<int> axis = -1, StreamOrDevice s = {});
array searchsorted(const array& sorted, const array& values, const std::string& side = "left",
                   StreamOrDevice s = {});

#pragma GCC visibility pop

}  // namespace metalloid::core
