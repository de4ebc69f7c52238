// Keyed random numbers, with the same values as MLX's. A key is a uint32 array of shape (2).
#pragma once

#include "array.hpp"

namespace metalloid::core::random {

#pragma GCC visibility push(default)

using Key = std::optional<array>;  // if there is none, one is split off this thread's state

array key(uint64_t seed);
void seed(uint64_t seed);
array state();
void set_state(const array& key);

// `count` new keys, as the rows of an array.
array split(const array& key, int64_t count = 2, StreamOrDevice s = {});

array bits(const Shape& shape, const Key& key = {}, StreamOrDevice s = {});  // uint32
array uniform(const Operand& low, const Operand& high, const Shape& shape, Dtype dtype = float32,
              const Key& key = {}, StreamOrDevice s = {});
array normal(const Shape& shape, Dtype dtype = float32, const std::optional<Operand>& loc = {},
             const std::optional<Operand>& scale = {}, const Key& key = {}, StreamOrDevice s = {});
array randint(const Operand& low, const Operand& high, const Shape& shape, Dtype dtype = int32,
              const Key& key = {}, StreamOrDevice s = {});
array bernoulli(const Operand& p, const std::optional<Shape>& shape = {}, const Key& key = {},
                StreamOrDevice s = {});
array truncated_normal(const Operand& lower, const Operand& upper,
                       const std::optional<Shape>& shape = {}, Dtype dtype = float32,
                       const Key& key = {}, StreamOrDevice s = {});
array gumbel(const Shape& shape, Dtype dtype = float32, const Key& key = {}, StreamOrDevice s = {});
array laplace(const Shape& shape, Dtype dtype = float32, float loc = 0, float scale = 1,
              const Key& key = {}, StreamOrDevice s = {});

// Give at most one of `shape` and `num_samples`.
array categorical(const array& logits, int axis = -1, const std::optional<Shape>& shape = {},
                  std::optional<int64_t> num_samples = {}, const Key& key = {},
                  StreamOrDevice s = {});
array permutation(int64_t count, const Key& key = {}, StreamOrDevice s = {});
array permutation(const array& x, int axis = 0, const Key& key = {}, StreamOrDevice s = {});

#pragma GCC visibility pop

}  // namespace metalloid::core::random
