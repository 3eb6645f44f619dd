// Writing at positions that come from data.
#include <array>
#include <cmath>
#include <cstring>

#include "core/runtime/routine_support.h"

namespace oj {
namespace {

// With more updates than this, one element may take a long sum.
constexpr int64_t kLongestPlainSum = 256;

/// The runs of `width` elements that are written, one at each offset.
struct Runs {
  std::span<const int64_t> offsets;
  int64_t width;

  /// Calls `function` with the place of each element in the result and among the updates.
  template <class Function>
  void for_each(const Function& function) const {
    Pacer pacer;
    const int64_t length = width;
    for (int64_t update = 0; const int64_t offset : offsets) {
      pacer.spend(length + 4);
      function(offset, update++);
      for (int64_t i = 1; i < length; ++i) function(offset + i, update++);
    }
  }
};

void overwrite(const Tensor& result, const Tensor& updates, const Runs& runs) {
  const int64_t size = byte_size(result.dtype());
  const auto run_bytes = static_cast<size_t>(runs.width * size);
  Pacer pacer;
  for (const std::byte* source = updates.data(); const int64_t offset : runs.offsets) {
    pacer.spend(runs.width + 4);
    std::memcpy(result.data() + offset * size, source, run_bytes);
    source += run_bytes;
  }
}

/// The mean of each element and its updates, which for integers rounds down.
template <class T>
void average(std::span<T> result, const T* updates, const Runs& runs) {
  using Sum = std::conditional_t<std::is_integral_v<T>, __int128_t, long double>;
  std::vector<Sum> sums(result.begin(), result.end());
  std::vector<int64_t> counts(result.size(), 1);
  runs.for_each([&](int64_t place, int64_t update) {
    sums[place] += updates[update];
    ++counts[place];
  });
  runs.for_each([&](int64_t place, int64_t) {
    Sum mean = sums[place] / counts[place];
    if (std::is_integral_v<T> && mean * counts[place] > sums[place]) mean -= 1;
    result[place] = static_cast<T>(mean);
  });
}

/// Adds in f32, and counts the updates of each element. Only if one takes a long sum is it all done
/// again in f64.
void add_floats(std::span<float> result, const float* original, const float* updates,
                const Runs& runs) {
  std::vector<uint8_t> counts(result.size());
  bool is_long = false;
  runs.for_each([&](int64_t place, int64_t update) {
    result[place] += updates[update];
    is_long |= ++counts[place] == 0;
  });
  if (!is_long) return;
  std::vector<double> sums(original, original + result.size());
  runs.for_each([&](int64_t place, int64_t update) { sums[place] += updates[update]; });
  std::ranges::transform(sums, result.begin(), [](double sum) { return static_cast<float>(sum); });
}

template <class T>
void accumulate(std::string_view reduction, std::span<T> result, const T* updates,
                const Runs& runs) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const auto fold = [&](const auto& combine) {
    runs.for_each([&](int64_t place, int64_t update) {
      result[place] = static_cast<T>(combine(result[place], updates[update]));
    });
  };
  if (reduction == "add") {
    fold([](T a, T b) { return static_cast<Wrapping>(a) + static_cast<Wrapping>(b); });
  } else if (reduction == "mul") {
    fold([](T a, T b) { return static_cast<Wrapping>(a) * static_cast<Wrapping>(b); });
  } else if (reduction == "max") {
    fold([](T a, T b) { return a < b || std::isnan(b) ? b : a; });
  } else if (reduction == "min") {
    fold([](T a, T b) { return b < a || std::isnan(b) ? b : a; });
  } else {
    average(result, updates, runs);
  }
}

/// Inputs: the data, row-major offsets into it, and as many equal runs of updates.
class Scatter {
 public:
  explicit Scatter(const Attributes& attributes)
      : reduction_(attributes.at("reduction").string_at(0)) {}

  std::vector<Datum> operator()(std::span<Datum> inputs, const RoutineContext&) const {
    const Tensor result = inputs[0].tensor.clone();
    const Tensor& offsets = inputs[1].tensor;
    const Tensor& updates = inputs[2].tensor;
    if (updates.size() == 0) return {result};
    const Runs runs{offsets.elements<int64_t>(), floor_div(updates.size(), offsets.size())};
    for (const int64_t offset : runs.offsets) {
      if (offset < 0 || offset > result.size() - runs.width)
        run_failure("an index is out of range");
    }
    if (reduction_ == "none") {
      overwrite(result, updates, runs);
    } else if (reduction_ == "add" && result.dtype() == DType::F32 &&
               offsets.size() > kLongestPlainSum) {
      add_floats(result.elements<float>(), inputs[0].tensor.data<float>(), updates.data<float>(),
                 runs);
    } else {
      const bool is_logical_or = result.dtype() == DType::Bool && reduction_ == "add";
      visit_arithmetic(result.dtype(), [&]<class T>(T) {
        accumulate(is_logical_or ? "max" : reduction_, result.elements<T>(), updates.data<T>(),
                   runs);
      });
    }
    return {result};
  }

 private:
  std::string reduction_;
};

constexpr std::array kRoutines{prepared_routine<Scatter>("scatter")};

}  // namespace

std::span<const RoutineEntry> scatter_routines() { return kRoutines; }

}  // namespace oj
