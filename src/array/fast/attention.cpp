#include <algorithm>
#include <cmath>

#include "array/device/engine.hpp"
#include "array/device/kernel.hpp"
#include "array/fast/composite.hpp"

namespace metalloid::core::fast {
namespace {

constexpr const char* op = "scaled_dot_product_attention";

// Up to this many queries, reading the keys once for each costs less than matrix products do.
constexpr int64_t few_queries = 8;

// Beyond this many scores, they are not worth their memory.
constexpr int64_t max_scores = 1 << 27;

constexpr int64_t tile_queries = 128;
constexpr int64_t tile_threads = 256;

// As in attention_params.h.
struct AttentionParams {
  uint32_t heads, kv_heads, queries, keys;
  float scale;
  uint32_t causal;
  HeadStrides q, k, v, out, mask;
};

// Heads that share their keys become more queries of one head.
array attend(const Arrays& inputs, float scale, bool causal, const std::optional<array>& sinks) {
  const array& q = inputs[0];
  const array& k = inputs[1];
  const int64_t queries = q.shape(2);
  const int64_t keys = k.shape(2);
  const Shape by_head = {q.shape(0), q.shape(1), queries, keys};
  const auto regrouped = [&](const array& a) {
    return reshaped(a, {q.shape(0), k.shape(1), q.shape(1) / k.shape(1) * queries, a.shape(3)});
  };
  array scores =
      reshaped(astype(matmul(regrouped(q * scale), swapaxes(k, -1, -2)), float32), by_head);
  if (causal)
    scores = where(iota({keys}) <= iota({queries, 1}) + (keys - queries), scores, -INFINITY);
  if (inputs.size() > 3)
    scores = inputs[3].dtype() == bool_ ? where(inputs[3], scores, -INFINITY) : scores + inputs[3];

  array weights;
  if (sinks) {
    const array column = broadcasted(reshaped(astype(*sinks, float32), {q.shape(1), 1, 1}),
                                     {q.shape(0), q.shape(1), queries, 1});
    weights = index(softmax(concatenate({scores, column}, -1), -1), {Ellipsis(), Slice{0, keys}});
  } else if (inputs.size() > 3 || (causal && queries > keys)) {  // a query may see no key
    const array sees = any(scores != -INFINITY, -1, true);
    weights = where(sees, softmax(where(sees, scores, 0), -1), 0);
  } else {
    weights = softmax(scores, -1);
  }
  const array& v = inputs[2];
  return reshaped(matmul(regrouped(astype(weights, q.dtype())), v),
                  {q.shape(0), q.shape(1), queries, v.shape(3)});
}

bool takes_tiles(const array& q, bool is_gpu) {
  return is_gpu && q.shape(2) > few_queries && q.dtype() != float32 &&
         (q.shape(3) == 64 || q.shape(3) == 128);
}

// Its inputs are q, k, v and perhaps a mask.
class Attention final : public Composite {
 public:
  Attention(float scale, bool causal) : scale_(scale), causal_(causal) {}
  std::string name() const override { return op; }

  array compose(const Arrays& inputs) const override { return attend(inputs, scale_, causal_, {}); }

  void eval(Encoder& encoder, const Arrays& inputs, Arrays& outputs) const override {
    Arrays operands;
    for (const array& input : inputs) operands.push_back(with_contiguous_features(encoder, input));
    const bool has_mask = operands.size() > 3;
    if (!has_mask) operands.push_back(encoder.temporary({1, 1, 1, 1}, uint8));
    const array& q = operands[0];
    const array& k = operands[1];

    // Heads lie side by side, as the projection that follows wants them.
    array& output = outputs[0];
    encoder.allocate(output);
    set_view(*output, *output, {q.size() / q.shape(0), q.shape(3), q.shape(1) * q.shape(3), 1}, 0);

    const auto narrow = [](int64_t value) { return static_cast<uint32_t>(value); };
    const AttentionParams params{narrow(q.shape(1)),
                                 narrow(k.shape(1)),
                                 narrow(q.shape(2)),
                                 narrow(k.shape(2)),
                                 scale_,
                                 causal_,
                                 head_strides(q),
                                 head_strides(k),
                                 head_strides(operands[2]),
                                 head_strides(output),
                                 head_strides(operands[3])};
    (takes_tiles(q, encoder.is_gpu()) ? prefill : decode)(encoder, operands, output, params);
  }

 private:
  static std::string instance(const char* name, const Arrays& operands, const char* rest) {
    const Dtype mask = operands[3].dtype();
    return join({name, "<", metal_name(operands[0].dtype()), ", ", operands[0].shape(3), ", ",
                 mask == uint8 ? "NoMask" : metal_name(mask), rest});
  }

  static uint64_t key(const Arrays& operands) {
    return key_of(operands[0].dtype(), key_of(operands[3].dtype(), operands[0].shape(3)));
  }

