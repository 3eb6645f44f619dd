// Inverses of matrices, by Gauss-Jordan elimination with partial pivoting.
#include <array>
#include <cmath>

#include "core/runtime/routine_support.h"

namespace oj {
namespace {

/// Destroys `matrix`. `inverse` starts as zeros. A singular matrix gives infinities or NaN.
void invert(double* matrix, double* inverse, int64_t size) {
  for (int64_t i = 0; i < size; ++i) inverse[i * size + i] = 1;
  Pacer pacer;
  for (int64_t column = 0; column < size; ++column) {
    const auto entry = [&](int64_t row) { return matrix[row * size + column]; };
    int64_t pivot = column;
    for (int64_t row = column + 1; row < size; ++row) {
      if (std::abs(entry(row)) > std::abs(entry(pivot))) pivot = row;
    }
    const double divisor = entry(pivot);
    for (double* side : {matrix, inverse}) {
      double* const top = side + column * size;
      if (pivot != column) std::swap_ranges(top, top + size, side + pivot * size);
      for (int64_t j = 0; j < size; ++j) top[j] /= divisor;
    }
    for (int64_t row = 0; row < size; ++row) {
      if (row == column) continue;
      pacer.spend(2 * size);
      const double factor = entry(row);
      for (double* side : {matrix, inverse}) {
        for (int64_t j = 0; j < size; ++j) side[row * size + j] -= factor * side[column * size + j];
      }
    }
  }
}

/// Takes float64 matrices, square in the last two axes.
std::vector<Datum> invert_matrices(std::span<Datum> inputs, const RoutineContext& context) {
  const Tensor matrices = inputs[0].tensor.clone();
  const Tensor inverses = Tensor::zeros(DType::F64, matrices.shape());
  if (matrices.size() == 0) return {inverses};
  const int64_t size = matrices.shape().back();
  const int64_t area = size * size;
  share_work(context, matrices.size() / area, saturating_mul(area, size),
             [&](int64_t i, int64_t end, int) {
               for (; i < end; ++i)
                 invert(matrices.data<double>() + i * area, inverses.data<double>() + i * area,
                        size);
             });
  return {inverses};
}

constexpr std::array kRoutines{threaded_routine<invert_matrices>("invert_matrices")};

}  // namespace

std::span<const RoutineEntry> inverse_routines() { return kRoutines; }

}  // namespace oj
