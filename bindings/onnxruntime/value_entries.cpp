// The members that make and read tensors, sequences and maps.
#include <numeric>

#include "bindings/onnxruntime/memory.h"
#include "bindings/onnxruntime/table.h"
#include "bindings/onnxruntime/value.h"

namespace onnxjit::ort {
namespace {

std::shared_ptr<void> freed_by(OrtAllocator& allocator, void* memory) {
  return {memory, [&allocator](void* each) { allocator.free(&allocator, each); }};
}

OrtValue* allocate_tensor(OrtAllocator& allocator, oj_dtype dtype, std::span<const int64_t> shape) {
  const size_t bytes = count_bytes(dtype, shape);
  if (is_own(allocator) || bytes == 0) return new OrtValue(OrtValue::tensor(dtype, shape));
  const std::shared_ptr<void> memory = freed_by(allocator, allocate(allocator, bytes));
  auto* tensor = new OrtValue(OrtValue::tensor(dtype, shape, memory.get()));
  tensor->memory = memory;
  return tensor;
}

OrtValue* borrow_tensor(void* data, size_t bytes, oj_dtype dtype, std::span<const int64_t> shape) {
  if (dtype == OJ_STRING) fail(ErrorCode::InvalidArgument, "strings cannot lie in a buffer");
  const size_t needed = count_bytes(dtype, shape);
  if (bytes < needed || (data == nullptr && needed > 0)) {
    fail(ErrorCode::InvalidArgument, "the tensor needs " + std::to_string(needed) +
                                         " bytes, but got " + std::to_string(data ? bytes : 0));
  }
  return new OrtValue(OrtValue::tensor(dtype, shape, data));
}

void* element_at(const OrtValue& tensor, std::span<const int64_t> place) {
  const std::span<const int64_t> shape = tensor.shape();
  if (tensor.foreign) fail(ErrorCode::InvalidArgument, "the elements of this type have no address");
  if (place.size() != shape.size())
    fail(ErrorCode::InvalidArgument, "the place has the wrong rank");
  int64_t position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (place[axis] < 0 || place[axis] >= shape[axis])
      fail(ErrorCode::InvalidArgument, "the place is outside the tensor");
    position = position * shape[axis] + place[axis];
  }
  return &tensor.bytes()[position * oj_dtype_size(tensor.dtype())];
}

size_t count_parts(const OrtValue& whole) {
  if (whole.value.kind() == OJ_MAP) return 2;
  if (whole.value.kind() != OJ_SEQUENCE) fail(ErrorCode::Fail, "the value is no sequence or map");
  return oj_sequence_size(whole.value.get());
}

/// A copy of a sequence's item, or of a map's keys or values. Those come in the order of the keys.
OrtValue part_of(const OrtValue& whole, int index) {
  if (index < 0 || std::cmp_greater_equal(index, count_parts(whole)))
    fail(ErrorCode::Fail, "the value has no part " + std::to_string(index));
  if (whole.value.kind() == OJ_SEQUENCE)
    return OrtValue::of(copy_of(Value::share(oj_sequence_at(whole.value.get(), index))));

  const OrtValue keys = OrtValue::of(whole.value.keys());
  std::vector<size_t> order(whole.value.keys().size());
  std::iota(order.begin(), order.end(), 0);
  if (keys.dtype() == OJ_STRING) {
    std::ranges::sort(order, {}, [&](size_t i) -> std::string_view { return keys.strings()[i]; });
  } else {
    std::ranges::sort(order, {},
                      [numbers = keys.value.view<int64_t>()](size_t i) { return numbers[i]; });
  }
  const OrtValue source = index == 0 ? keys : OrtValue::of(whole.value.values());
  OrtValue sorted = OrtValue::tensor(source.dtype(), source.shape());
  const size_t width = oj_dtype_size(source.dtype());
  for (size_t i = 0; i < order.size(); ++i) {
    if (width == 0) sorted.strings()[i] = source.strings()[order[i]];
    std::copy_n(source.bytes().data() + order[i] * width, width, sorted.bytes().data() + i * width);
  }
  return sorted;
}

Value join(std::span<const OrtValue* const> parts, ValueKind kind) {
  std::vector<Value> copies;
  for (const OrtValue* part : parts)
    copies.push_back(copy_of(Parameter<const OrtValue&>::from(part).native()));
  if (kind == ValueKind::Map && parts.size() == 2) {
    const auto as_vector = [](const Value& tensor) {
      if (tensor.dtype() == OJ_STRING)
        return Value::tensor(tensor.strings(), {static_cast<int64_t>(tensor.size())});
      return copy_of(Value::borrow(tensor.dtype(), tensor.data(),
                                   tensor.size() * oj_dtype_size(tensor.dtype()),
                                   {static_cast<int64_t>(tensor.size())}));
    };
    return Value::map(as_vector(copies[0]), as_vector(copies[1]));
  }
  const auto differs = [&](const Value& item) {
    return item.kind() != copies[0].kind() || item.dtype() != copies[0].dtype();
  };
  if (kind != ValueKind::Sequence || parts.empty() || std::ranges::any_of(copies, differs))
    fail(ErrorCode::Fail, "a map takes two tensors, and a sequence one or more items of one type");
  return Value::sequence(copies);
}

}  // namespace

