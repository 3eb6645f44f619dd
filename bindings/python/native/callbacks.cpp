#include "bindings/python/native/callbacks.h"

#include <sys/syscall.h>
#include <unistd.h>

namespace onnxjit::python {

// Python handles signals on the main thread alone. A run that gets this far is not brief, whatever
// the last one was, so it also lets go of the GIL.
bool poll_signals(void* callbacks) {
  auto& call = *static_cast<Callbacks*>(callbacks);
  if (syscall(SYS_gettid) == getpid()) {
    call.in_python([] {
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    });
  }
  call.gil.release();
  return call.error != nullptr;
}

double to_timeout(py::handle timeout) {
  if (timeout.is_none()) return 0;
  const double seconds = py::float_(py::reinterpret_borrow<py::object>(timeout));
  return seconds == 0 ? -1 : seconds;
}

const CancelToken* to_token(py::handle cancel) {
  if (cancel.is_none()) return nullptr;
  if (!py::isinstance<CancelToken>(cancel))
    throw py::type_error("cancel must be an onnxjit.CancelToken");
  return &cancel.cast<const CancelToken&>();
}

}  // namespace onnxjit::python
