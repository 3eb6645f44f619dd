#include <onnxjit.hpp>

#include <exception>
#include <string>
#include <string_view>

#include "bindings/python/native/cache.h"
#include "bindings/python/native/callbacks.h"
#include "bindings/python/native/export.h"
#include "bindings/python/native/generator.h"
#include "bindings/python/native/operators.h"
#include "bindings/python/native/process.h"
#include "bindings/python/native/records.h"
#include "bindings/python/native/session.h"
#include "bindings/python/native/tune.h"
#include "bindings/python/native/values.h"

namespace onnxjit::python {
namespace {

const char* error_class(oj_error_kind kind) {
  switch (kind) {
    case OJ_INVALID_MODEL: return "InvalidModel";
    case OJ_UNSUPPORTED: return "Unsupported";
    case OJ_INVALID_INPUT: return "InvalidInput";
    case OJ_RUN_ERROR: return "RunError";
    case OJ_CANCELLED: return "Cancelled";
    default: return "Error";
  }
}

void translate(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const Error& error) {
    // Unlike a name, a message has to be printable.
    const auto message = py::bytes(error.what()).attr("decode")("utf-8", "backslashreplace");
    py::set_error(package_attribute("_errors", error_class(error.kind())), message);
  }
}

py::list port_records(Ports ports) {
  py::list records;
  for (const oj_port* port : ports) records.append(to_record(*port));
  return records;
}

py::list option_table() {
  py::list rows;
  while (const oj_option_info* row = oj_option_at(rows.size())) rows.append(to_record(*row));
  return rows;
}

double measure_peak(int threads) {
  double flops = 0;
  check(without_gil([&] { return oj_measure_peak(threads, &flops); }));
  return flops;
}

/// `model` is the model itself, or else its path.
Session load(std::string_view model, bool is_path, Options& options, py::handle timeout,
             py::handle cancel) {
  const auto open = [&] {
    return is_path ? ExecutionSession(std::string(model), options)
                   : ExecutionSession::from_bytes(model, options);
  };
  return Session(interruptibly(options, open, timeout, cancel));
}

py::str dump_stage(std::string_view model, bool is_path, Options& options,
                   const std::string& stage) {
  return decode(interruptibly(options, [&] {
    if (is_path) return dump(std::string(model), stage, options);
    const Value text =
        Value::make(oj_dump_bytes, model.data(), model.size(), options.get(), stage.c_str());
    return text.strings().front();
  }));
}

/// `Session::run` as a function of seven arguments, which pybind11's dispatch would take as long to
/// reach as a small model takes to run.
py::object runner(const py::object& session) {
  const auto run = [](PyObject* owner, PyObject* const* x, Py_ssize_t count) -> PyObject* {
    try {
      if (count != 7) throw py::type_error("a runner takes 7 arguments");
      auto* self = static_cast<Session*>(PyCapsule_GetPointer(PyTuple_GET_ITEM(owner, 0), nullptr));
      return self->run(x[0], {x[1], x[2], x[3], x[4], x[5], x[6]}).release().ptr();
    } catch (...) {
      py::detail::try_translate_exceptions();
      return nullptr;
    }
  };
  static PyMethodDef method{
      "run", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(+run)), METH_FASTCALL};
  const py::tuple owner = py::make_tuple(py::capsule(&session.cast<Session&>()), session);
  return py::reinterpret_steal<py::object>(PyCFunction_New(&method, owner.ptr()));
}

TiedState create_state(Session& session, const py::dict& names) {
  std::vector<Tie> ties;
  for (const auto& [output, input] : names) ties.push_back({encode(output), encode(input)});
  return session.create_state(ties);
}

py::list tied_inputs(const TiedState& tied) {
  py::list names;
  for (const std::string& name : tied.state.tied_inputs()) names.append(decode(name));
  return names;
}

py::str signature_json(const Session& session, bool of_outputs) {
  const Value text = Value::make(oj_session_signature_json, session.open()->get(), of_outputs);
  return decode(text.strings().front());
}

py::dict extended_inputs(const Session& session) {
  py::dict inputs;
  for (const oj_port* output : session.open()->outputs()) {
    if (*output->extends != '\0') inputs[decode(output->name)] = decode(output->extends);
  }
  return inputs;
}