Entries value_entries() {
  const auto data_of = [](const OrtValue& tensor) -> void* { return tensor.bytes().data(); };
  return {
      entry("CreateTensorAsOrtValue",
            [](OrtAllocator& allocator, const int64_t* shape, size_t rank, ElementType type) {
              return allocate_tensor(allocator, to_dtype(type), array_of(shape, rank));
            }),
      entry("CreateTensorWithDataAsOrtValue",
            [](const OrtMemoryInfo& memory, void* data, size_t bytes, const int64_t* shape,
               size_t rank, ElementType type) {
              require_cpu(memory);
              return borrow_tensor(data, bytes, to_dtype(type), array_of(shape, rank));
            }),
      entry("CreateTensorWithDataAndDeleterAsOrtValue",
            [](OrtAllocator& deleter, void* data, size_t bytes, const int64_t* shape, size_t rank,
               ElementType type) {
              OrtValue* tensor = borrow_tensor(data, bytes, to_dtype(type), array_of(shape, rank));
              tensor->memory = freed_by(deleter, data);
              return tensor;
            }),
      release<OrtValue>("ReleaseValue"),

      entry("IsTensor", [](const OrtValue& value) -> int { return value.is_tensor() ? 1 : 0; }),
      entry("IsSparseTensor", [](const OrtValue&) { return 0; }),
      entry("HasValue",
            [](const OrtValue& value) { return value.value.kind() != OJ_NONE ? 1 : 0; }),
      entry("GetValueType",
            [](const OrtValue& value) { return static_cast<ValueKind>(value.value.kind()); }),
      entry("GetTypeInfo",
            [](const OrtValue& value) {
              return value.value.kind() != OJ_NONE ? new OrtTypeInfo(value.type()) : nullptr;
            }),
      entry("GetTensorTypeAndShape",
            [](const OrtValue& tensor) {
              const std::span<const int64_t> shape = tensor.shape();
              return new OrtTensorTypeAndShapeInfo{tensor.dtype(), {shape.begin(), shape.end()}};
            }),
      entry("GetTensorElementTypeAndShapeDataReference",
            [](const OrtValue& tensor, ElementType& type, const int64_t*& shape, size_t& rank) {
              type = to_element_type(tensor.dtype());
              rank = tensor.shape().size();
              shape = rank > 0 ? tensor.shape().data() : nullptr;
            }),
      entry("GetTensorMemoryInfo", [](const OrtValue&) { return &cpu_memory(); }),
      entry("GetTensorMutableData", data_of),
      entry("GetTensorData", data_of),
      entry("GetTensorSizeInBytes",
            [](const OrtValue& tensor) {
              if (tensor.dtype() == OJ_STRING)
                fail(ErrorCode::InvalidArgument, "strings have no size");
              return tensor.bytes().size();
            }),
      entry("TensorAt", [](const OrtValue& tensor, const int64_t* place,
                           size_t rank) { return element_at(tensor, array_of(place, rank)); }),
      entry("CopyTensors",
            [](const void* /*env*/, const OrtValue* const* sources, OrtValue* const* targets,
               const void* /*stream*/, size_t count) {
              for (size_t i = 0; i < count; ++i)
                array_of(targets, count)[i]->assign(*array_of(sources, count)[i]);
            }),

      entry("GetValueCount", [](const OrtValue& whole) { return count_parts(whole); }),
      entry("GetValue", [](const OrtValue& whole, int index,
                           const OrtAllocator*) { return new OrtValue(part_of(whole, index)); }),
      entry("CreateValue",
            [](const OrtValue* const* parts, size_t count, ValueKind kind) {
              return new OrtValue{join(array_of(parts, count), kind)};
            }),
  };
}

}  // namespace onnxjit::ort
