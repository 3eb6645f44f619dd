// The state behind the random operators, whose kernels make their numbers from a key.
#include <array>
#include <atomic>
#include <numeric>
#include <optional>

#include "core/runtime/random_stream.h"
#include "core/runtime/routine_support.h"

namespace oj {
namespace {

/// Gives a new uint64 key each time. With a seed, every session goes through the same ones.
class RandomKey {
 public:
  explicit RandomKey(const Attributes& attributes)
      : site_(attributes.at("site").integer_at(0)),
        is_shared_(attributes.contains("process_stream")) {
    if (attributes.contains("seed")) seed_ = attributes.at("seed").integer_at(0);
  }

  std::vector<Datum> operator()(std::span<Datum>, const RoutineContext&) const {
    return {Tensor::scalar(is_shared_ && !seed_ ? next_process_key() : next_own_key())};
  }

 private:
  uint64_t next_own_key() const {
    RandomStream::Run* const run = RandomStream::Run::current();
    if (run == nullptr) return mix(seed_.value_or(entropy_), calls_++);
    const std::optional<uint64_t> fallback = run->default_seed();
    return mix(seed_.value_or(fallback ? mix(*fallback, site_) : entropy_),
               run->next_position(this));
  }

  uint64_t site_;
  bool is_shared_;
  std::optional<uint64_t> seed_;
  uint64_t entropy_ = entropy();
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
  Pacer pacer;
  for (int64_t row = 0; row < weights.shape()[0]; ++row) {
    pacer.spend(classes + 20 * draws);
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