  static void prefill(Encoder& encoder, const Arrays& operands, const array& output,
                      const AttentionParams& params) {
    static KernelTable kernels;
    const auto make = [&] {
      return library_kernel({"attention.h"}, instance("attention", operands, ">"),
                            Kernel::Math::fast,
                            join({"#define ATTENTION_TILE_QUERIES ", tile_queries,
                                  "\n#define ATTENTION_THREADS ", tile_threads, "\n"}));
    };
    encoder.launch(
        kernels.get(key(operands), make),
        {operands[0], operands[1], operands[2], output, Argument::value(params), operands[3]},
        {divide_up(params.queries, tile_queries) * tile_threads, params.heads, output.shape(0)},
        {tile_threads, 1, 1});
  }

  static void decode(Encoder& encoder, const Arrays& operands, const array& output,
                     const AttentionParams& params) {
    static KernelTable decoders;
    static KernelTable mergers;
    const int64_t batch = output.shape(0);
    const int64_t rows = int64_t{params.queries} * params.heads;
    const int64_t features = output.shape(3);
    const int64_t threads = encoder.is_gpu() ? 256 : 32;
    const int64_t busy = encoder.is_gpu() ? 256 : 4;  // threadgroups
    const auto splits = static_cast<uint32_t>(
        std::clamp<int64_t>(params.keys / 256, 1, divide_up(busy, rows * batch)));
    const array partials =
        encoder.temporary({splits > 1 ? batch * rows * splits * (features + 2) : 1}, float32);
    const auto decoder = [&] {
      return library_kernel({"attention_decode.h"}, instance("attention_decode", operands, ", 1>"));
    };
    encoder.launch(decoders.get(key(operands), decoder),
                   {operands[0], operands[1], operands[2], output, Argument::value(params),
                    operands[3], partials},
                   {rows * threads, splits, batch}, {threads, 1, 1});
    if (splits == 1) return;
    const auto merger = [&] {
      return library_kernel({"attention_decode.h"},
                            join({"attention_merge<", metal_name(output.dtype()), ">"}));
    };
    encoder.launch(mergers.get(key_of(output.dtype()), merger),
                   {partials, output, Argument::value(params), Argument::value(splits)},
                   {features, rows, batch}, {features, 1, 1});
  }

  float scale_;
  bool causal_;
};

bool has_kernel(const Arrays& inputs) {
  const array& q = inputs[0];
  const int64_t features = q.shape(3);
  const int64_t keys = inputs[1].shape(2);
  if (features != inputs[2].shape(3) || features % 8 != 0 || features > 256 || q.size() == 0 ||
      keys == 0 || keys > INT32_MAX || q.shape(1) * q.shape(2) >= 1 << 23)
    return false;
  return q.shape(2) <= few_queries || q.size() / features > max_scores / keys ||
         (!is_being_traced(*q) && takes_tiles(q, engine_of(default_device()).is_gpu()));
}

}  // namespace

array scaled_dot_product_attention(const array& q, const array& k, const array& v, float scale,
                                   const std::string& mask_mode, const std::optional<array>& mask,
                                   const std::optional<array>& sinks, StreamOrDevice s) {
  const StreamContext context(s);
  if (q.ndim() != 4 || k.ndim() != 4 || v.ndim() != 4 || q.shape(0) != k.shape(0) ||
      q.shape(3) != k.shape(3) ||
      !std::equal(k.shape().begin(), k.shape().end() - 1, v.shape().begin()) || k.shape(1) == 0 ||
      q.shape(1) % k.shape(1) != 0) {
    refuse(op, {"q, k and v have the shapes ", q.shape(), ", ", k.shape(), " and ", v.shape(),
                ". They must be (B,H,Q,D), (B,G,K,D) and (B,G,K,E), where G divides H."});
  }
  const Dtype dtype = promote_types(promote_types(q.dtype(), k.dtype()), v.dtype());
  if (!is_floating(dtype)) refuse(op, {"It needs a floating dtype, but got ", dtype, "."});
  if (!mask_mode.empty() && mask_mode != "causal")
    refuse(op, {"The mask must be 'causal' or an array."});
  if (sinks && sinks->shape() != Shape{q.shape(1)}) {
    refuse(op, {"Sinks of shape ", sinks->shape(), " do not match the heads of ", q.shape(), "."});
  }

  Arrays inputs = {astype(q, dtype), astype(k, dtype), astype(v, dtype)};
  if (mask) {
    const Shape scores = {q.shape(0), q.shape(1), q.shape(2), k.shape(2)};
    if (!broadcasts_to(mask->shape(), scores) || promote_types(mask->dtype(), dtype) != dtype) {
      refuse(op, {"A mask of ", mask->dtype(), mask->shape(), " does not suit scores of ", dtype,
                  scores, "."});
    }
    inputs.push_back(broadcasted(mask->dtype() == bool_ ? *mask : astype(*mask, dtype), scores));
  }
  const bool causal = !mask_mode.empty();
  if (sinks || !has_kernel(inputs)) return attend(inputs, scale, causal, sinks);
  return make_array(q.shape(), dtype, std::make_shared<Attention>(scale, causal),
                    std::move(inputs));
}

}  // namespace metalloid::core::fast
