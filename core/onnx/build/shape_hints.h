#pragma once

#include <vector>

#include "core/onnx/build/import.h"

namespace oj {

/// Changes the sizes and dim names of a model's inputs as the caller asks. Throws InvalidInput for
/// a hint that fits no input.
void apply_hints(std::vector<Port>& inputs, const Assumptions& assumptions);

}  // namespace oj
