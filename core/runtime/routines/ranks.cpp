// Routines on a tensor whose rank only the run knows.
#include <array>

#include "core/runtime/routine_support.h"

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

/// Between f32 and f16 or bf16. Inputs: the tensor, and one of the type that is wanted.
std::vector<Datum> convert_floats(std::span<Datum> inputs) {
  const Tensor& source = inputs[0].tensor;
  const DType dtype = inputs[1].tensor.dtype();
  if (source.dtype() == dtype) return {source};
  const Tensor result = Tensor::uninitialized(dtype, source.shape());
  Pacer pacer;
  for (int64_t i = 0; i < source.size(); ++i) {
    pacer.spend(4);
    const auto number = static_cast<float>(source.real_at(i));
    if (dtype == DType::F32) {
      result.data<float>()[i] = number;
    } else {
      result.data<uint16_t>()[i] = dtype == DType::F16 ? f32_to_f16(number) : f32_to_bf16(number);
    }
  }
  return {result};
}

constexpr std::array kRoutines{
    plain_routine<convert_floats>("convert_floats"),
    plain_routine<has_shape>("has_shape"),
    plain_routine<flatten>("flatten"),
    plain_routine<squeeze>("squeeze"),
};

}  // namespace

std::span<const RoutineEntry> ranks_routines() { return kRoutines; }

}  // namespace oj
