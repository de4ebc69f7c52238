// New operations, with kernels and derivatives of their own.
#pragma once

#include <array>
#include <memory>
#include <span>

#include "array.hpp"

namespace metalloid::core {

class Engine;
struct Compiled;

#pragma GCC visibility push(default)

// A cheap handle. Equal sources share their code, which is compiled when it is first launched.
class Kernel {
 public:
  enum class Math { safe, relaxed, fast };

  // The source may include the kernel library's headers, such as "elementwise.h".
  Kernel(const std::string& source, const std::string& name, Math math = Math::safe);

 private:
  friend class Encoder;
  Compiled* compiled_;
};

// What a kernel's buffer is bound to, for the length of one call: the first element of a computed
// array, or up to 4096 bytes.
struct Argument {
  Argument(const array& a) : node(&*a) {}
  Argument(const void* bytes, size_t size) : bytes(bytes), size(size) {}

  template <class T>
    requires std::is_trivially_copyable_v<T>
  static Argument value(const T& value) {
    return {&value, sizeof value};
  }

  // For the library's own use.
  Argument(const Node& node) : node(&node) {}
  const Node* node = nullptr;
  const void* bytes = nullptr;
  size_t size = 0;
};

using Size = std::array<int64_t, 3>;

// Puts work on one device's queue.
class Encoder {
 public:
  // Gives an output memory, in C order. It holds whatever was there before.
  void allocate(array& output);
  array temporary(Shape shape, Dtype dtype);

  // An input itself if it is in C order, and otherwise a copy that is.
  array contiguous(const array& input);
  static const Strides& strides(const array& input);

  // Argument i goes to [[buffer(i)]]. `grid` counts threads.
  void launch(const Kernel& kernel, std::span<const Argument> arguments, Size grid,
              Size threadgroup);
  void launch(const Kernel& kernel, std::initializer_list<Argument> arguments, Size grid,
              Size threadgroup) {
    launch(kernel, std::span(arguments.begin(), arguments.size()), grid, threadgroup);
  }

  bool is_gpu() const;

  // For the library's own use.
  Encoder(Engine& engine, bool is_deferred) : engine_(engine), is_deferred_(is_deferred) {}
  Engine& engine() const { return engine_; }
  uint64_t ticket() const { return ticket_; }

 private:
  Engine& engine_;
  bool is_deferred_;
  uint64_t ticket_ = 0;
};

// One object may serve many graphs and threads, so it never changes.
class Primitive : public std::enable_shared_from_this<Primitive> {
 public:
  virtual ~Primitive();

  virtual std::string name() const = 0;

  // The inputs are computed, and have any strides. It must allocate and write every output.
  virtual void eval(Encoder& encoder, const Arrays& inputs, Arrays& outputs) const = 0;

  // Returns the gradient of each input that `argnums` lists. An undefined array stands for zeros.
  virtual Arrays vjp(const Arrays& primals, const Arrays& cotangents,
                     const std::vector<int>& argnums, const Arrays& outputs) const;

  // `tangents` belong to the inputs that `argnums` lists. Returns one for each output. The default
  // differentiates vjp(), which works if that is made of operations with gradients.
  virtual Arrays jvp(const Arrays& primals, const Arrays& tangents, const std::vector<int>& argnums,
                     const Arrays& outputs) const;

  // Every input has a new first axis, and so must every result. Where `is_mapped` is false, that
  // axis only repeats the input. `outputs` have the shapes of one item. The default is a loop.
  virtual Arrays vmap(const Arrays& inputs, const std::vector<bool>& is_mapped,
                      const Arrays& outputs) const;
};

using PrimitivePtr = std::shared_ptr<const Primitive>;

// Adds an operation to the graph.
array make_array(Shape shape, Dtype dtype, PrimitivePtr primitive, Arrays inputs,
                 StreamOrDevice s = {});
Arrays make_arrays(const std::vector<Shape>& shapes, const std::vector<Dtype>& dtypes,
                   PrimitivePtr primitive, Arrays inputs, StreamOrDevice s = {});

#pragma GCC visibility pop

}  // namespace metalloid::core
