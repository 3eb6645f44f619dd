#include "bindings/python/native/support.h"

#include <unistd.h>

namespace onnxjit::python {

py::object package_attribute(const char* module, const char* name) {
  return py::module_::import((std::string("onnxjit.") + module).c_str()).attr(name);
}

py::str decode(std::string_view text) {
  const auto size = static_cast<Py_ssize_t>(text.size());
  PyObject* result = PyUnicode_DecodeUTF8(std::data(text), size, "surrogateescape");
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(result);
}

std::string encode(py::handle text) {
  if (py::isinstance<py::bytes>(text)) return py::reinterpret_borrow<py::bytes>(text);
  if (!py::isinstance<py::str>(text)) {
    throw py::type_error("expected a str, but got " + std::string(py::repr(text)));
  }
  PyObject* bytes = PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape");
  if (bytes == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::bytes>(bytes);
}

GilHold::GilHold() noexcept {
  try {
    state_ = PyGILState_Ensure();
  } catch (...) {
    for (;;) pause();  // As in GilRelease::reacquire.
  }
}

void GilRelease::release() {
  if (saved_ == nullptr) saved_ = PyEval_SaveThread();
}

void GilRelease::reacquire() noexcept {
  if (saved_ == nullptr) return;
  try {
    PyEval_RestoreThread(saved_);
  } catch (...) {
    // An exiting interpreter ends a daemon thread here by unwinding it, through destructors that
    // need the GIL. Waiting for the process to end is what Python itself does from 3.14 on.
    for (;;) pause();
  }
  saved_ = nullptr;
}

}  // namespace onnxjit::python
