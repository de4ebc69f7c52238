// Evaluation, and transforms of functions. Any transform may be applied to the result of any other.
#pragma once

#include <functional>

#include "array.hpp"

namespace metalloid::core {

#pragma GCC visibility push(default)

// Computes the arrays, and waits for them.
void eval(const Arrays& arrays);

// Starts computing them on another thread. Whatever later waits for one throws its failure.
void async_eval(const Arrays& arrays);

// What eval() would do: a line for each operation, with the kernel that it joins.
std::string format_graph(const Arrays& arrays);

// The same in Graphviz's language.
std::string format_dot(const Arrays& arrays);

// Computes the arrays, and returns the MSL of each kernel that ran, in order.
std::vector<std::string> trace_kernels(const Arrays& arrays);

array stop_gradient(const array& a, StreamOrDevice s = {});

// `a`, but computed only after `others`.
array depends(const array& a, const Arrays& others);

using Function = std::function<Arrays(const Arrays&)>;

// Each returns the function's outputs, and then the products.
std::pair<Arrays, Arrays> vjp(const Function& function, const Arrays& primals,
                              const Arrays& cotangents);
std::pair<Arrays, Arrays> jvp(const Function& function, const Arrays& primals,
                              const Arrays& tangents);

// Differentiates the first output, a scalar, by the arguments that `argnums` lists.
std::function<std::pair<Arrays, Arrays>(const Arrays&)> value_and_grad(Function function,
                                                                       std::vector<int> argnums = {
                                                                           0});
std::function<array(const array&)> grad(std::function<array(const array&)> function);

// An axis of -1 marks an argument that is not mapped. An empty list means axis 0 for all.
Function vmap(Function function, std::vector<int> in_axes = {}, std::vector<int> out_axes = {});

// Runs `function` once for each set of shapes and dtypes, and afterwards repeats its graph.
Function compile(Function function);

// A rule that is left empty comes from the function itself.
struct CustomRules {
  // Each returns an array for every primal, or for every output.
  std::function<Arrays(const Arrays& primals, const Arrays& cotangents, const Arrays& outputs)>
      vjp = {};
  std::function<Arrays(const Arrays& primals, const Arrays& tangents)> jvp = {};

  // Takes the mapped axis of each input, or -1, and returns the same of the outputs.
  std::function<std::pair<Arrays, std::vector<int>>(const Arrays& inputs,
                                                    const std::vector<int>& axes)>
      vmap = {};
};

Function custom_function(Function function, CustomRules rules);

// Keeps none of the function's intermediate values for the gradient, but computes them again.
Function checkpoint(Function function);

#pragma GCC visibility pop

}  // namespace metalloid::core
