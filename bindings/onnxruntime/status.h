#pragma once

#include <stdexcept>
#include <string>

#include "bindings/onnxruntime/abi.h"

struct OrtStatus {
  onnxjit::ort::ErrorCode code;
  std::string message;
};

namespace onnxjit::ort {

/// An error that has ONNX Runtime's code already.
struct Failure : std::runtime_error {
  Failure(ErrorCode kind, const std::string& message) : runtime_error(message), code(kind) {}

  ErrorCode code;
};

[[noreturn]] void fail(ErrorCode code, const std::string& message);
[[noreturn]] void not_implemented(const std::string& what);

/// The exception that is being handled, with the code that ONNX Runtime has for such a fault.
OrtStatus* current_status() noexcept;

/// Frees a status that a client returned, and throws it if it is a failure.
void throw_status(OrtStatus* status);

}  // namespace onnxjit::ort
