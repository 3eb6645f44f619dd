#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "core/base/format.h"

namespace oj {

enum class ErrorKind : uint8_t {
  InvalidModel,  ///< The file is not a valid model.
  Unsupported,   ///< The model is valid, but asks for something that onnxjit cannot do.
  InvalidInput,  ///< The caller's inputs or options do not fit.
  Run,           ///< A run failed: a bad index, a zero divisor, no memory.
  Cancelled,     ///< The caller stopped the run, or its deadline passed.
  Internal,      ///< A bug in onnxjit.
};

/// The one exception type that onnxjit throws on purpose.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const { return kind_; }

  /// The same error, said of `subject`.
  Error about(std::string_view subject) const { return {kind_, format("{}: {}", subject, what())}; }

 private:
  ErrorKind kind_;
};

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, std::string_view pattern, const Args&... arguments) {
  throw Error(kind, oj::format(pattern, arguments...));
}

template <class... Args>
[[noreturn]] void invalid_model(std::string_view pattern, const Args&... arguments) {
  fail(ErrorKind::InvalidModel, pattern, arguments...);
}

template <class... Args>
[[noreturn]] void unsupported(std::string_view pattern, const Args&... arguments) {
  fail(ErrorKind::Unsupported, pattern, arguments...);
}

template <class... Args>
[[noreturn]] void invalid_input(std::string_view pattern, const Args&... arguments) {
  fail(ErrorKind::InvalidInput, pattern, arguments...);
}

template <class... Args>
[[noreturn]] void run_failure(std::string_view pattern, const Args&... arguments) {
  fail(ErrorKind::Run, pattern, arguments...);
}

template <class... Args>
[[noreturn]] void internal_error(std::string_view pattern, const Args&... arguments) {
  fail(ErrorKind::Internal, "internal error: {}", oj::format(pattern, arguments...));
}

}  // namespace oj
