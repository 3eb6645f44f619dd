#pragma once

#include <pybind11/pybind11.h>

#include <string>
#include <string_view>

namespace onnxjit::python {

namespace py = pybind11;

/// The attribute `name` of one of the package's Python modules.
py::object package_attribute(const char* module, const char* name);

/// Text from a model may be any bytes. As with file names, those that are not UTF-8 become lone
/// surrogates, and `encode` restores them. It takes `bytes` too.
py::str decode(std::string_view text);
std::string encode(py::handle text);

/// Lets go of the GIL when told to, and has it back when it is destroyed.
class GilRelease {
 public:
  GilRelease() = default;
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;
  ~GilRelease() { reacquire(); }

  void release();
  void reacquire() noexcept;
  bool is_released() const { return saved_ != nullptr; }

 private:
  PyThreadState* saved_ = nullptr;
};

/// Holds the GIL on any thread, also on one that Python has never seen.
class GilHold {
 public:
  GilHold() noexcept;
  GilHold(const GilHold&) = delete;
  GilHold& operator=(const GilHold&) = delete;
  ~GilHold() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_{};
};

template <class Function>
auto without_gil(const Function& function) {
  GilRelease gil;
  gil.release();
  return function();
}

}  // namespace onnxjit::python
