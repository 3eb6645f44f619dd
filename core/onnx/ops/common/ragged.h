#pragma once

#include "core/onnx/build/array_ops.h"

namespace oj {

/// A batch of sequences of different lengths, whose tokens follow each other along one axis.
class RaggedBatch {
 public:
  /// `offsets` has where each sequence starts, and then the number of `tokens`.
  RaggedBatch(const Array& offsets, const Dim& tokens);

  /// Int64 of [batch].
  const Array& lengths() const { return lengths_; }

  /// [token, ...] as [batch, position, ...], with zeros after each sequence's end; and back.
  Array pad(const Array& x) const;
  Array unpad(const Array& x) const;

 private:
  Array offsets_;
  Array lengths_;
  Dim tokens_;
  Dim longest_;
};

}  // namespace oj
