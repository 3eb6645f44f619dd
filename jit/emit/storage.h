#pragma once

#include "jit/emit/operations.h"

namespace oj::emit {

/// Converts between an element as it is in memory and its arithmetic type.
Val from_storage(const Val& element, DType stored);
Val to_storage(const Val& value, DType stored);

}  // namespace oj::emit
