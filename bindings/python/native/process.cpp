#include "bindings/python/native/process.h"

#include "bindings/python/native/records.h"

namespace onnxjit::python {
namespace {

py::list backend_names() {
  py::list names;
  for (const std::string& name : without_gil(list_backends)) names.append(name);
  return names;
}

void forward_message(void* function, oj_log_level level, const char* message) {
  const GilHold gil;
  PyObject* result = PyObject_CallFunction(static_cast<PyObject*>(function), "iy", level, message);
  if (result == nullptr) PyErr_WriteUnraisable(static_cast<PyObject*>(function));
  Py_XDECREF(result);
}

/// The function is never let go of, since another thread may be about to call it.
void set_log_callback(const py::object& function) {
  check(oj_set_log_callback(function.is_none() ? nullptr : forward_message,
                            function.inc_ref().ptr()));
}

}  // namespace

// Finding the devices may log, and may take a while, so whatever can do that lets go of the GIL.
void define_process(py::module_& module) {
  module.def("list_backends", backend_names);
  module.def("is_supported_backend", [](py::handle name) {
    return without_gil([text = encode(name)] { return is_supported_backend(text); });
  });
  module.def("set_backend",
             [](py::handle name) { without_gil([text = encode(name)] { set_backend(text); }); });
  module.def("get_backend", get_backend);
  module.def("enable", enable);
  module.def("disable", disable);
  module.def("is_enabled", is_enabled);
  module.def("set_disabled_ops", [](py::handle types) { set_disabled_ops(encode(types)); });
  module.def("get_disabled_ops", [] { return decode(get_disabled_ops()); });
  module.def("set_seed", set_seed);
  module.def("reset_settings", reset_settings);
  module.def("system_metadata", [] { return to_record(without_gil(system_metadata)); });
  module.def("set_log_level", [](oj_log_level level) { check(oj_set_log_level(level)); });
  module.def("set_log_callback", set_log_callback);
}

}  // namespace onnxjit::python
