#pragma once

// What convolutions and their transposes share.

#include "core/onnx/ops/common/window.h"

namespace oj {

/// The spatial sizes of `weights`, which have to agree with the attribute "kernel_shape".
Shape kernel_of(OnnxNode& node, const Array& weights);

/// How many of `channels` each group has.
Dim share_of(Builder& builder, const Dim& channels, int64_t groups);

Coordinates framed(const Dim& first, const Coordinates& middle, const Dim& last);

/// The element of a channels-last tensor, or zero outside its spatial axes.
Expr padded_at(const Array& x, const Dim& image, const Coordinates& position, const Dim& channel,
               const Expr& mask = true);

/// Adds the node's third input, if it has one, to the channels of `y`.
Array add_bias(OnnxNode& node, const Array& y);

}  // namespace oj
