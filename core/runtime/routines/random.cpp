// The state behind the random operators, whose kernels make their numbers from a key.
#include <array>
#include <atomic>
#include <numeric>
#include <random>

#include "core/runtime/routine_support.h"

namespace oj {
namespace {

/// Gives a new uint64 key each time. With a seed, every session goes through the same ones.
class RandomKey {
 public:
  explicit RandomKey(const Attributes& attributes)
      : seed_(attributes.contains("seed") ? attributes.at("seed").integer_at(0) : entropy()) {}

  std::vector<Datum> operator()(std::span<Datum>, const RoutineContext&) const {
    return {Tensor::scalar(mix(seed_, calls_++))};
  }

 private:
  static uint64_t entropy() {
    std::random_device device;
    return mix(device(), device());
  }

  uint64_t seed_;
  mutable std::atomic<uint64_t> calls_ = 0;
};

/// Draws classes. Inputs, both float64: rows of weights, and rows of numbers in [0, 1).
std::vector<Datum> draw_classes(std::span<Datum> inputs) {
  const Tensor& weights = inputs[0].tensor;
  const Tensor& uniform = inputs[1].tensor;
  const int64_t classes = weights.shape()[1];
  const int64_t draws = uniform.shape()[1];
  const Tensor result = Tensor::uninitialized(DType::I64, uniform.shape());
  std::vector<double> bounds(static_cast<size_t>(classes));
  for (int64_t row = 0; row < weights.shape()[0]; ++row) {
    const double* first = weights.data<double>() + row * classes;
    std::partial_sum(first, first + classes, bounds.begin());
    if (bounds.empty() || !(bounds.back() > 0)) run_failure("row {} has no possible class", row);
    for (int64_t i = row * draws; i < (row + 1) * draws; ++i) {
      const double point = uniform.data<double>()[i] * bounds.back();
      result.data<int64_t>()[i] =
          std::upper_bound(bounds.begin(), bounds.end() - 1, point) - bounds.begin();
    }
  }
  return {result};
}

constexpr std::array kRoutines{
    plain_routine<draw_classes>("draw_classes"),
    prepared_routine<RandomKey>("random_key"),
};

}  // namespace

std::span<const RoutineEntry> random_routines() { return kRoutines; }

}  // namespace oj
