#include "core/onnx/ops/common/window.h"

namespace oj {
namespace {

enum class AutoPad : uint8_t { NotSet, SameUpper, SameLower, Valid };

// Keeps products of these attributes far from overflow.
constexpr int64_t kLargestAttribute = INT32_MAX;

std::vector<int64_t> read_list(OnnxNode& node, const char* name, size_t length, int64_t least) {
  std::vector<int64_t> values = node.integers(name);
  if (values.empty()) values.assign(length, least);
  const auto is_valid = [&](int64_t value) { return value >= least && value <= kLargestAttribute; };
  if (values.size() != length || !std::ranges::all_of(values, is_valid)) {
    invalid_model("attribute '{}' must be {} numbers of at least {}, but is {}", name, length,
                  least, bracketed(values));
  }
  return values;
}

AutoPad read_auto_pad(OnnxNode& node) {
  return static_cast<AutoPad>(
      node.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""}) % 4);
}

Window read_axes(OnnxNode& node, const Array& x, const Shape& kernel) {
  const size_t rank = kernel.size();
  if (rank == 0 || x.rank() != rank + 2)
    invalid_model("a kernel with {} axes does not fit {}", rank, x.type());
  const auto strides = read_list(node, "strides", rank, 1);
  const auto dilations = read_list(node, "dilations", rank, 1);
  auto pads = read_list(node, "pads", 2 * rank, 0);
  if (read_auto_pad(node) == AutoPad::Valid) pads.assign(2 * rank, 0);
  return map_to_vector(axis_range(0, rank), [&](size_t i) {
    node.builder().check(is_less(0, kernel[i]), "the kernel has an axis of size {}", {kernel[i]});
    return WindowAxis{x.shape()[i + 2], kernel[i], strides[i],
                      dilations[i],     pads[i],   pads[i + rank]};
  });
}

void share_padding(WindowAxis& axis, const Dim& total, bool more_at_end) {
  axis.pad_begin = more_at_end ? floor_div(total, 2) : total - floor_div(total, 2);
  axis.pad_end = total - axis.pad_begin;
}

}  // namespace

Range WindowAxis::taps_within(const Dim& window, const Dim& tap, const Dim& begin,
                              const Dim& end) const {
  const Dim first = position(window, 0);
  return {tap, max(ceil_div(begin - first, dilation), 0),
          min(ceil_div(end - first, dilation), kernel)};
}

Window read_window(OnnxNode& node, const Array& x, const Shape& kernel) {
  Window window = read_axes(node, x, kernel);
  const AutoPad auto_pad = read_auto_pad(node);
  const bool rounds_up = node.flag("ceil_mode");
  for (WindowAxis& axis : window) {
    if (auto_pad == AutoPad::SameUpper || auto_pad == AutoPad::SameLower) {
      axis.output = ceil_div(axis.input, axis.stride);
      const Dim total = max((axis.output - 1) * axis.stride + axis.span() - axis.input, 0);
      share_padding(axis, total, auto_pad == AutoPad::SameUpper);
      continue;
    }
    const Dim room = axis.input + axis.pad_begin + axis.pad_end - axis.span();
    Dim count = floor_div(room, axis.stride) + 1;
    // Rounding up never adds a window that starts in the padding at the end.
    if (rounds_up)
      count = min(ceil_div(room, axis.stride) + 1,
                  max(ceil_div(axis.input + axis.pad_begin, axis.stride), count));
    node.builder().check(is_less_equal(0, count), "a window of {} does not fit an axis of size {}",
                         {axis.span(), axis.input});
    axis.output = max(count, 0);
  }
  return window;
}

Window read_transposed_window(OnnxNode& node, const Array& x, const Shape& kernel) {
  Window window = read_axes(node, x, kernel);
  const AutoPad auto_pad = read_auto_pad(node);
  const auto extra = read_list(node, "output_padding", window.size(), 0);
  const std::vector<int64_t> wanted = node.integers("output_shape");
  if (!wanted.empty() && wanted.size() < window.size())
    invalid_model("attribute 'output_shape' is too short");
  for (size_t i = 0; i < window.size(); ++i) {
    WindowAxis& axis = window[i];
    const Dim full = (axis.input - 1) * axis.stride + axis.span() + extra[i];
    Dim size = full - axis.pad_begin - axis.pad_end;
    if (!wanted.empty() || auto_pad == AutoPad::SameUpper || auto_pad == AutoPad::SameLower) {
      size = wanted.empty() ? axis.input * axis.stride : wanted[wanted.size() - window.size() + i];
      share_padding(axis, max(full - size, 0), auto_pad == AutoPad::SameUpper);
    }
    node.builder().check(is_less_equal(0, size), "the output would have an axis of size {}",
                         {size});
    axis.output = max(size, 0);
  }
  return window;
}

Shape output_sizes(const Window& window) {
  return map_to_vector(window, [](const WindowAxis& axis) { return axis.output; });
}

}  // namespace oj
