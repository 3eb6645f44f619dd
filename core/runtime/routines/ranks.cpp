// Routines on a tensor whose rank only the run knows.
#include <array>

#include "core/runtime/routine.h"

namespace oj {
namespace {

std::vector<Datum> flatten(std::span<Datum> inputs) {
  const Tensor& tensor = inputs[0].tensor;
  return {tensor.reshaped({tensor.size()})};
}

std::vector<Datum> squeeze(std::span<Datum> inputs) {
  Extents shape = inputs[0].tensor.shape();
  std::erase(shape, 1);
  return {inputs[0].tensor.reshaped(std::move(shape))};
}

/// Inputs: the tensor, and a shape with -1 for any size.
std::vector<Datum> has_shape(std::span<Datum> inputs) {
  const auto fits = [](int64_t size, int64_t wanted) { return wanted < 0 || size == wanted; };
  return {Tensor::scalar(
      std::ranges::equal(inputs[0].tensor.shape(), inputs[1].tensor.integers(), fits))};
}

constexpr std::array kRoutines{
    plain_routine<has_shape>("has_shape"),
    plain_routine<flatten>("flatten"),
    plain_routine<squeeze>("squeeze"),
};

}  // namespace

std::span<const RoutineEntry> ranks_routines() { return kRoutines; }

}  // namespace oj
