// Fourier transforms and filter banks. The last axis of a signal holds its real and imaginary
// parts.
#include <array>

#include "core/onnx/build/indices.h"
#include "core/onnx/build/node.h"

namespace oj {
namespace {

/// The transforms along the last axis but one of the signals that `sample` takes from `x`.
Array fourier(const Array& x, const Shape& shape, FunctionRef<Expr(const Coordinates&)> sample) {
  Builder& builder = x.builder();
  const DType dtype = x.dtype() == DType::F64 ? DType::F64 : DType::F32;
  const Array signals = builder.compute(dtype, concatenated(shape, {2}), sample);
  const Array spectra =
      builder.call(format("fourier_{}", dtype), {}, {signals}, {signals.type()})[0];
  // Half the sampling rate has no phase in a real signal, and rounding must not give it one.
  return builder.compute(dtype, spectra.shape(), [&](const Coordinates& i) {
    const Expr is_real = equal(x.dim(-1), 1) & equal(2 * i[shape.size() - 1], shape.back());
    return select(is_real & equal(i.back(), 1), 0, spectra.at(i));
  });
}

/// Exporters write the phase of a bin as `Atan(imaginary / real)`, and add π if `imaginary > 0`.
/// That is NaN or -π where the imaginary part is exactly zero, which ONNX Runtime's rounding
/// prevents unless the length is a power of two. So there such a part becomes a tiny positive
/// number.
Array with_defined_phases(const Array& spectra) {
  constexpr double kTiny = 1e-30;
  const Expr length = spectra.dim(-2);
  const Expr applies = ~equal(length & (length - 1), 0);
  return spectra.builder().compute(spectra.dtype(), spectra.shape(), [&](const Coordinates& i) {
    const Expr part = spectra.at(i);
    return select(applies & equal(i.back(), 1) & equal(part, 0), kTiny, part);
  });
}

void check_parts(const Array& signal) {
  const Dim& parts = signal.dim(-1);
  signal.builder().check(is_less(0, parts) * is_less(parts, 3),
                         "the last axis must have 1 or 2 elements, but has {}", {parts});
}

Dim positive_input(OnnxNode& node, size_t index, const Dim& fallback, std::string_view what) {
  Builder& builder = node.builder();
  const Dim size =
      node.has_input(index) ? read_scalar(builder, node.input(index).item()) : fallback;
  return at_least(builder, size, 1, what);
}

Results dft(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array given = node.input(0);
  const bool is_inverse = node.flag("inverse");
  const bool is_one_sided = node.flag("onesided");
  const bool makes_real = is_inverse && is_one_sided;
  const size_t axis = given.axis(node.has_input(2) ? builder.demand(node.input(2)).integer_at(0)
                                                   : node.integer("axis", -2));
  const size_t inner = given.axis(-2);
  if (axis > inner) invalid_model("the last axis cannot be transformed");
  check_parts(given);
  const Array x = move_axis(given, axis, inner);
  const Dim& samples = x.dim(-2);
  const Dim length =
      positive_input(node, 1, makes_real ? 2 * (samples - 1) : samples, "the length");

  // The inverse is the conjugate of the transform of the conjugate.
  const auto conjugate = [](const Expr& value, const Expr& applies, const Coordinates& i) {
    return select(applies & equal(i.back(), 1), -value, value);
  };
  const Shape shape = concatenated(subrange(x.shape(), 0, inner), {length});
  Array spectrum = fourier(x, shape, [&](Coordinates i) {
    const Expr is_mirrored = makes_real ? Expr(2 * i[inner]) > length : false;
    if (makes_real) i[inner] = min(i[inner], length - i[inner]);
    const Expr value = x.at(i, (Expr(i[inner]) < samples) & (Expr(i.back()) < x.dim(-1)));
    return conjugate(value, ~is_mirrored & is_inverse, i);
  });
  if (!is_inverse) spectrum = with_defined_phases(spectrum);
  const Dim kept = is_one_sided && !is_inverse ? floor_div(length, 2) + 1 : length;
  const Shape result = concatenated(replaced(shape, inner, kept), {makes_real ? 1 : 2});
  const auto element = [&](const Coordinates& i) {
    return is_inverse ? conjugate(spectrum.at(i), true, i) / length : spectrum.at(i);
  };
  return move_axis(builder.compute(x.dtype(), result, element), inner, axis);
}

Results stft(OnnxNode& node) {
  Builder& builder = node.builder();
  Array x = node.input(0);
  if (x.rank() == 2) x = reshape(x, concatenated(x.shape(), {1}));
  if (x.rank() != 3) invalid_model("the signal must have rank 3");
  check_parts(x);
  const Array window = node.optional_input(2);
  const Dim step = positive_input(node, 1, 0, "the frame step");
  const Dim length = positive_input(node, 3, window ? window.dim(0) : x.dim(1), "the frame length");
  if (window) builder.require_equal(window.dim(0), length, "the length of the window");
  const Dim room = at_least(builder, x.dim(1) - length, 0, "the signal's length beyond one frame");
  const Shape frames{x.dim(0), floor_div(room, step) + 1, length};
  const Array spectra = fourier(x, frames, [&](const Coordinates& i) {
    const Expr sample = x.at({i[0], i[1] * step + i[2], i[3]}, Expr(i[3]) < x.dim(2));
    return window ? sample * window.at({i[2]}) : sample;
  });
  const Dim kept = node.flag("onesided") ? floor_div(length, 2) + 1 : length;
  return cast(slice(with_defined_phases(spectra), 2, 0, kept), x.dtype());
}

Results mel_weight_matrix(OnnxNode& node) {
  Builder& builder = node.builder();
  const Dim bands = at_least(builder, read_scalar(builder, node.input(0).item()), 0, "the bands");
  const Dim length = positive_input(node, 1, 0, "the length");
  const auto number = [&](size_t index) { return cast(node.input(index).item(), DType::F64); };
  // The mel scale is log(1 + f / 700), up to a factor that cancels.
  constexpr double kCornerHertz = 700;
  const Expr low = unary(Op::Log1p, number(3) / kCornerHertz);
  const Expr high = unary(Op::Log1p, number(4) / kCornerHertz);
  const DType dtype = node.dtype("output_datatype");
  const DType real = dtype == DType::F64 ? dtype : DType::F32;  // Bins are small integers.
  const Array edges = builder.compute(real, {bands + 2}, [&](const Coordinates& i) {
    const Expr hertz = kCornerHertz * unary(Op::Expm1, low + (high - low) / (bands + 2) * i[0]);
    return floor(hertz * (length + 1) / number(2));
  });
  const auto triangle = [&](const Coordinates& i) {
    const Expr bin = cast(i[0], real);
    const Expr peak = edges.at({i[1] + 1});
    const Expr foot = select(bin < peak, edges.at({i[1]}), edges.at({i[1] + 2}));
    return select(equal(bin, peak), 1,
                  select(equal(foot, peak), 0, max((bin - foot) / (peak - foot), 0)));
  };
  return cast(builder.compute(real, {floor_div(length, 2) + 1, bands}, triangle), dtype);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"DFT", dft},
    {"MelWeightMatrix", mel_weight_matrix},
    {"STFT", stft},
});

}  // namespace

std::span<const Operator> signal_operators() { return kOperators; }

}  // namespace oj
