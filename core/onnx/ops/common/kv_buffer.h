#pragma once

#include "core/onnx/build/array_ops.h"

namespace oj {

/// Keys or values, as [batch, head, position, channel], once new positions have joined a KV cache.
struct ExtendedCache {
  Array visible;  ///< The past positions and the new ones, which is what attention reads.
  Array present;  ///< The cache to hand on.
};

/// Adds `x` to `past`, if there is one.
///
/// With a `past_length`, past and present share a buffer of a fixed size, of which that many
/// positions are filled. `indirection` may then say which beam's row holds each of them, as
/// [prompt, beam, position].
ExtendedCache extend_cache(const Array& past, const Array& x, const Array& past_length,
                           const Array& indirection);

}  // namespace oj
