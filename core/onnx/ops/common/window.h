#pragma once

#include <vector>

#include "core/onnx/build/node.h"

namespace oj {

/// How a window slides along one spatial axis.
struct WindowAxis {
  Dim input;
  Dim kernel;
  int64_t stride = 1;
  int64_t dilation = 1;
  Dim pad_begin;
  Dim pad_end;
  Dim output;

  /// The distance from a window's first tap to its last, inclusive.
  Dim span() const { return (kernel - 1) * dilation + 1; }

  /// Where tap `tap` of window `window` falls in the input.
  Dim position(const Dim& window, const Dim& tap) const {
    return window * stride - pad_begin + tap * dilation;
  }

  /// The values of `tap` for which window `window` falls on positions `begin` to `end` - 1.
  Range taps_within(const Dim& window, const Dim& tap, const Dim& begin, const Dim& end) const;
};

using Window = std::vector<WindowAxis>;

/// Reads strides, dilations, pads, auto_pad and ceil_mode, for `kernel` over the axes of `x` from
/// its third on.
Window read_window(OnnxNode& node, const Array& x, const Shape& kernel);

/// The same for a transposed convolution, with output_padding and output_shape.
Window read_transposed_window(OnnxNode& node, const Array& x, const Shape& kernel);

Shape output_sizes(const Window& window);

/// ONNX's Conv of `x` with `weights`, without a bias. The sums have the element type `dtype`.
Array convolve(OnnxNode& node, const Array& x, const Array& weights, DType dtype);

}  // namespace oj
