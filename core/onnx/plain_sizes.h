#pragma once

#include "core/onnx/builder.h"

namespace oj {

/// Gives an array a symbol, which the run reads back, for each size that has become intricate.
/// Equal sizes get the same one.
class PlainSizes {
 public:
  Array operator()(const Array& array);

 private:
  DimMap<Dim> symbols_;
};

}  // namespace oj
