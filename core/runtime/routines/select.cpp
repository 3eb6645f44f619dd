// Routines that pick elements, so that the size of the result depends on the data.
#include <array>

#include "core/runtime/routine.h"

namespace oj {
namespace {

/// The coordinates of the true elements of a bool tensor, with one row for each axis.
std::vector<Datum> nonzero(std::span<Datum> inputs) {
  const Tensor& mask = inputs[0].tensor;
  const std::span<const uint8_t> flags = mask.elements<uint8_t>();
  const int64_t count = mask.size() - std::ranges::count(flags, 0);
  const int64_t rank = std::ssize(mask.shape());
  const Tensor result = Tensor::uninitialized(DType::I64, {rank, count});
  auto* column = result.data<int64_t>();
  for (int64_t position = 0; position < mask.size(); ++position) {
    if (flags[position] == 0) continue;
    for (int64_t axis = rank - 1, rest = position; axis >= 0; rest /= mask.shape()[axis--]) {
      column[axis * count] = rest % mask.shape()[axis];
    }
    ++column;
  }
  return {result};
}

constexpr std::array kRoutines{
    plain_routine<nonzero>("nonzero"),
};

}  // namespace

std::span<const RoutineEntry> select_routines() { return kRoutines; }

}  // namespace oj
