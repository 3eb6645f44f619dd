#pragma once

#include <string>

#include "core/runtime/signature.h"

namespace oj {

/// onnx-mlir's name for a type: "f32", "ui8", "i1".
std::string signature_type(DType dtype);

/// JSON whose every space matters: clients take it apart by searching for text.
std::string input_signature_json(const Signature& signature);
std::string output_signature_json(const Signature& signature);

}  // namespace oj
