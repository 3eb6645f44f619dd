#pragma once

#include "core/base/dim_complexity.h"
#include "core/onnx/build/builder.h"

namespace oj {

/// Gives an array a symbol, which the run reads back, for each size that has become complicated.
/// Equal sizes get the same one.
class PlainSizes {
 public:
  /// Within a node of many inputs, each works on the sizes of all before it, so less is allowed.
  explicit PlainSizes(size_t inputs = 1) : most_atoms_(inputs > kFew ? kFew : kMostAtoms) {}

  bool would_replace(const Dim& size) const { return is_complicated(size, most_atoms_); }
  Array operator()(const Array& array);
  Dim operator()(Builder& builder, const Dim& size);

 private:
  static constexpr int kFew = 16;

  int most_atoms_;
  DimMap<Dim> symbols_;
};

}  // namespace oj
