#include "core/runtime/signature.h"

namespace oj {
namespace {

std::string shape_text(const Port& port) {
  if (!port.shape) return "";
  const auto dim_text = [](const PortDim& dim) {
    if (dim.size >= 0) return format("{}", dim.size);
    return dim.name.empty() ? "?" : dim.name;
  };
  return "[" + join(*port.shape, ", ", dim_text) + "]";
}

void check_dtype(const Port& port, DType expected, DType actual) {
  if (actual == expected) return;
  invalid_input("input '{}' has the wrong element type: expected {}, but got {}", port.name,
                expected, actual);
}

void check_shape(const Port& port, const Extents& actual) {
  if (!port.shape) return;
  if (actual.size() != port.shape->size()) {
    invalid_input("input '{}' has the wrong rank: expected {} (shape {}), but got {} (shape {})",
                  port.name, port.shape->size(), shape_text(port), actual.size(),
                  bracketed(actual));
  }
  for (size_t axis = 0; axis < actual.size(); ++axis) {
    const int64_t expected = (*port.shape)[axis].size;
    if (expected < 0 || expected == actual[axis]) continue;
    invalid_input(
        "input '{}' has the wrong size on axis {}: expected {} (shape {}), but got {} (shape {})",
        port.name, axis, expected, shape_text(port), actual[axis], bracketed(actual));
  }
}

void check_kind(const Port& port, Datum::Kind expected, const Datum& datum) {
  if (datum.kind == expected) return;
  invalid_input("input '{}' must be {}, but got {}", port.name, describe_type(port), datum);
}

void check_element(const Port& port, const Datum& element) {
  const bool is_map = port.key_dtype != DType::Undefined;
  check_kind(port, is_map ? Datum::Kind::Map : Datum::Kind::Tensor, element);
  if (is_map) check_dtype(port, port.key_dtype, element.keys().dtype());
  check_dtype(port, port.dtype, is_map ? element.values().dtype() : element.tensor.dtype());
}

}  // namespace

std::string describe_type(const Port& port) {
  std::string text = port.key_dtype == DType::Undefined
                         ? to_string(port.dtype) + shape_text(port)
                         : format("map<{}, {}>", port.key_dtype, port.dtype);
  if (port.kind == Datum::Kind::Sequence) text = format("sequence<{}>", text);
  return port.optional ? format("optional<{}>", text) : text;
}

void check_input(const Port& port, const Datum& datum) {
  if (port.optional && datum.kind == Datum::Kind::None) return;
  check_kind(port, port.kind, datum);
  if (port.kind == Datum::Kind::Sequence) {
    for (const Datum& element : datum.items()) check_element(port, element);
    return;
  }
  check_element(port, datum);
  if (port.kind == Datum::Kind::Tensor) check_shape(port, datum.tensor.shape());
}

}  // namespace oj
