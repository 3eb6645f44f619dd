// Pooling over regions of interest, whose bins are as large as the data says.
#include <array>
#include <cmath>

#include "core/runtime/routine_support.h"

namespace oj {
namespace {

// No real region takes more samples than this along one side of a bin.
constexpr int64_t kMostSamples = int64_t{1} << 20;

// A bin with more samples than this is summed in f64.
constexpr int64_t kLongestPlainSum = 64;

/// A point between two pixels of one axis.
template <class T>
struct Sample {
  int64_t low;
  int64_t high;
  T fraction;
};

/// One side of a bin: the samples that fall on the image, out of how many.
template <class T>
struct BinSide {
  std::vector<Sample<T>> samples;
  int64_t count = 0;
};

/// Inputs: images with their channels last, the two corners (x, y) of each region, and the image
/// that each is in. The result has its channels last too.
class PoolRegions {
 public:
  explicit PoolRegions(const Attributes& attributes)
      : bins_(attributes.at("bins").integers()),
        sampling_(attributes.at("sampling").integer_at(0)),
        least_side_(attributes.at("least_side").real_at(0)),
        takes_max_(attributes.at("max").integer_at(0) != 0),
        interpolates_(attributes.at("interpolates").integer_at(0) != 0) {}

  std::vector<Datum> operator()(std::span<Datum> inputs, const RoutineContext& context) const {
    const Tensor& images = inputs[0].tensor;
    const int64_t count = inputs[2].tensor.size();
    const Tensor result =
        Tensor::zeros(images.dtype(), {count, bins_[0], bins_[1], images.shape()[3]});
    share_work(context, count, 4 * floor_div(result.size(), count),
               [&](int64_t i, int64_t end, int) {
                 for (; i < end; ++i) {
                   if (images.dtype() == DType::F32) {
                     pool_region<float>(inputs, i, result);
                   } else {
                     pool_region<double>(inputs, i, result);
                   }
                 }
               });
    return {result};
  }

 private:
  /// The whole pixels that MaxRoiPool gives a bin.
  template <class T>
  static BinSide<T> covered(T begin, T size, int64_t bin, int64_t extent) {
    const auto pixel = [&](T offset) {
      return static_cast<int64_t>(std::fmin(std::fmax(begin + offset, 0), extent));
    };
    BinSide<T> side;
    const int64_t end = pixel(std::ceil(static_cast<T>(bin + 1) * size));
    for (int64_t i = pixel(std::floor(static_cast<T>(bin) * size)); i < end; ++i) {
      side.samples.push_back({i, i, 0});
    }
    side.count = std::ssize(side.samples);
    return side;
  }

  template <class T>
  BinSide<T> sampled(T begin, T size, int64_t bin, int64_t extent) const {
    const T count = sampling_ > 0 ? static_cast<T>(sampling_) : std::fmax(std::ceil(size), T{0});
    if (count > kMostSamples) run_failure("a region is too large to sample");
    BinSide<T> side{.count = static_cast<int64_t>(count)};
    for (int64_t i = 0; i < side.count && extent > 0; ++i) {
      const T position =
          begin + static_cast<T>(bin) * size + (static_cast<T>(i) + T{0.5}) * size / count;
      if (!(position >= -1 && position <= static_cast<T>(extent))) continue;
      const T inside = std::clamp(position, T{0}, static_cast<T>(extent - 1));
      const int64_t low = std::min(static_cast<int64_t>(inside), extent - 1);
      side.samples.push_back({low, std::min(low + 1, extent - 1), inside - static_cast<T>(low)});
    }
    return side;
  }

  template <class T>
  std::vector<BinSide<T>> divide(T begin, T end, int64_t bins, int64_t extent) const {
    // The side is widened, not its end moved: `begin + 1 - begin` can round up to a second sample.
    const T size = std::max(end - begin, static_cast<T>(least_side_)) / static_cast<T>(bins);
    std::vector<BinSide<T>> sides(static_cast<size_t>(bins));
    for (int64_t bin = 0; bin < bins; ++bin) {
      sides[bin] =
          interpolates_ ? sampled(begin, size, bin, extent) : covered(begin, size, bin, extent);
    }
    return sides;
  }

  template <class T>
  void pool_region(std::span<Datum> inputs, int64_t region, const Tensor& result) const {
    const Extents& shape = inputs[0].tensor.shape();
    const int64_t index = inputs[2].tensor.integer_at(region);
    if (index < 0 || index >= shape[0]) run_failure("batch index {} is out of range", index);
    const T* image = inputs[0].tensor.data<T>() + index * shape[1] * shape[2] * shape[3];
    const T* corners = inputs[1].tensor.data<T>() + region * 4;
    const auto columns = divide(corners[0], corners[2], bins_[1], shape[2]);
    T* next = result.data<T>() + region * bins_[0] * bins_[1] * shape[3];
    Pacer pacer;
    for (const BinSide<T>& row : divide(corners[1], corners[3], bins_[0], shape[1])) {
      for (const BinSide<T>& column : columns) {
        if (row.count * column.count <= kLongestPlainSum) {
          pool_bin(image, shape[2], row, column, std::span(next, shape[3]), pacer);
        } else {
          std::vector<double> wide(shape[3]);
          pool_bin(image, shape[2], row, column, std::span(wide), pacer);
          std::ranges::transform(wide, next, [](double sum) { return static_cast<T>(sum); });
        }
        next += shape[3];
      }
    }
  }

  /// Fills `bin`, which starts as zeros, with a value for each channel.
  template <class T, class Sum>
  void pool_bin(const T* image, int64_t width, const BinSide<T>& row, const BinSide<T>& column,
                std::span<Sum> bin, Pacer& pacer) const {
    const int64_t count = row.count * column.count;
    const bool all_inside = std::ssize(row.samples) * std::ssize(column.samples) == count;
    if (takes_max_ && all_inside && count > 0) std::ranges::fill(bin, -INFINITY);
    const auto take = [&](int64_t y, int64_t x, T weight) {
      const T* pixel = image + (y * width + x) * std::ssize(bin);
      if (takes_max_) {
        for (Sum& value : bin) value = std::max<Sum>(value, *pixel++ * weight);
      } else {
        const Sum share = weight / static_cast<Sum>(count);
        for (Sum& value : bin) value += *pixel++ * share;
      }
    };
    for (const Sample<T>& y : row.samples) {
      pacer.spend(std::ssize(column.samples) * (std::ssize(bin) + 8));
      for (const Sample<T>& x : column.samples) {
        take(y.low, x.low, (1 - y.fraction) * (1 - x.fraction));
        if (!interpolates_) continue;
        take(y.low, x.high, (1 - y.fraction) * x.fraction);
        take(y.high, x.low, y.fraction * (1 - x.fraction));
        take(y.high, x.high, y.fraction * x.fraction);
      }
    }
  }

  Extents bins_;
  int64_t sampling_;
  double least_side_;
  bool takes_max_;
  bool interpolates_;
};

constexpr std::array kRoutines{prepared_routine<PoolRegions>("pool_regions")};

}  // namespace

std::span<const RoutineEntry> regions_routines() { return kRoutines; }

}  // namespace oj
