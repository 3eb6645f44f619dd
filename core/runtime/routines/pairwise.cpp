// A support vector classifier's decisions between each two classes.
#include <array>
#include <cmath>
#include <numeric>

#include "core/runtime/routine_support.h"

namespace oj {
namespace {

/// Finds the probabilities `p` of the classes that best agree with `odds`, in which element (i, j)
/// is that of class i against class j. This is the second method of Wu, Lin and Weng, and it stops
/// where LIBSVM does, since models are checked against that.
void couple(const std::vector<double>& odds, std::span<double> p) {
  const size_t count = p.size();
  std::vector<double> q(count * count);
  for (size_t i = 0; i < count; ++i) {
    for (size_t j = 0; j < count; ++j) {
      if (i == j) continue;
      q[i * count + i] += odds[j * count + i] * odds[j * count + i];
      q[i * count + j] = -odds[j * count + i] * odds[i * count + j];
    }
  }
  std::ranges::fill(p, 1.0 / static_cast<double>(count));
  const double tolerance = 0.005 / static_cast<double>(count);
  std::vector<double> qp(count);
  for (size_t round = 0; round < std::max<size_t>(count, 100); ++round) {
    for (size_t i = 0; i < count; ++i)
      qp[i] = std::inner_product(p.begin(), p.end(), &q[i * count], 0.0);
    double pqp = std::inner_product(p.begin(), p.end(), qp.begin(), 0.0);
    if (std::ranges::all_of(qp, [&](double x) { return std::abs(x - pqp) < tolerance; })) return;
    for (size_t i = 0; i < count; ++i) {
      const double step = (pqp - qp[i]) / q[i * count + i];
      p[i] += step;
      pqp = (pqp + step * (step * q[i * count + i] + 2 * qp[i])) / ((1 + step) * (1 + step));
      for (size_t j = 0; j < count; ++j) {
        qp[j] = (qp[j] + step * q[i * count + j]) / (1 + step);
        p[j] /= 1 + step;
      }
    }
  }
}

/// Takes the float64 kernel matrix of the samples and the support vectors. Gives each class's
/// wins, and its probability if the model is calibrated or else each pair's margin.
class PairwiseClassify {
 public:
  explicit PairwiseClassify(const Attributes& attributes)
      : starts_(attributes.at("starts").integers()),
        coefficients_(attributes.at("coefficients").reals()),
        rho_(attributes.at("rho").reals()),
        slopes_(attributes.at("slopes").reals()),
        offsets_(attributes.at("offsets").reals()),
        classes_(std::ssize(starts_) - 1) {}

  std::vector<Datum> operator()(std::span<Datum> inputs, const RoutineContext& context) const {
    const Tensor& kernel = inputs[0].tensor;
    const int64_t rows = kernel.shape()[0];
    const int64_t width = slopes_.empty() ? std::ssize(rho_) : classes_;
    const Tensor wins = Tensor::zeros(DType::I32, {rows, classes_});
    const Tensor scores = Tensor::uninitialized(DType::F64, {rows, width});
    share_work(context, rows, std::ssize(coefficients_), [&](int64_t row, int64_t end, int) {
      for (; row < end; ++row) {
        decide(kernel.data<double>() + row * starts_.back(), wins.data<int32_t>() + row * classes_,
               scores.elements<double>().subspan(row * width, width));
      }
    });
    return {wins, scores};
  }

 private:
  /// What the vectors of class `own` add to its margin with class `other`.
  double contribution(const double* kernel, int64_t own, int64_t other) const {
    const double* row = coefficients_.data() + (other > own ? other - 1 : other) * starts_.back();
    return std::transform_reduce(kernel + starts_[own], kernel + starts_[own + 1],
                                 row + starts_[own], 0.0);
  }

  void decide(const double* kernel, int32_t* wins, std::span<double> scores) const {
    constexpr double kLeastProbability = 1e-7;
    std::vector<double> odds(slopes_.empty() ? 0 : classes_ * classes_);
    for (int64_t i = 0, pair = 0; i < classes_; ++i) {
      for (int64_t j = i + 1; j < classes_; ++j, ++pair) {
        const double margin = rho_[pair] + contribution(kernel, i, j) + contribution(kernel, j, i);
        ++wins[margin > 0 ? i : j];
        if (slopes_.empty()) {
          scores[pair] = margin;
          continue;
        }
        const double chance = 1 / (1 + std::exp(margin * slopes_[pair] + offsets_[pair]));
        odds[i * classes_ + j] = std::clamp(chance, kLeastProbability, 1 - kLeastProbability);
        odds[j * classes_ + i] = 1 - odds[i * classes_ + j];
      }
    }
    if (!slopes_.empty()) couple(odds, scores);
  }

  std::vector<int64_t> starts_;  ///< Of each class's support vectors, and then their number.
  std::vector<double> coefficients_;
  std::vector<double> rho_;
  std::vector<double> slopes_;
  std::vector<double> offsets_;
  int64_t classes_;
};

constexpr std::array kRoutines{prepared_routine<PairwiseClassify>("pairwise_classify")};

}  // namespace

std::span<const RoutineEntry> pairwise_routines() { return kRoutines; }

}  // namespace oj
