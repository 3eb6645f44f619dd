#pragma once

#include <onnxjit.hpp>

#include "bindings/onnxruntime/abi.h"

struct OrtTensorTypeAndShapeInfo {
  oj_dtype dtype = OJ_UNDEFINED;
  onnxjit::Shape shape;
  std::vector<std::string> names;  ///< Of the first sizes. The others have none.
  bool has_shape = true;
};

/// A client sees it as the description of a map, a sequence or an optional too.
struct OrtTypeInfo {
  onnxjit::ort::ValueKind kind = onnxjit::ort::ValueKind::Unknown;
  OrtTensorTypeAndShapeInfo tensor;
  oj_dtype key_dtype = OJ_UNDEFINED;
  std::shared_ptr<const OrtTypeInfo> inner;

  static OrtTypeInfo of(const oj_port& port);
  static OrtTypeInfo of(OrtTensorTypeAndShapeInfo tensor);

  /// A sequence or an optional of this, or a map to it.
  OrtTypeInfo within(onnxjit::ort::ValueKind outer, oj_dtype key = OJ_UNDEFINED) const;
};

namespace onnxjit::ort {

ElementType to_element_type(oj_dtype dtype);
oj_dtype to_dtype(ElementType type);

}  // namespace onnxjit::ort
