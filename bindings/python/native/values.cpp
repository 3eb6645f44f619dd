#include "bindings/python/native/values.h"

#include <algorithm>
#include <string>
#include <vector>

namespace onnxjit::python {
namespace {

static_assert(std::is_same_v<py::ssize_t, int64_t>, "NumPy's shapes are passed as they stand");

/// Asked for on first use, since the narrow types need ml_dtypes, which is slow to import.
py::handle numpy_dtype(oj_dtype dtype) {
  static auto* const known = new std::vector<py::object>;  // Python may end before this would.
  const auto index = static_cast<size_t>(dtype);
  if (index >= known->size()) known->resize(index + 1);
  if (!(*known)[index]) {
    py::object found = package_attribute("_dtypes", "numpy_dtype")(oj_dtype_name(dtype));
    (*known)[index] = std::move(found);
  }
  return (*known)[index];
}

Value to_tensor(py::handle object, oj_dtype dtype) {
  const auto array = py::reinterpret_borrow<py::array>(object);
  if (dtype != OJ_STRING) {
    return Value::make(oj_tensor_borrow, dtype, array.shape(), array.ndim(), array.data(),
                       array.nbytes());
  }
  const auto* elements = static_cast<PyObject* const*>(array.data());
  std::vector<std::string> texts(array.size());
  std::transform(elements, elements + array.size(), texts.begin(), encode);
  return Value::tensor(texts, Shape(array.shape(), array.shape() + array.ndim()));
}

Value to_element(py::handle prepared, const oj_port& port) {
  if (port.key_dtype == OJ_UNDEFINED) return to_tensor(prepared, port.dtype);
  const auto pair = py::reinterpret_borrow<py::tuple>(prepared);
  return Value::map(to_tensor(pair[0], port.key_dtype), to_tensor(pair[1], port.dtype));
}

py::array string_array(const Value& tensor) {
  py::array array(py::dtype("O"), tensor.shape());
  auto* element = static_cast<PyObject**>(array.mutable_data());
  for (const std::string& text : tensor.strings()) {
    Py_XDECREF(std::exchange(*element++, decode(text).release().ptr()));
  }
  return array;
}

py::array to_array(Value tensor) {
  if (tensor.dtype() == OJ_STRING) return string_array(tensor);
  const auto free_tensor = [](PyObject* capsule) {
    oj_value_free(static_cast<oj_value*>(PyCapsule_GetPointer(capsule, nullptr)));
  };
  const py::capsule owner(tensor.get(), nullptr, +free_tensor);
  const oj_value* owned = tensor.release();
  const int64_t* shape = oj_tensor_shape(owned);
  return {py::reinterpret_borrow<py::dtype>(numpy_dtype(oj_tensor_dtype(owned))),
          py::array::ShapeContainer(shape, shape + oj_tensor_rank(owned)), oj_tensor_data(owned),
          owner};
}

py::dict to_dict(const Value& map) {
  const py::list keys = to_array(map.keys()).attr("tolist")();
  const py::list values = to_array(map.values()).attr("tolist")();
  py::dict dict;
  for (size_t i = 0; i < keys.size(); ++i) dict[keys[i]] = values[i];
  return dict;
}

}  // namespace

bool is_ready(py::handle object, oj_dtype dtype) {
  constexpr int kInPlace = int{py::array::c_style} | py::detail::npy_api::NPY_ARRAY_ALIGNED_;
  if (dtype == OJ_STRING || dtype == OJ_UNDEFINED || !py::isinstance<py::array>(object))
    return false;
  const auto array = py::reinterpret_borrow<py::array>(object);
  return (array.flags() & kInPlace) == kInPlace && array.dtype().is(numpy_dtype(dtype));
}

Value to_value(py::handle prepared, const oj_port& port) {
  if (prepared.is_none()) return {};
  if (port.kind != OJ_SEQUENCE) return to_element(prepared, port);
  std::vector<Value> items;
  for (const py::handle item : prepared) items.push_back(to_element(item, port));
  return Value::sequence(items);
}

py::list to_list(std::vector<Value> values) {
  py::list list(values.size());
  for (size_t i = 0; i < values.size(); ++i) list[i] = to_python(std::move(values[i]));
  return list;
}

py::object to_python(Value value) {
  switch (value.kind()) {
    case OJ_TENSOR: return to_array(std::move(value));
    case OJ_SEQUENCE: return to_list(value.items());
    case OJ_MAP: return to_dict(value);
    default: return py::none();
  }
}

}  // namespace onnxjit::python
