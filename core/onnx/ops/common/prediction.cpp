#include "core/onnx/ops/common/prediction.h"

#include <numbers>

#include "core/onnx/build/indices.h"
#include "core/onnx/ops/common/activations.h"

namespace oj {
namespace {

/// With Winitzki's approximation of the inverse of erf, which is what ONNX means by it.
Expr probit(const Expr& probability) {
  constexpr double kA = 0.147;
  const Expr x = 2 * probability - 1;
  const Expr logarithm = log((1 - x) * (1 + x));
  const Expr middle = 2 / (std::numbers::pi * kA) + 0.5 * logarithm;
  const Expr magnitude = sqrt(2 * (sqrt(middle * middle - logarithm / kA) - middle));
  return select(x < 0, -magnitude, magnitude);
}

/// A softmax in which scores of zero stay zero.
Array softmax_of_nonzero(const Array& scores) {
  constexpr double kLeastScore = 1e-7;
  const auto power = [](const Expr& score, const Expr& highest) {
    return select(abs(score) > kLeastScore, exp(score - highest), 0);
  };
  const Array powers = map(power, scores, reduce(Reduction::Max, scores, {1}));
  const Dim& count = scores.dim(1);
  const auto share = [&](const Expr& part, const Expr& sum) {
    return select(equal(sum, 0), 1 / cast(count, sum.dtype()), part / sum);
  };
  return map(share, powers, reduce(Reduction::Sum, powers, {1}));
}

}  // namespace

Transform read_transform(OnnxNode& node) {
  return static_cast<Transform>(
      node.choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}));
}

Array transformed(const Array& scores, Transform transform) {
  switch (transform) {
    case Transform::Softmax: return softmax(scores, {1});
    case Transform::Logistic: return map(sigmoid, scores);
    case Transform::SoftmaxZero: return softmax_of_nonzero(scores);
    case Transform::Probit: return map(probit, scores);
    default: return scores;
  }
}

Array as_rows(const Array& x) {
  if (x.rank() < 2) return reshape(x, {1, x.size()});
  return reshape(x, {x.dim(0), product(subrange(x.shape(), 1))});
}

Array read_samples(OnnxNode& node) {
  const Array x = as_rows(node.input(0));
  return x.dtype() == DType::F64 ? x : cast(x, DType::F32);
}

Tensor one_list_of(OnnxNode& node, const std::vector<std::string_view>& names) {
  Tensor list;
  for (const std::string_view name : names) {
    if (!node.has(name)) continue;
    const Tensor& values = node.tensor(name);
    if (list.size() > 0 && values.size() > 0)
      invalid_model("only one of {} may be set", join(names));
    if (list.size() == 0) list = values.reshaped({values.size()});
  }
  return list;
}

Array read_labels(OnnxNode& node) {
  const Tensor labels =
      one_list_of(node, {"classlabels_strings", "classlabels_ints", "classlabels_int64s"});
  if (labels.size() == 0) invalid_model("it has no class labels");
  return node.builder().constant(labels);
}

Array both_classes(const Array& scores, double total) {
  return scores.builder().compute(scores.dtype(), {scores.dim(0), 2}, [&](const Coordinates& i) {
    const Expr second = scores.at({i[0], 0});
    return select(equal(i[1], 0), total - second, second);
  });
}

Array best_label(const Array& scores, const Array& labels) {
  Builder& builder = scores.builder();
  const Dim count = builder.require_equal(labels.size(), scores.dim(1), "the number of labels");
  if (count == 2) {
    return builder.compute(labels.dtype(), {scores.dim(0)}, [&](const Coordinates& i) {
      return select(scores.at({i[0], 1}) > scores.at({i[0], 0}), labels.at({1}), labels.at({0}));
    });
  }
  const Array highest = reduce(Reduction::Max, scores, {1}, false);
  const Array best = builder.compute(DType::I64, highest.shape(), [&](const Coordinates& i) {
    const Coordinates k = make_coordinates({count});
    const Expr is_lower = scores.at({i[0], k[0]}) < highest.at(i);
    return reduce(Reduction::Min, whole_ranges(k), select(is_lower, count - 1, k[0]));
  });
  return take(labels, 0, best);
}

}  // namespace oj
