#include "bindings/python/native/values.h"

#include <algorithm>
#include <deque>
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

oj_dtype dtype_of(py::handle array) {
  for (oj_dtype dtype = OJ_FLOAT32; oj_dtype_name(dtype) != nullptr; ++dtype) {
    if (dtype != OJ_STRING && is_ready(array, dtype)) return dtype;
  }
  throw InvalidInput("ONNX has no element type " + std::string(py::str(array.attr("dtype"))));
}

Value to_tensor(py::handle object, oj_dtype dtype) {
  if (dtype == OJ_UNDEFINED) dtype = dtype_of(object);
  const auto array = py::reinterpret_borrow<py::array>(object);
  if (dtype != OJ_STRING) {
    return Value::make(oj_tensor_borrow, dtype, array.shape(), array.ndim(), array.data(),
                       array.nbytes());
  }
  const auto* elements = static_cast<PyObject* const*>(array.data());
  std::vector<const char*> texts(array.size());
  std::vector<size_t> lengths(array.size());
  std::deque<std::string> encoded;
  for (size_t i = 0; i < texts.size(); ++i) {
    // The characters of an ASCII string are its UTF-8.
    const bool is_ascii = PyUnicode_Check(elements[i]) && PyUnicode_IS_COMPACT_ASCII(elements[i]);
    texts[i] = is_ascii ? static_cast<const char*>(PyUnicode_DATA(elements[i]))
                        : encoded.emplace_back(encode(elements[i])).data();
    lengths[i] = is_ascii ? PyUnicode_GET_LENGTH(elements[i]) : encoded.back().size();
  }
  return Value::make(oj_tensor_from_strings, array.shape(), array.ndim(), texts.data(),
                     lengths.data(), texts.size());
}

Value to_element(py::handle prepared, const oj_port& port) {
  if (port.key_dtype == OJ_UNDEFINED) return to_tensor(prepared, port.dtype);
  const auto pair = py::reinterpret_borrow<py::tuple>(prepared);
  return Value::map(to_tensor(pair[0], port.key_dtype), to_tensor(pair[1], port.dtype));
}

py::array string_array(const Value& tensor) {
  py::array array(py::dtype("O"), tensor.shape());
  auto* element = static_cast<PyObject**>(array.mutable_data());
  for (size_t i = 0, count = tensor.size(); i < count; ++i) {
    size_t length = 0;
    const char* text = oj_tensor_string(tensor.get(), i, &length);
    Py_XDECREF(std::exchange(*element++, decode({text, length}).release().ptr()));
  }
  return array;
}

py::object to_array(Value tensor) {
  if (tensor.dtype() == OJ_STRING) return string_array(tensor);
  // A few bytes are copied sooner than an owner for them is made.
  constexpr size_t kLargestCopy = 1024;
  const size_t bytes = tensor.size() * oj_dtype_size(tensor.dtype());
  const bool is_copied = bytes <= kLargestCopy;
  const auto& numpy = py::detail::npy_api::get();
  auto array = py::reinterpret_steal<py::object>(numpy.PyArray_NewFromDescr_(
      numpy.PyArray_Type_, numpy_dtype(tensor.dtype()).inc_ref().ptr(),
      static_cast<int>(oj_tensor_rank(tensor.get())), oj_tensor_shape(tensor.get()), nullptr,
      is_copied ? nullptr : tensor.data(),
      is_copied ? 0 : int{py::detail::npy_api::NPY_ARRAY_WRITEABLE_}, nullptr));
  if (!array) throw py::error_already_set();
  if (is_copied) {
    std::copy_n(static_cast<char*>(tensor.data()), bytes,
                py::detail::array_proxy(array.ptr())->data);
    return array;
  }
  const auto free_tensor = [](PyObject* capsule) {
    oj_value_free(static_cast<oj_value*>(PyCapsule_GetPointer(capsule, nullptr)));
  };
  py::capsule owner(tensor.get(), nullptr, +free_tensor);
  tensor.release();
  numpy.PyArray_SetBaseObject_(array.ptr(), owner.release().ptr());
  return array;
}

/// One element of a map's keys or values.
py::object to_scalar(const oj_value* vector, size_t index) {
  const void* data = oj_tensor_data(vector);
  switch (oj_tensor_dtype(vector)) {
    case OJ_INT64: return py::int_(static_cast<const int64_t*>(data)[index]);
    case OJ_FLOAT32: return py::float_(static_cast<const float*>(data)[index]);
    case OJ_FLOAT64: return py::float_(static_cast<const double*>(data)[index]);
    case OJ_STRING: {
      size_t length = 0;
      const char* text = oj_tensor_string(vector, index, &length);
      return decode({text, length});
    }
    default: return to_array(Value::share(vector)).attr("item")(index);
  }
}

py::dict to_dict(const oj_value* map) {
  py::dict dict;
  for (size_t i = 0; i < oj_tensor_size(oj_map_keys(map)); ++i)
    dict[to_scalar(oj_map_keys(map), i)] = to_scalar(oj_map_values(map), i);
  return dict;
}

py::list items_of(const oj_value* sequence) {
  py::list list(oj_sequence_size(sequence));
  for (size_t i = 0; i < list.size(); ++i) {
    const oj_value* item = oj_sequence_at(sequence, i);
    list[i] = oj_value_kind(item) == OJ_MAP ? to_dict(item) : to_python(Value::share(item));
  }
  return list;
}

}  // namespace

bool is_ready(py::handle object, oj_dtype dtype) {
  constexpr int kInPlace = int{py::array::c_style} | py::detail::npy_api::NPY_ARRAY_ALIGNED_;
  if (dtype == OJ_UNDEFINED || !py::isinstance<py::array>(object)) return false;
  const auto array = py::reinterpret_borrow<py::array>(object);
  if (dtype == OJ_STRING) {
    const auto* elements = static_cast<PyObject* const*>(array.data());
    const auto is_text = [](PyObject* element) {
      return element != nullptr && PyUnicode_CheckExact(element);
    };
    return (array.flags() & kInPlace) == kInPlace && array.dtype().kind() == 'O' &&
           std::all_of(elements, elements + array.size(), is_text);
  }
  // An array that was unpickled has a copy of its dtype.
  return (array.flags() & kInPlace) == kInPlace &&
         py::detail::npy_api::get().PyArray_EquivTypes_(array.dtype().ptr(),
                                                        numpy_dtype(dtype).ptr());
}

Value to_value(py::handle prepared, const oj_port& port) {
  if (prepared.is_none()) return {};
  if (port.kind != OJ_SEQUENCE) return to_element(prepared, port);
  std::vector<Value> items;
  for (const py::handle item : prepared) items.push_back(to_element(item, port));
  return Value::sequence(items);
}

py::list to_list(std::span<Value> values) {
  py::list list(values.size());
  for (size_t i = 0; i < values.size(); ++i)
    PyList_SET_ITEM(list.ptr(), i, to_python(std::move(values[i])).release().ptr());
  return list;
}

py::object to_python(Value value) {
  switch (value.kind()) {
    case OJ_TENSOR: return to_array(std::move(value));
    case OJ_SEQUENCE: return items_of(value.get());
    case OJ_MAP: return to_dict(value.get());
    default: return py::none();
  }
}

}  // namespace onnxjit::python
