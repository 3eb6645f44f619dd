// Conversions that no kernel can make: to and from strings, complex numbers and raw bits.
#include <array>
#include <charconv>
#include <cmath>

#include "core/base/cancellation.h"
#include "core/base/text.h"
#include "core/base/util.h"
#include "core/runtime/routine.h"

namespace oj {
namespace {

// The smallest double, written without an exponent, takes 327 characters.
constexpr size_t kLongestNumber = 400;

/// The shortest plain decimal that reads back as `number`.
template <class T>
std::string to_text(T number) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(number)) return "NaN";
    if (std::isinf(number)) return number < 0 ? "-INF" : "INF";
    std::array<char, kLongestNumber> text;
    return {text.data(),
            std::to_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed)
                .ptr};
  } else {
    return std::to_string(number);
  }
}

template <class T>
bool parse(std::string_view text, T& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

template <class T>
T from_text(std::string_view original) {
  std::string_view text = trimmed(original);
  if (text.starts_with('+')) text.remove_prefix(1);
  T number{};
  if (parse(text, number)) return number;

  // A fraction for an integer is cut off, and a float that is out of range is infinite or zero.
  long double wide = 0;
  using Limits = std::numeric_limits<T>;
  if (parse(text, wide) &&
      (!Limits::is_integer || (wide >= Limits::min() && wide < Limits::max()))) {
    return static_cast<T>(wide);
  }
  run_failure("cannot read '{}' as {}", original, dtype_of<T>());
}

std::vector<Datum> to_strings(std::span<Datum> inputs) {
  const Tensor& numbers = inputs[0].tensor;
  return {visit_arithmetic(numbers.dtype(), [&]<class T>(T) {
    const Tensor aligned = numbers.clone();
    std::string text;
    return Tensor::of_strings(numbers.shape(), [&](int64_t i) -> std::string_view {
      return text = to_text(aligned.data<T>()[i]);
    });
  })};
}

template <class T>
std::vector<Datum> from_strings(std::span<Datum> inputs) {
  const Tensor& texts = inputs[0].tensor;
  const Tensor numbers = Tensor::uninitialized(dtype_of<T>(), texts.shape());
  Pacer pacer;
  for (int64_t i = 0; i < texts.size(); ++i) {
    pacer.spend(50);
    numbers.data<T>()[i] = from_text<T>(texts.string_at(i));
  }
  return {numbers};
}

/// The same memory as floats, with a last axis for the real and the imaginary part.
std::vector<Datum> complex_to_pairs(std::span<Datum> inputs) {
  const Tensor& x = inputs[0].tensor;
  const DType real = x.dtype() == DType::C64 ? DType::F32 : DType::F64;
  return {Tensor(real, concatenated(x.shape(), {2}), x.storage())};
}

std::vector<Datum> pairs_to_complex(std::span<Datum> inputs) {
  const Tensor& x = inputs[0].tensor;
  const DType complex = x.dtype() == DType::F32 ? DType::C64 : DType::C128;
  return {Tensor(complex, subrange(x.shape(), 0, x.rank() - 1), x.storage())};
}

/// Inputs: a tensor, and the number of another type of the same width.
std::vector<Datum> reinterpret(std::span<Datum> inputs) {
  const Tensor& x = inputs[0].tensor;
  return {Tensor(static_cast<DType>(inputs[1].tensor.integer_at(0)), x.shape(), x.storage())};
}

constexpr std::array kRoutines{
    plain_routine<to_strings>("to_strings"),
    plain_routine<from_strings<float>>("strings_to_float32"),
    plain_routine<from_strings<double>>("strings_to_float64"),
    plain_routine<from_strings<int64_t>>("strings_to_int64"),
    plain_routine<from_strings<uint64_t>>("strings_to_uint64"),
    plain_routine<complex_to_pairs>("complex_to_pairs"),
    plain_routine<pairs_to_complex>("pairs_to_complex"),
    plain_routine<reinterpret>("reinterpret"),
};

}  // namespace

std::span<const RoutineEntry> convert_routines() { return kRoutines; }

}  // namespace oj
