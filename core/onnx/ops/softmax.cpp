// From scores to probabilities, and the losses that are defined on them.
#include <array>

#include "core/onnx/build/node.h"
#include "core/onnx/ops/common/statistics.h"

namespace oj {
namespace {

/// Before opset 13, these operators work on all the axes from `axis` on.
Axes class_axes(OnnxNode& node) {
  const Array x = node.input(0);
  const size_t axis = x.axis(node.integer("axis"));
  return axis_range(axis, node.opset() < 13 ? x.rank() : axis + 1);
}

Results softmax(OnnxNode& node) { return softmax(node.input(0), class_axes(node)); }

Results log_softmax(OnnxNode& node) {
  return cast(log_softmax(node.input(0), class_axes(node)), node.input(0).dtype());
}

Results hardmax(OnnxNode& node) {
  const Array x = node.input(0);
  const Axes axes = class_axes(node);
  const auto size = [&](size_t begin, size_t end) {
    return product(subrange(x.shape(), begin, end));
  };
  const size_t after = axes.back() + 1;
  const Array scores =
      reshape(x, {size(0, axes.front()), size(axes.front(), after), size(after, x.rank())});
  const Array winner = position_of(Reduction::Max, scores, 1);
  const Array marks = node.builder().compute(x.dtype(), scores.shape(), [&](const Coordinates& i) {
    return equal(winner.at({i[0], 0, i[2]}), i[1]);
  });
  return reshape(marks, x.shape());
}

/// The loss of `log_probabilities` [N, C, ...] for the node's labels [N, ...] and weights [C].
Array likelihood_loss(OnnxNode& node, const Array& log_probabilities) {
  Builder& builder = node.builder();
  const Array labels = cast(node.input(1), DType::I64);
  const Array weights = node.optional_input(2);
  const DType dtype = arithmetic_type(log_probabilities.dtype());
  if (labels.rank() == 0 || labels.rank() + 1 != log_probabilities.rank()) {
    invalid_model("the labels must have the axes of the scores, less the second");
  }
  for (size_t axis = 0; axis < labels.rank(); ++axis) {
    builder.require_equal(labels.shape()[axis], log_probabilities.shape()[axis == 0 ? 0 : axis + 1],
                          format("the size of axis {} of the labels", axis));
  }
  const auto counts = [&](const Expr& label) {
    return node.has("ignore_index") ? ~equal(label, node.integer("ignore_index")) : Expr(true);
  };
  const Array shares = builder.compute(dtype, labels.shape(), [&](const Coordinates& i) {
    const Expr label = labels.at(i);
    return weights ? weights.gather({label}, counts(label)) : counts(label);
  });
  const Array losses = builder.compute(dtype, labels.shape(), [&](const Coordinates& i) {
    std::vector<Expr> source(i.begin(), i.end());
    source.insert(source.begin() + 1, labels.at(i));
    return -log_probabilities.gather(source, counts(source[1])) * shares.at(i);
  });

  const auto total = [&](const Array& x) {
    return reduce(Reduction::Sum, x, axis_range(0, x.rank()), /*keep_dims=*/false);
  };
  const size_t reduction = node.choice("reduction", {"none", "sum", "mean"});
  const Array loss = reduction == 0 ? losses : total(losses);
  return cast(reduction == 2 ? loss / total(shares) : loss, node.input(0).dtype());
}

Results cross_entropy(OnnxNode& node) {
  const Array scores = node.input(0);
  const Array log_probabilities = log_softmax(scores, {scores.axis(1)});
  return {likelihood_loss(node, log_probabilities), cast(log_probabilities, scores.dtype())};
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Hardmax", hardmax},
    {"LogSoftmax", log_softmax},
    {"NegativeLogLikelihoodLoss",
     [](OnnxNode& node) -> Results { return likelihood_loss(node, node.input(0)); }},
    {"Softmax", softmax},
    {"SoftmaxCrossEntropyLoss", cross_entropy},
});

}  // namespace

std::span<const Operator> softmax_operators() { return kOperators; }

}  // namespace oj
