// Normalisations. They compute in f32 at least.
#include <array>
#include <cmath>

#include "core/onnx/ops/common/operands.h"
#include "core/onnx/ops/common/statistics.h"

namespace oj {
namespace {

/// The first input in the type to compute in: `stash_type` can raise that, but never lowers it.
Array stashed_input(OnnxNode& node) {
  const Array x = node.input(0);
  return node.dtype("stash_type", DType::F32) == DType::F64 ? cast(x, DType::F64) : widen(x);
}

Array inverse_root(OnnxNode& node, const Array& variance) {
  return 1 / sqrt(variance + node.real("epsilon", 1e-5));
}

Array standardize(OnnxNode& node, const Array& x, const Axes& axes) {
  const Moments stats = moments(x, axes);
  return stats.centred * inverse_root(node, stats.variance);
}

/// An input in the type of `x`, with a value for each position on `axes` of `x` from the second on.
Array parameter(OnnxNode& node, size_t input, const Array& x, size_t axes = 1) {
  Shape shape = subrange(x.shape(), 1);
  std::ranges::fill(std::span(shape).subspan(std::min(axes, shape.size())), 1);
  const Array values = node.input(input);
  node.builder().require_equal(values.size(), product(shape),
                               format("the size of input {}", input));
  return reshape(cast(values, x.dtype()), shape);
}

Results train_batch_normalization(OnnxNode& node, const Array& x, size_t feature_axes) {
  const Moments batch = moments(x, concatenated({0}, axis_range(1 + feature_axes, x.rank())));
  const Array y =
      batch.centred * (inverse_root(node, batch.variance) * parameter(node, 1, x, feature_axes)) +
      parameter(node, 2, x, feature_axes);
  const auto like_input = [&](size_t input, const Array& values) {
    return reshape(cast(values, node.input(input).dtype()), node.input(input).shape());
  };
  const auto running = [&](size_t input, const Array& current) {
    const double momentum = node.real("momentum");
    return like_input(
        input, parameter(node, input, x, feature_axes) * momentum + current * (1 - momentum));
  };
  return {cast(y, node.input(0).dtype()), running(3, batch.mean), running(4, batch.variance),
          like_input(3, batch.mean), like_input(4, batch.variance)};
}

Results batch_normalization(OnnxNode& node) {
  const Array x = widen(node.input(0));
  if (x.rank() == 0) invalid_model("the input must have a batch axis");
  const size_t feature_axes = node.integer("spatial", 1) != 0 ? 1 : x.rank() - 1;
  // Before opset 14 a node trains if it wants the statistics, unless `is_test` says otherwise.
  const bool is_test = node.flag("is_test");
  const bool wants_statistics = std::ranges::any_of(axis_range(1, node.output_count()),
                                                    [&](size_t i) { return node.wants_output(i); });
  if (node.opset() < 14 ? wants_statistics && !is_test : node.flag("training_mode")) {
    return train_batch_normalization(node, x, feature_axes);
  }
  node.ignore("momentum");
  const auto input = [&](size_t index) { return parameter(node, index, x, feature_axes); };
  const Array scale = input(1) / sqrt(input(4) + node.real("epsilon"));
  const Array y = multiply_add(x, scale, input(2) - input(3) * scale);
  return {cast(y, node.input(0).dtype()), node.input(3), node.input(4), node.input(3),
          node.input(4)};
}

Results instance_normalization(OnnxNode& node) {
  const Array x = widen(node.input(0));
  const Array normal = standardize(node, x, axis_range(x.axis(1) + 1, x.rank()));
  return cast(multiply_add(normal, parameter(node, 1, x), parameter(node, 2, x)),
              node.input(0).dtype());
}

Results group_normalization(OnnxNode& node) {
  const Array x = stashed_input(node);
  const int64_t groups = count_attribute(node, "num_groups");
  const Dim group_size = divide_evenly(node.builder(), x.dim(1), groups, "the number of channels");
  const Array grouped =
      reshape(x, concatenated({x.dim(0), groups, group_size}, subrange(x.shape(), 2)));
  // Scale and bias were one for each group until opset 21 made them one for each channel.
  const size_t axes = node.opset() < 21 ? 1 : 2;
  const Array y = standardize(node, grouped, axis_range(2, grouped.rank())) *
                      parameter(node, 1, grouped, axes) +
                  parameter(node, 2, grouped, axes);
  return reshape(cast(y, node.input(0).dtype()), x.shape());
}

Axes trailing_axes(OnnxNode& node) {
  const Array x = node.input(0);
  return axis_range(x.axis(node.integer("axis", -1)), x.rank());
}

Results layer_normalization(OnnxNode& node) {
  const Array x = stashed_input(node);
  const Moments stats = moments(x, trailing_axes(node));
  const Array inverse_deviation = inverse_root(node, stats.variance);
  const Array normal = stats.centred * inverse_deviation;
  const Array scale = cast(node.input(1), x.dtype());
  const Array y = node.has_input(2) ? multiply_add(normal, scale, cast(node.input(2), x.dtype()))
                                    : normal * scale;
  const DType stash = node.dtype("stash_type", DType::F32);
  // Before opset 17 the operator was ONNX Runtime's, whose result has the type of the scale.
  return {cast(y, node.input(1).dtype()), cast(stats.mean, stash), cast(inverse_deviation, stash)};
}

Results rms_normalization(OnnxNode& node) {
  const Array x = stashed_input(node);
  const Array scale = node.input(1);
  const Array normal = x * inverse_root(node, mean(x * x, trailing_axes(node)));
  return cast(normal * cast(scale, x.dtype()), scale.dtype());
}

Results mean_variance_normalization(OnnxNode& node) {
  const Array x = node.input(0);
  const Axes axes = normalize_axes(node.integers("axes", {0, 2, 3}), x.rank());
  // Before opset 9 the operator was experimental, and had two flags.
  const bool is_experimental = node.opset() < 9;
  const bool takes_all = axes.empty() || (is_experimental && node.flag("across_channels"));
  const Moments stats = moments(x, takes_all ? axis_range(0, x.rank()) : axes);
  if (is_experimental && node.integer("normalize_variance", 1) == 0) {
    return cast(stats.centred, x.dtype());
  }
  return cast(stats.centred / (sqrt(stats.variance) + node.real("epsilon", 1e-9)), x.dtype());
}

Results lp_normalization(OnnxNode& node) {
  const Array x = widen(node.input(0));
  const Axes axes{x.axis(node.integer("axis"))};
  const int64_t order = node.integer("p");
  if (order != 1 && order != 2) invalid_model("p must be 1 or 2, but is {}", order);
  const auto divisor = [](const Expr& size) {
    return select((size > 0) & (size < INFINITY), size, 1);
  };
  // Relative to the largest element, the sum can neither overflow nor vanish.
  const Array scaled = x / map(divisor, reduce(Reduction::Max, apply(Op::Abs, x), axes));
  const Array norm = order == 1 ? reduce(Reduction::Sum, apply(Op::Abs, scaled), axes)
                                : sqrt(reduce(Reduction::Sum, scaled * scaled, axes));
  const Array inverse =
      map([](const Expr& size) { return select(equal(size, 0), 0, 1 / size); }, norm);
  return cast(scaled * inverse, node.input(0).dtype());
}

Results local_response_normalization(OnnxNode& node) {
  const Array x = node.input(0);
  const Dim& channels = x.dim(1);
  const int64_t size = count_attribute(node, "size");
  const Dim before = min(Dim((size - 1) / 2), channels);
  const Dim after = min(Dim(size / 2), channels);
  const Array squares =
      node.builder().compute(arithmetic_type(x.dtype()), x.shape(), [&](Coordinates i) {
        const Coordinates window = make_coordinates({before + 1 + after});
        i[1] += window.front() - before;
        const Expr element = x.at(i, in_range(i[1], channels));
        return reduce(Reduction::Sum, whole_ranges(window), element * element);
      });
  const auto formula = [&](const Expr& element, const Expr& sum) {
    const Expr base = sum * (node.real("alpha") / static_cast<double>(size)) + node.real("bias");
    const double beta = node.real("beta");
    // Nearly every model has this exponent, and two roots cost far less than a power.
    return element / (beta == 0.75 ? sqrt(base) * sqrt(sqrt(base)) : pow(base, beta));
  };
  return map(formula, x, squares);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"BatchNormalization", batch_normalization},
    {"GroupNormalization", group_normalization},
    {"InstanceNormalization", instance_normalization},
    {"LRN", local_response_normalization},
    {"LayerNormalization", layer_normalization},
    {"LpNormalization", lp_normalization},
    {"MeanVarianceNormalization", mean_variance_normalization},
    {"RMSNormalization", rms_normalization},
});

}  // namespace

std::span<const Operator> normalization_operators() { return kOperators; }

}  // namespace oj
