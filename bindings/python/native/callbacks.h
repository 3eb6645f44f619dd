#pragma once

#include <onnxjit.hpp>

#include <exception>

#include "bindings/python/native/support.h"

namespace onnxjit::python {

/// What the callbacks of one call into the library need in order to run Python code.
struct Callbacks {
  GilRelease gil;
  std::exception_ptr error;  ///< The first that such code has thrown.

  template <class Function>
  void in_python(const Function& function) noexcept {
    gil.reacquire();
    try {
      if (!error) function();
    } catch (...) {
      error = std::current_exception();
    }
  }
};

/// Lets Ctrl-C through, given some Callbacks.
bool poll_signals(void* callbacks);

/// The C interface reads zero as no limit, where Python reads it as no time.
double to_timeout(py::handle timeout);

/// Null for None.
const CancelToken* to_token(py::handle cancel);

/// Calls `load` without the GIL, and has Ctrl-C stop what it does with `options`.
template <class Function>
auto interruptibly(Options& options, const Function& load, py::handle timeout = py::none(),
                   py::handle cancel = py::none()) {
  Callbacks callbacks;
  options.stop_on(to_timeout(timeout), to_token(cancel), poll_signals, &callbacks);
  callbacks.gil.release();
  std::optional<decltype(load())> result;
  try {
    result.emplace(load());
  } catch (const Error&) {
    if (!callbacks.error) throw;
  }
  callbacks.gil.reacquire();
  if (callbacks.error) std::rethrow_exception(callbacks.error);
  return std::move(*result);
}

}  // namespace onnxjit::python
