// Linear models and support vector machines.
#include <array>

#include "core/onnx/build/indices.h"
#include "core/onnx/ops/common/prediction.h"
#include "core/os/log.h"

namespace oj {
namespace {

/// An attribute as a matrix of `rows` rows.
Array read_matrix(OnnxNode& node, std::string_view name, int64_t rows, DType dtype) {
  const Tensor& values = node.tensor(name);
  if (rows < 1 || values.size() % rows != 0) {
    invalid_model("the {} values of attribute '{}' do not make {} rows", values.size(), name, rows);
  }
  return cast(node.builder().constant(values.reshaped({rows, values.size() / rows})), dtype);
}

/// The product of each row of `x` with each row of `weights`.
Array products(const Array& x, const Array& weights) {
  return matmul(x, transpose(weights, {1, 0}));
}

/// A row of coefficients for each output. A file that declares fewer features than it has
/// coefficients for, as ONNX Runtime's own example does, gets the leading ones, as it does there.
Array read_coefficients(OnnxNode& node, int64_t outputs, const Array& x) {
  Array all = read_matrix(node, "coefficients", outputs, x.dtype());
  const std::optional<int64_t> features = x.dim(1).constant();
  if (!features || *features >= all.dim(1).value()) return all;
  log(LogLevel::Warning, "{} has coefficients for {} features, but its input has only {}",
      node.builder().origin().node, all.dim(1), *features);
  return reshape(slice(reshape(all, {all.size()}), 0, 0, outputs * *features),
                 {outputs, *features});
}

Array linear_scores(OnnxNode& node, int64_t outputs, std::string_view intercepts) {
  const Array x = read_samples(node);
  const Array scores = products(x, read_coefficients(node, outputs, x));
  if (node.reals(intercepts).empty()) return cast(scores, DType::F32);
  return cast(expand(read_matrix(node, intercepts, 1, x.dtype()), scores.shape()) + scores,
              DType::F32);
}

Results classify(OnnxNode& node, const Array& scores, const Array& labels) {
  if (labels.size() == 1) {
    // A lone label is for positive scores, and the others get zero or the empty string.
    const Array column = reshape(scores, {scores.dim(0)});
    const auto label = [&](const Coordinates& i) {
      return select(column.at(i) > 0, labels.item(), 0);
    };
    return {node.builder().compute(labels.dtype(), column.shape(), label),
            transformed(scores, read_transform(node))};
  }
  const Transform transform = read_transform(node);
  if (scores.dim(1) != 1) return {best_label(scores, labels), transformed(scores, transform)};
  // As in ONNX Runtime, the sign picks the label, and an untransformed score has a complement.
  const Array signs = both_classes(scores, 0);
  return {best_label(signs, labels),
          transform == Transform::None ? both_classes(scores, 1) : transformed(signs, transform)};
}

Results linear_regressor(OnnxNode& node) {
  return transformed(linear_scores(node, node.integer("targets"), "intercepts"),
                     read_transform(node));
}

Results linear_classifier(OnnxNode& node) {
  node.ignore("multi_class");  // It tells how the model was trained.
  const Array labels = read_labels(node);
  const int64_t given = std::ssize(node.reals("intercepts"));
  return classify(
      node, linear_scores(node, given > 0 ? given : labels.size().value(), "intercepts"), labels);
}

/// The kernel function of each sample and each of `count` support vectors.
Array kernel_matrix(OnnxNode& node, int64_t count) {
  enum class Kernel : uint8_t { Linear, Polynomial, Radial, Sigmoid };
  const auto kernel =
      static_cast<Kernel>(node.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"}));
  std::vector<double> parameters = node.reals("kernel_params");
  parameters.resize(3);
  const double gamma = parameters[0];
  const Array x = read_samples(node);
  const Array vectors = read_matrix(node, "support_vectors", count, x.dtype());
  node.builder().require_equal(x.dim(1), vectors.dim(1), "the number of features");
  if (kernel == Kernel::Linear) return products(x, vectors);
  if (kernel != Kernel::Radial) {
    const Array inner = products(x, vectors) * gamma + parameters[1];
    return kernel == Kernel::Sigmoid ? apply(Op::Tanh, inner)
                                     : combine(Op::Pow, inner, parameters[2]);
  }
  // From differences, since expanding the square would cancel.
  const Array columns = transpose(vectors, {1, 0});
  return node.builder().compute(x.dtype(), {x.dim(0), count}, [&](const Coordinates& i) {
    const Coordinates k = make_coordinates({columns.dim(0)});
    const Expr difference = x.at({i[0], k[0]}) - columns.at({k[0], i[1]});
    return exp(-gamma * reduce(Reduction::Sum, whole_ranges(k), difference * difference));
  });
}

/// Without support vectors, a machine is a linear model.
Array plain_margins(OnnxNode& node, int64_t outputs) {
  for (const char* name : {"kernel_type", "kernel_params", "support_vectors", "prob_a", "prob_b"})
    node.ignore(name);
  return linear_scores(node, outputs, "rho");
}

Array margins(OnnxNode& node, int64_t count) {
  const Array kernel = kernel_matrix(node, count);
  const Array sums = products(kernel, read_matrix(node, "coefficients", 1, kernel.dtype()));
  return cast(sums + node.real("rho"), DType::F32);
}

Results svm_regressor(OnnxNode& node) {
  const int64_t count = node.integer("n_supports");
  Array scores = count == 0 ? plain_margins(node, 1) : margins(node, count);
  if (node.flag("one_class")) {
    scores = map([](const Expr& x) { return cast(select(x > 0, 1, -1), DType::F32); }, scores);
  }
  return transformed(scores, read_transform(node));
}

Results svm_classifier(OnnxNode& node) {
  const Array labels = read_labels(node);
  const int64_t classes = labels.size().value();
  std::vector<int64_t> starts{0};
  for (const int64_t count : node.integers("vectors_per_class")) {
    starts.push_back(saturating_add(starts.back(), count));
  }
  if (starts.back() == 0) return classify(node, plain_margins(node, classes), labels);

  const int64_t pairs = classes * (classes - 1) / 2;
  const auto list = [&](const char* name) { return Tensor::vector(node.reals(name)); };
  const Attributes attributes{{"starts", Tensor::vector(starts)},
                              {"coefficients", list("coefficients")},
                              {"rho", list("rho")},
                              {"slopes", list("prob_a")},
                              {"offsets", list("prob_b")}};
  const Array kernel = cast(kernel_matrix(node, starts.back()), DType::F64);
  const int64_t calibrated = attributes.at("slopes").size() == 0 ? 0 : pairs;
  if (std::ssize(starts) != classes + 1 || !std::ranges::is_sorted(starts) ||
      attributes.at("coefficients").size() != (classes - 1) * starts.back() ||
      attributes.at("rho").size() != pairs || attributes.at("slopes").size() != calibrated ||
      attributes.at("offsets").size() != calibrated) {
    invalid_model("its attributes do not describe one machine for each pair of {} classes",
                  classes);
  }
  const std::vector<Array> decided = node.builder().call(
      "pairwise_classify", attributes, {kernel},
      {Type::tensor(DType::I32, {kernel.dim(0), classes}),
       Type::tensor(DType::F64, {kernel.dim(0), calibrated > 0 ? classes : pairs})});
  const Array scores = cast(decided[1], DType::F32);
  return {best_label(decided[0], labels),
          transformed(scores.dim(1) == 1 ? both_classes(scores, 0) : scores, read_transform(node))};
}

constexpr auto kOperators = std::to_array<Operator>({
    {"ai.onnx.ml.LinearClassifier", linear_classifier},
    {"ai.onnx.ml.LinearRegressor", linear_regressor},
    {"ai.onnx.ml.SVMClassifier", svm_classifier},
    {"ai.onnx.ml.SVMRegressor", svm_regressor},
});

}  // namespace

std::span<const Operator> svm_and_linear_operators() { return kOperators; }

}  // namespace oj
