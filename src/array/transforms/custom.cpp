#include <metalloid/array/random.hpp>
#include <metalloid/array/transforms.hpp>

#include "array/primitives/primitives.hpp"
#include "array/transforms/tape.hpp"

namespace metalloid::core {
namespace {

Arrays part(const Arrays& all, size_t first, size_t count) {
  return {all.begin() + first, all.begin() + first + count};
}

Arrays joined(Arrays first, const Arrays& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Puts the random state back when it ends.
class Rewind {
 public:
  explicit Rewind(const array& key) : later_(random::state()) { random::set_state(key); }
  Rewind(const Rewind&) = delete;
  Rewind& operator=(const Rewind&) = delete;
  ~Rewind() { random::set_state(later_); }

 private:
  array later_;
};

template <class Item>
std::vector<Item> without_last(std::vector<Item> all) {
  all.pop_back();
  return all;
}

// Its inputs are the function's arguments and then its results, which it passes on.
class Custom final : public Primitive {
 public:
  Custom(Function function, CustomRules rules, bool waits = false)
      : function_(std::move(function)), rules_(std::move(rules)), waits_(waits) {}
  std::string name() const override { return "custom_function"; }

  Arrays call(const Arrays& arguments) const {
    const array key = random::state();
    Arrays results = call_traced("custom_function", function_, arguments);
    bool is_transformed = false;
    for (const array& a : arguments) is_transformed |= is_being_traced(*a);
    if (!is_transformed) return results;
    if (&*random::state() == &*key) return wrap(arguments, results);
    return with_key()->wrap(joined(arguments, {key}), results);
  }

  void eval(Encoder&, const Arrays& inputs, Arrays& outputs) const override {
    const array* result = &inputs.back() + 1 - outputs.size();
    for (array& output : outputs) {
      set_view(*output, **result, (*result)->strides, (*result)->offset);
      ++result;
    }
  }

  Arrays vjp(const Arrays& inputs, const Arrays& cotangents, const std::vector<int>& argnums,
             const Arrays& outputs) const override {
    const Arrays all =
        backward(part(inputs, 0, inputs.size() - outputs.size()), cotangents, outputs);
    Arrays gradients;
    for (const int i : argnums) gradients.push_back(all[i]);
    return gradients;
  }

  Arrays jvp(const Arrays& inputs, const Arrays& tangents, const std::vector<int>& argnums,
             const Arrays& outputs) const override {
    const Arrays primals = part(inputs, 0, inputs.size() - outputs.size());
    Arrays all;
    for (const array& primal : primals) all.push_back(zeros_like(primal));
    for (size_t i = 0; i < argnums.size(); ++i) all[argnums[i]] = tangents[i];
    return forward(primals, all);
  }

  Arrays vmap(const Arrays& inputs, const std::vector<bool>& is_mapped,
              const Arrays& outputs) const override {
    const size_t count = inputs.size() - outputs.size();
    const Arrays results = rules_.vmap ? by_own_rule(part(inputs, 0, count), is_mapped)
                                       : part(inputs, count, outputs.size());
    const auto self = std::static_pointer_cast<const Custom>(shared_from_this());
    CustomRules mapped;
    mapped.vjp = [self](const Arrays& x, const Arrays& t, const Arrays& y) {
      const auto item = [&](const Arrays& all) {
        return self->backward(part(all, 0, x.size()), part(all, x.size(), t.size()),
                              part(all, x.size() + t.size(), y.size()));
      };
      return core::vmap(item)(joined(joined(x, t), y));
    };
    mapped.jvp = [self](const Arrays& x, const Arrays& t) {
      const auto item = [&](const Arrays& all) {
        return self->forward(part(all, 0, x.size()), part(all, x.size(), t.size()));
      };
      return core::vmap(item)(joined(x, t));
    };
    return std::make_shared<Custom>(core::vmap(function_), std::move(mapped))
        ->wrap(part(inputs, 0, count), results);
  }

 private:
  // A derivative runs the function again, and must see the random numbers that the call drew. So
  // the random state becomes a last argument, which compile() replaces like any other.
  std::shared_ptr<Custom> with_key() const {
    const auto self = std::static_pointer_cast<const Custom>(shared_from_this());
    const auto function = [self](const Arrays& x) {
      const Rewind rewind(stop_gradient(x.back()));
      return self->function_(without_last(x));
    };
    CustomRules rules;
    if (rules_.vjp) {
      rules.vjp = [self](const Arrays& x, const Arrays& t, const Arrays& y) {
        return joined(self->backward(without_last(x), t, y), {array()});
      };
    }
    if (rules_.jvp) {
      rules.jvp = [self](const Arrays& x, const Arrays& t) {
        return self->forward(without_last(x), without_last(t));
      };
    }
    if (rules_.vmap) {
      rules.vmap = [self](const Arrays& x, const std::vector<int>& axes) {
        return self->rules_.vmap(without_last(x), without_last(axes));
      };
    }
    return std::make_shared<Custom>(function, std::move(rules), waits_);
  }

  Arrays wrap(Arrays inputs, const Arrays& results) const {
    std::vector<Shape> shapes;
    std::vector<Dtype> dtypes;
    for (const array& result : results) {
      shapes.push_back(result.shape());
      dtypes.push_back(result.dtype());
      inputs.push_back(stop_gradient(result));
    }
    return make_arrays(shapes, dtypes, shared_from_this(), std::move(inputs));
  }

  Arrays backward(const Arrays& primals, const Arrays& cotangents, const Arrays& outputs) const {
    if (!rules_.vjp) {
      Arrays again;
      for (const array& primal : primals)
        again.push_back(waits_ ? depends(primal, cotangents) : primal);
      return core::vjp(function_, again, cotangents).second;
    }
    Arrays gradients = rules_.vjp(primals, cotangents, outputs);
    if (gradients.size() != primals.size()) {
      refuse("custom_function",
             {"The vjp gave ", gradients.size(), " gradients for ", primals.size(), " arrays."});
    }
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (!gradients[i].is_defined()) gradients[i] = zeros_like(primals[i]);
    }
    return gradients;
  }

  Arrays forward(const Arrays& primals, const Arrays& tangents) const {
    return rules_.jvp ? rules_.jvp(primals, tangents)
                      : core::jvp(function_, primals, tangents).second;
  }

  Arrays by_own_rule(Arrays arguments, const std::vector<bool>& is_mapped) const {
    const int64_t count = arguments[0].shape(0);
    std::vector<int> axes;
    for (size_t i = 0; i < arguments.size(); ++i) {
      axes.push_back(is_mapped[i] || count == 0 ? 0 : -1);
      if (axes[i] == -1) arguments[i] = index(arguments[i], {0});
    }
    auto [results, result_axes] = rules_.vmap(arguments, axes);
    if (results.size() != result_axes.size()) {
      refuse("custom_function",
             {"The vmap gave ", result_axes.size(), " axes for ", results.size(), " arrays."});
    }
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] = result_axes[i] == -1
                       ? broadcasted(results[i], prepend(count, results[i].shape()))
                       : moveaxis(results[i], result_axes[i], 0);
    }
    return results;
  }

  Function function_;
  CustomRules rules_;
  bool waits_;  // a gradient runs the function again only once the cotangents are there
};

}  // namespace

Function custom_function(Function function, CustomRules rules) {
  return [custom = std::make_shared<Custom>(std::move(function), std::move(rules))](
             const Arrays& arguments) { return custom->call(arguments); };
}

Function checkpoint(Function function) {
  return [custom = std::make_shared<Custom>(std::move(function), CustomRules(), /*waits=*/true)](
             const Arrays& arguments) { return custom->call(arguments); };
}

}  // namespace metalloid::core
