// Values as a client sees them, and as onnxjit does.
#include "bindings/onnxruntime/value.h"

#include "bindings/onnxruntime/status.h"

using namespace onnxjit;
using namespace onnxjit::ort;

namespace {

/// The width of a packed element; zero for any other.
int packed_bits(oj_dtype dtype) {
  if (dtype == OJ_UINT2 || dtype == OJ_INT2) return 2;
  return dtype == OJ_UINT4 || dtype == OJ_INT4 || dtype == OJ_FLOAT4_E2M1FN ? 4 : 0;
}

size_t count_elements(std::span<const int64_t> shape) { return count_bytes(OJ_UINT8, shape); }

std::span<std::byte> bytes_of(const Value& tensor) {
  return {static_cast<std::byte*>(tensor.data()), tensor.size() * oj_dtype_size(tensor.dtype())};
}

std::string describe(const OrtValue& value) {
  if (!value.is_tensor()) return "no tensor";
  std::string sizes;
  for (const int64_t size : value.shape())
    sizes += (sizes.empty() ? "" : ", ") + std::to_string(size);
  return oj_dtype_name(value.dtype()) + ("[" + sizes + "]");
}

}  // namespace

size_t onnxjit::ort::count_bytes(oj_dtype dtype, std::span<const int64_t> shape) {
  const int bits = packed_bits(dtype);
  auto count = static_cast<int64_t>(bits > 0 ? bits : 8 * oj_dtype_size(dtype));
  for (const int64_t size : shape) {
    if (size < 0) fail(ErrorCode::InvalidArgument, "a tensor's shape must have no negative size");
    if (__builtin_mul_overflow(count, size, &count))
      fail(ErrorCode::InvalidArgument, "the size of the tensor overflows");
  }
  return (static_cast<size_t>(count) + 7) / 8;
}

Value onnxjit::ort::copy_of(const Value& value) {
  if (value.kind() != OJ_TENSOR || value.dtype() == OJ_STRING) return value;
  Value copy = Value::tensor(value.dtype(), value.shape());
  std::ranges::copy(bytes_of(value), bytes_of(copy).begin());
  return copy;
}

OrtValue OrtValue::tensor(oj_dtype dtype, std::span<const int64_t> shape, void* data) {
  const size_t bytes = count_bytes(dtype, shape);
  const auto over = [&](oj_dtype type, std::span<const int64_t> sizes) {
    return data != nullptr
               ? Value::make(oj_tensor_borrow, type, sizes.data(), sizes.size(), data, bytes)
               : Value::make(oj_tensor_create, type, sizes.data(), sizes.size());
  };
  if (dtype != OJ_STRING && packed_bits(dtype) == 0) return {over(dtype, shape)};
  const auto length = static_cast<int64_t>(bytes);
  const auto foreign = std::make_shared<Foreign>(Foreign{dtype, {shape.begin(), shape.end()}});
  if (dtype == OJ_STRING) foreign->strings.resize(count_elements(shape));
  return {over(OJ_UINT8, {&length, 1}), foreign};
}

OrtValue OrtValue::of(Value value) {
  const int bits = packed_bits(value.dtype());
  if (value.dtype() != OJ_STRING && bits == 0) return {std::move(value)};
  OrtValue result = tensor(value.dtype(), value.shape());
  if (bits == 0) result.strings() = value.strings();
  const std::span<std::byte> packed = bytes_of(result.value);
  std::ranges::fill(packed, std::byte{});
  for (size_t bit = 0; const std::byte element : bytes_of(value)) {
    packed[bit / 8] |= (element & std::byte((1 << bits) - 1)) << bit % 8;
    bit += bits;
  }
  return result;
}

Value OrtValue::native() const {
  if (!foreign) return value;
  if (foreign->dtype == OJ_STRING) return Value::tensor(foreign->strings, foreign->shape);
  const int bits = packed_bits(foreign->dtype);
  const std::span<const std::byte> packed = bytes_of(value);
  Value spread = Value::tensor(foreign->dtype, foreign->shape);
  for (size_t bit = 0; std::byte& element : bytes_of(spread)) {
    element = packed[bit / 8] >> bit % 8 & std::byte((1 << bits) - 1);
    bit += bits;
  }
  return spread;
}

oj_dtype OrtValue::dtype() const {
  if (!is_tensor()) fail(ErrorCode::InvalidArgument, "the value is not a tensor");
  return foreign ? foreign->dtype : value.dtype();
}

std::span<const int64_t> OrtValue::shape() const {
  dtype();
  if (foreign) return foreign->shape;
  return {oj_tensor_shape(value.get()), oj_tensor_rank(value.get())};
}

std::span<std::byte> OrtValue::bytes() const {
  return dtype() == OJ_STRING ? std::as_writable_bytes(std::span(strings())) : bytes_of(value);
}

std::vector<std::string>& OrtValue::strings() const {
  if (dtype() != OJ_STRING) fail(ErrorCode::InvalidArgument, "the tensor holds no strings");
  return foreign->strings;
}

OrtTypeInfo OrtValue::type() const {
  if (is_tensor()) return OrtTypeInfo::of({dtype(), {shape().begin(), shape().end()}});
  const auto of_any_shape = [](oj_dtype element) {
    return OrtTypeInfo::of({.dtype = element, .has_shape = false});
  };
  const auto of_map = [&](const oj_value* map) {
    return of_any_shape(oj_tensor_dtype(oj_map_values(map)))
        .within(ValueKind::Map, oj_tensor_dtype(oj_map_keys(map)));
  };
  if (value.kind() != OJ_SEQUENCE)
    return value.kind() == OJ_MAP ? of_map(value.get()) : OrtTypeInfo();
  const oj_value* first = oj_sequence_at(value.get(), 0);
  if (oj_value_kind(first) == OJ_MAP) return of_map(first).within(ValueKind::Sequence);
  return of_any_shape(first != nullptr ? oj_tensor_dtype(first) : item_dtype)
      .within(ValueKind::Sequence);
}

void OrtValue::assign(OrtValue source) {
  if (!is_tensor()) {
    *this = std::move(source);
  } else if (!source.is_tensor() || source.dtype() != dtype() ||
             !std::ranges::equal(source.shape(), shape())) {
    fail(ErrorCode::InvalidArgument,
         "the result is " + describe(source) + ", but its buffer is " + describe(*this));
  } else if (dtype() == OJ_STRING) {
    strings() = source.strings();
  } else if (source.bytes().data() != bytes().data()) {
    std::ranges::copy(source.bytes(), bytes().begin());
  }
}
