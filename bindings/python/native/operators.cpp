#include "bindings/python/native/operators.h"

#include <pybind11/stl.h>
#include <unistd.h>
#include <onnxjit_operator.hpp>

#include "bindings/python/native/values.h"

namespace onnxjit::python {
namespace {

/// A reference that the library may drop on any thread.
std::shared_ptr<const py::object> kept(py::object object) {
  return {new py::object(std::move(object)), [](const py::object* reference) {
            const GilHold gil;
            delete reference;
          }};
}

template <class Function>
auto in_python(const Function& function) {
  const GilHold gil;
  try {
    return function();
  } catch (const py::error_already_set& error) {
    throw RunError(encode(py::str("{}: {}").format(error.type().attr("__name__"), error.value())));
  }
}

/// At exit, Python ends a daemon thread by unwinding it without the GIL. That must not reach our
/// destructors, so the thread waits here for the process to end.
py::object call(const py::object& function, const py::tuple& arguments) {
  PyObject* result = nullptr;
  try {
    result = PyObject_CallObject(function.ptr(), arguments.ptr());
  } catch (...) {
    for (;;) pause();
  }
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

/// Python may keep what it is given, and the library what it gets back, so both are copies.
Value copied(const Value& value) {
  if (value.kind() != OJ_TENSOR || value.dtype() == OJ_STRING) return value;
  Value copy = Value::tensor(value.dtype(), value.shape());
  std::copy_n(static_cast<const char*>(value.data()), value.size() * oj_dtype_size(value.dtype()),
              static_cast<char*>(copy.data()));
  return copy;
}

py::dict attributes_of(const Node& node) {
  py::dict attributes;
  for (const auto& [name, value] : node.attributes)
    attributes[decode(name)] = to_python(copied(value));
  return attributes;
}

oj_dtype dtype_named(const std::string& name) {
  for (oj_dtype dtype = OJ_FLOAT32; oj_dtype_name(dtype) != nullptr; ++dtype) {
    if (name == oj_dtype_name(dtype)) return dtype;
  }
  throw InvalidInput("ONNX has no element type " + name);
}

std::vector<TensorType> infer(const py::object& definition, const Node& node) {
  py::list inputs;
  for (const TensorType& type : node.input_types)
    inputs.append(py::make_tuple(oj_dtype_name(type.dtype), type.shape));
  std::vector<TensorType> outputs;
  for (const py::handle type :
       call(definition.attr("_infer"),
            py::make_tuple(inputs, attributes_of(node), node.outputs.size()))) {
    const auto [name, shape] = type.cast<std::pair<std::string, std::optional<Shape>>>();
    outputs.push_back({dtype_named(name), shape});
  }
  return outputs;
}

std::vector<Value> run(const py::object& kernel, const std::vector<Value>& inputs) {
  py::list arrays;
  for (const Value& input : inputs) arrays.append(to_python(copied(input)));
  std::vector<Value> outputs;
  for (const py::handle array : call(kernel, py::tuple(arrays))) {
    const oj_port port{.kind = OJ_TENSOR,
                       .dtype = is_ready(array, OJ_STRING) ? OJ_STRING : OJ_UNDEFINED};
    outputs.push_back(copied(to_value(array, port)));
  }
  return outputs;
}

}  // namespace

void add_python_operator(Options& options, const py::object& definition) {
  const auto shared = kept(definition);
  const auto rule = [shared](const Node& node) {
    return in_python([&] { return infer(*shared, node); });
  };
  const auto make_kernel = [shared](const Node& node) -> Kernel {
    const auto kernel = in_python(
        [&] { return kept(call(shared->attr("_kernel"), py::make_tuple(attributes_of(node)))); });
    return [kernel](const std::vector<Value>& inputs) {
      return in_python([&] { return run(*kernel, inputs); });
    };
  };
  add_operator(options, {encode(definition.attr("name")), rule, make_kernel,
                         encode(definition.attr("version"))});
}

}  // namespace onnxjit::python
