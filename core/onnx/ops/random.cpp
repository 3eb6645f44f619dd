// Random numbers. Each is a hash of its position and of a key that is new in every run, so that a
// seed gives the same ones on any back end and any number of threads.
#include <array>
#include <bit>
#include <numbers>

#include "core/onnx/build/indices.h"
#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

Expr random_key(OnnxNode& node) {
  Builder& builder = node.builder();
  // The site tells this call from those of other nodes, which must not share its result.
  uint64_t site = 0;
  for (const char letter : builder.origin().site) site = mix(site, static_cast<uint8_t>(letter));
  Attributes attributes{{"site", Tensor::scalar(std::bit_cast<int64_t>(site))}};
  if (node.flag("process_stream")) attributes["process_stream"] = Tensor::scalar(int64_t{1});
  if (node.has("seed"))
    attributes["seed"] = Tensor::scalar(std::bit_cast<int64_t>(node.real("seed")));
  return builder.call("random_key", attributes, {}, {Type::tensor(DType::U64, {})})[0].item();
}

/// Number `position` of SplitMix64's stream from `key`, as a float64 in [0, 1).
Expr uniform(const Expr& key, const Dim& position) {
  Expr bits = key + cast(position, DType::U64) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return cast(cast((bits ^ (bits >> 31)) >> 11, DType::I64), DType::F64) * 0x1p-53;
}

Array uniform_array(OnnxNode& node, const Shape& shape) {
  const Expr key = random_key(node);
  return node.builder().compute(
      DType::F64, shape, [&](const Coordinates& i) { return uniform(key, flatten(i, shape)); });
}

/// The shape and type of the result: from attributes, or else like those of the input.
Type result_type(OnnxNode& node) {
  if (!node.has_input(0))
    return Type::tensor(node.dtype("dtype"), to_shape(node.integers("shape")));
  return Type::tensor(node.dtype("dtype", node.input(0).dtype()), node.input(0).shape());
}

Results random_uniform(OnnxNode& node) {
  const Type type = result_type(node);
  const double low = node.real("low");
  return cast(uniform_array(node, type.shape) * (node.real("high") - low) + low, type.dtype);
}

/// By Box and Muller's method.
Results random_normal(OnnxNode& node) {
  const Type type = result_type(node);
  const Expr key = random_key(node);
  const auto standard = [&](const Coordinates& i) {
    const Dim pair = 2 * flatten(i, type.shape);
    const Expr radius = sqrt(-2 * log(1 - uniform(key, pair)));
    return radius * unary(Op::Cos, 2 * std::numbers::pi * uniform(key, pair + 1));
  };
  const Array numbers = node.builder().compute(DType::F64, type.shape, standard);
  return cast(numbers * node.real("scale") + node.real("mean"), type.dtype);
}

Results bernoulli(OnnxNode& node) {
  const Type type = result_type(node);
  const Array chances = cast(node.input(0), DType::F64);
  return cast(combine(Op::Less, uniform_array(node, type.shape), chances), type.dtype);
}

Results multinomial(OnnxNode& node) {
  const Array logits = cast(ranked_input(node, 0, 2), DType::F64);
  const Shape shape{logits.dim(0), node.integer("sample_size")};
  const Array classes =
      node.builder().call("draw_classes", {}, {softmax(logits, {1}), uniform_array(node, shape)},
                          {Type::tensor(DType::I64, shape)})[0];
  return cast(classes, node.dtype("dtype"));
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Bernoulli", bernoulli},
    {"Multinomial", multinomial},
    {"RandomNormal", random_normal},
    {"RandomNormalLike", random_normal},
    {"RandomUniform", random_uniform},
    {"RandomUniformLike", random_uniform},
});

}  // namespace

std::span<const Operator> random_operators() { return kOperators; }

}  // namespace oj
