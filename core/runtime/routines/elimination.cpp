// Determinants and inverses of float64 matrices, which are square in the last two axes.
#include <array>
#include <cmath>
#include <numeric>

#include "core/runtime/routine_support.h"

namespace oj {
namespace {

// This many rows are subtracted from another in one pass over it.
constexpr int64_t kBlock = 4;

using BlockFactors = std::array<double, kBlock>;

[[gnu::always_inline]] inline void subtract_block(double* __restrict x, BlockFactors factors,
                                                  const double* top, int64_t pitch, int64_t count) {
  for (int64_t j = 0; j < count; ++j) {
    x[j] -= (factors[0] * top[j] + factors[1] * top[pitch + j]) +
            (factors[2] * top[2 * pitch + j] + factors[3] * top[3 * pitch + j]);
  }
}

#if defined(__x86_64__)
[[gnu::target("avx")]] void subtract_block_with_avx(double* x, BlockFactors factors,
                                                    const double* top, int64_t pitch,
                                                    int64_t count) {
  subtract_block(x, factors, top, pitch, count);
}
#endif

void subtract_block_on_this_cpu(double* x, BlockFactors factors, const double* top, int64_t pitch,
                                int64_t count) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx")) return subtract_block_with_avx(x, factors, top, pitch, count);
#endif
  subtract_block(x, factors, top, pitch, count);
}

/// Gaussian elimination with pivoting among the columns: A P = L U. It finishes one row at a time,
/// which stays in the L1 cache while the rows above it stream past.
class Factors {
 public:
  explicit Factors(int64_t size) : size_(size), columns_(static_cast<size_t>(size)) {}

  /// Overwrites `matrix` with L below its diagonal and U on and above it. Returns its determinant.
  double factorize(double* matrix) {
    matrix_ = matrix;
    std::iota(columns_.begin(), columns_.end(), 0);
    double determinant = 1;
    for (int64_t i = 0; i < size_; ++i) {
      double* const own = row(i);
      divide_by_upper(own, 0, i, /*skips_zero_pivots=*/true);
      int64_t pivot = i;
      for (int64_t j = i + 1; j < size_; ++j) {
        if (std::abs(own[j]) > std::abs(own[pivot]) || std::isnan(own[j])) pivot = j;
      }
      for (int64_t other = 0; pivot != i && other < size_; ++other)
        std::swap(row(other)[i], row(other)[pivot]);
      std::swap(columns_[i], columns_[pivot]);
      determinant *= pivot == i ? own[i] : -own[i];
    }
    return determinant;
  }

  /// `inverse` starts as zeros. A singular matrix gives infinities or NaN.
  void invert(double* inverse) {
    for (int64_t i = 0; i < size_; ++i) {
      double* const own = inverse + columns_[i] * size_;
      own[i] = 1;
      divide_by_upper(own, i, size_, /*skips_zero_pivots=*/false);
      divide_by_lower(own);
    }
  }

 private:
  double* row(int64_t index) const { return matrix_ + index * size_; }

  /// Takes `x[k]` times row k, for `count` rows from `first` on, from columns `begin` to `end` - 1.
  void subtract_rows(double* x, int64_t first, int64_t count, int64_t begin, int64_t end) {
    pacer_.spend(1 + count * (end - begin));
    const double* const top = row(first);
    if (count == kBlock) {
      return subtract_block_on_this_cpu(x + begin,
                                        {x[first], x[first + 1], x[first + 2], x[first + 3]},
                                        top + begin, size_, end - begin);
    }
    for (int64_t k = 0; k < count; ++k) {
      const double factor = x[first + k];
      for (int64_t j = begin; j < end; ++j) x[j] -= factor * top[k * size_ + j];
    }
  }

  /// Eliminates columns `begin` to `end` - 1 of `x` with the rows of U, and leaves their factors.
  void divide_by_upper(double* x, int64_t begin, int64_t end, bool skips_zero_pivots) {
    for (int64_t first = begin; first < end; first += kBlock) {
      const int64_t last = std::min(first + kBlock, end);
      for (int64_t k = first; k < last; ++k) {
        x[k] /= skips_zero_pivots && row(k)[k] == 0 ? INFINITY : row(k)[k];
        for (int64_t j = k + 1; j < last; ++j) x[j] -= x[k] * row(k)[j];
      }
      subtract_rows(x, first, last - first, last, size_);
    }
  }

  void divide_by_lower(double* x) {
    for (int64_t last = size_; last > 0; last -= kBlock) {
      const int64_t first = std::max<int64_t>(last - kBlock, 0);
      for (int64_t k = last - 1; k > first; --k) {
        for (int64_t j = first; j < k; ++j) x[j] -= x[k] * row(k)[j];
      }
      subtract_rows(x, first, last - first, 0, first);
    }
  }

  int64_t size_;
  double* matrix_ = nullptr;
  std::vector<int64_t> columns_;  // For each column of the factors, which of the matrix it is.
  Pacer pacer_;
};

/// Factorises each of `matrices`, and calls `use` with its number and its determinant.
void for_each_matrix(const Tensor& matrices, const RoutineContext& context,
                     FunctionRef<void(Factors&, int64_t, double)> use) {
  const Tensor copy = matrices.clone();
  const int64_t size = copy.shape().back();
  const int64_t count = element_count(std::span(copy.shape()).first(copy.rank() - 2));
  const int64_t area = saturating_mul(size, size);
  share_work(context, count, saturating_mul(area, size), [&](int64_t i, int64_t end, int) {
    for (Factors factors(size); i < end; ++i)
      use(factors, i, factors.factorize(copy.data<double>() + i * area));
  });
}

std::vector<Datum> determinant(std::span<Datum> inputs, const RoutineContext& context) {
  const Tensor& matrices = inputs[0].tensor;
  const Tensor result =
      Tensor::uninitialized(DType::F64, subrange(matrices.shape(), 0, matrices.rank() - 2));
  for_each_matrix(matrices, context,
                  [&](Factors&, int64_t i, double value) { result.data<double>()[i] = value; });
  return {result};
}

std::vector<Datum> invert_matrices(std::span<Datum> inputs, const RoutineContext& context) {
  const Tensor inverses = Tensor::zeros(DType::F64, inputs[0].tensor.shape());
  if (inverses.size() == 0) return {inverses};
  const int64_t area = inverses.shape().back() * inverses.shape().back();
  for_each_matrix(inputs[0].tensor, context, [&](Factors& factors, int64_t i, double) {
    factors.invert(inverses.data<double>() + i * area);
  });
  return {inverses};
}

constexpr std::array kRoutines{
    threaded_routine<determinant>("determinant"),
    threaded_routine<invert_matrices>("invert_matrices"),
};

}  // namespace

std::span<const RoutineEntry> elimination_routines() { return kRoutines; }

}  // namespace oj
