// Determinants, by Gaussian elimination with partial pivoting.
#include <array>
#include <cmath>

#include "core/base/cancellation.h"
#include "core/base/util.h"
#include "core/runtime/routine.h"

namespace oj {
namespace {

/// Destroys `matrix`, which has `size` rows of `size` elements.
double eliminate(double* matrix, int64_t size, Pacer& pacer) {
  const auto row = [&](int64_t index) { return matrix + index * size; };
  double determinant = 1;
  for (int64_t column = 0; column < size; ++column) {
    int64_t pivot = column;
    for (int64_t i = column + 1; i < size; ++i) {
      if (std::abs(row(i)[column]) > std::abs(row(pivot)[column]) || std::isnan(row(i)[column]))
        pivot = i;
    }
    double* const top = row(column);
    if (pivot != column) std::swap_ranges(top, top + size, row(pivot));
    determinant *= pivot == column ? top[column] : -top[column];
    if (top[column] == 0) continue;
    for (int64_t i = column + 1; i < size; ++i) {
      pacer.spend(size);
      const double factor = row(i)[column] / top[column];
      for (int64_t j = column + 1; j < size; ++j) row(i)[j] -= factor * top[j];
    }
  }
  return determinant;
}

/// Takes float64 matrices, square in the last two axes.
std::vector<Datum> determinant(std::span<Datum> inputs) {
  const Tensor matrices = inputs[0].tensor.clone();
  const int64_t size = matrices.shape().back();
  const Tensor result =
      Tensor::uninitialized(DType::F64, subrange(matrices.shape(), 0, matrices.rank() - 2));
  Pacer pacer;
  for (int64_t i = 0; i < result.size(); ++i) {
    result.data<double>()[i] = eliminate(matrices.data<double>() + i * size * size, size, pacer);
  }
  return {result};
}

constexpr std::array kRoutines{
    plain_routine<determinant>("determinant"),
};

}  // namespace

std::span<const RoutineEntry> determinant_routines() { return kRoutines; }

}  // namespace oj