Session share(const Session& session) {
  session.open();
  return session;
}

void define_session(py::module_& module) {
  py::class_<TiedState>(module, "State")
      .def("inputs", [](const TiedState& self) { return port_records(self.state.inputs()); })
      .def("outputs", [](const TiedState& self) { return port_records(self.state.outputs()); })
      .def("value", [](const TiedState& self,
                       py::handle input) { return to_python(self.state.value(encode(input))); })
      .def("tied", tied_inputs)
      .def("copy", [](const TiedState& self) { return TiedState{self.state.copy(), self.feeder}; })
      .def("reset", [](TiedState& self) { self.state.reset(); });

  py::class_<Session>(module, "Session")
      .def(py::init(&load))
      .def("runner", runner)
      .def("create_state", create_state)
      .def("share", share)
      .def("digest", [](const Session& self) { return self.open()->digest(); })
      .def("signature_json", signature_json)
      .def("extended_inputs", extended_inputs)
      .def("close", &Session::close)
      .def("inputs", [](const Session& self) { return port_records(self.open()->inputs()); })
      .def("outputs", [](const Session& self) { return port_records(self.open()->outputs()); })
      .def("overridable",
           [](const Session& self) { return port_records(self.open()->overridable()); })
      .def("metadata", [](const Session& self) { return to_record(self.open()->metadata()); })
      .def("backend", [](const Session& self) { return self.open()->backend(); })
      .def("placement", [](const Session& self) { return to_records(self.open()->placement()); })
      .def("threads", [](const Session& self) { return self.open()->threads(); })
      .def("queue_limit",
           [](const Session& self) { return oj_session_queue_limit(self.open()->get()); })
      .def("start_trace",
           [](const Session& self) { check(oj_session_start_trace(self.open()->get())); })
      .def("end_trace",
           [](const Session& self, const std::string& path) {
             check(oj_session_end_trace(self.open()->get(), detail::c_string(path)));
           })
      .def("trim", [](const Session& self) { return self.open()->trim(); })
      .def("stats", [](const Session& self) { return to_record(*self.open()->stats()); });
}

/// Handles, types and the log callback are the process's, so one interpreter alone can have them.
bool refuse_subinterpreter() {
  if (PyInterpreterState_Get() == PyInterpreterState_Main()) return false;
  PyErr_SetString(PyExc_ImportError,
                  "onnxjit cannot be imported in a subinterpreter; under mod_wsgi, set "
                  "WSGIApplicationGroup %{GLOBAL}");
  return true;
}

void define_module(py::module_& module) {
  // From 3.13 on, Python calls PyInit__native in the main interpreter, whichever is importing.
  if (refuse_subinterpreter()) throw py::error_already_set();
  py::register_local_exception_translator(translate);

  py::class_<Options>(module, "Options")
      .def(py::init())
      .def("set", [](Options& self, py::handle name,
                     py::handle value) { self.set(encode(name), encode(value)); })
      .def("add_operator", add_python_operator)
      .def("address", [](Options& self) { return reinterpret_cast<uintptr_t>(self.get()); })
      .def("set_flags", [](Options& self, py::handle flags) { self.flags(encode(flags)); });

  py::class_<CancelToken>(module, "CancelToken",
                          "Stops every run that is given it, once any thread cancels it.")
      .def(py::init())
      .def("cancel", &CancelToken::cancel, "Makes those runs raise Cancelled, now and later.")
      .def_property_readonly("cancelled", &CancelToken::cancelled);

  define_session(module);
  define_generator(module);
  define_cache(module);
  define_tune(module);
  define_process(module);
  define_export(module);
  module.def("version", oj_version);
  module.def("option_table", option_table);
  module.def("measure_peak", measure_peak);
  module.def("dump", dump_stage);
}

}  // namespace
}  // namespace onnxjit::python

PYBIND11_MODULE(bindings, module) { onnxjit::python::define_module(module); }

// In a subinterpreter, pybind11's own entry point waits for a GIL that its thread already holds.
// NOLINTNEXTLINE(bugprone-reserved-identifier): Python names it.
extern "C" PYBIND11_EXPORT PyObject* PyInit__native() {
  return onnxjit::python::refuse_subinterpreter() ? nullptr : PyInit_bindings();
}
