#include <algorithm>
#include <string>
#include <vector>

#include "bindings/c/boundary.h"
#include "bindings/c/handles.h"
#include "core/base/util.h"

using namespace oj;
using namespace oj::c;

static_assert(OJ_FLOAT6_E3M2FN == static_cast<int>(DType::F6E3M2));
static_assert(OJ_MAP == static_cast<int>(Datum::Kind::Map));

namespace {

DType numeric_type(oj_dtype number) {
  const std::optional<DType> dtype = dtype_from_number(number);
  if (!dtype) invalid_input("{} is not an element type", number);
  if (dtype == DType::String) invalid_input("strings need oj_tensor_from_strings");
  return *dtype;
}

Extents to_extents(const int64_t* shape, size_t rank) {
  const auto sizes = required(shape, rank, "shape");
  return {sizes.begin(), sizes.end()};
}

void check_memory(const Tensor& tensor, size_t bytes) {
  const int64_t element_bytes = byte_size(tensor.dtype());
  const int64_t needed = saturating_mul(tensor.size(), element_bytes);
  if (std::cmp_not_equal(needed, bytes)) {
    invalid_input("{} needs {} bytes, but got {}", tensor, needed, bytes);
  }
  const bool is_pair = tensor.dtype() == DType::C64 || tensor.dtype() == DType::C128;
  const auto alignment = static_cast<uintptr_t>(is_pair ? element_bytes / 2 : element_bytes);
  if (bytes > 0 && (reinterpret_cast<uintptr_t>(tensor.data()) & (alignment - 1)) != 0) {
    invalid_input("the memory of {} must be aligned to {} bytes", tensor, alignment);
  }
}

const Tensor& required_tensor(const oj_value* value, const char* name) {
  const Datum& datum = *unwrap(required(value, name));
  if (datum.kind != Datum::Kind::Tensor) {
    invalid_input("'{}' must be a tensor, but got {}", name, datum);
  }
  return datum.tensor;
}

/// `value` if it is of that kind, and otherwise null.
const Datum* as(oj_kind kind, const oj_value* value) {
  return oj_value_kind(value) == kind ? unwrap(value) : nullptr;
}

}  // namespace

const char* oj_dtype_name(oj_dtype dtype) {
  static const auto* const names = [] {
    auto* all = new std::vector<std::string>;
    while (const auto next = dtype_from_number(std::ssize(*all) + 1)) {
      all->push_back(to_string(*next));
    }
    return all;
  }();
  return dtype > 0 && dtype <= std::ssize(*names) ? (*names)[dtype - 1].c_str() : nullptr;
}

size_t oj_dtype_size(oj_dtype dtype) {
  const std::optional<DType> known = dtype_from_number(dtype);
  return known && dtype != OJ_STRING ? byte_size(*known) : 0;
}

oj_status* oj_tensor_create(oj_dtype dtype, const int64_t* shape, size_t rank, oj_value** tensor) {
  return create(tensor, [&] {
    return new_value(Tensor::uninitialized(numeric_type(dtype), to_extents(shape, rank)));
  });
}

oj_status* oj_tensor_borrow(oj_dtype dtype, const int64_t* shape, size_t rank, const void* data,
                            size_t bytes, oj_value** tensor) {
  return create(tensor, [&] {
    if (bytes > 0) required(data, "data");
    Tensor borrowed = Tensor::borrow(numeric_type(dtype), to_extents(shape, rank), data);
    check_memory(borrowed, bytes);
    return new_value(std::move(borrowed));
  });
}

oj_status* oj_tensor_from_strings(const int64_t* shape, size_t rank, const char* const* strings,
                                  const size_t* lengths, size_t count, oj_value** tensor) {
  return create(tensor, [&] {
    const auto texts = required(strings, count, "strings");
    const Tensor shaped = Tensor::borrow(DType::String, to_extents(shape, rank), nullptr);
    if (std::cmp_not_equal(count, shaped.size()))
      invalid_input("{} needs {} elements, but got {}", shaped, shaped.size(), count);
    return new_value(Tensor::of_strings(shaped.shape(), [&](int64_t i) {
      const char* text = required(texts[i], "strings[i]");
      return lengths ? std::string_view(text, lengths[i]) : std::string_view(text);
    }));
  });
}

oj_status* oj_sequence_create(const oj_value* const* items, size_t count, oj_value** sequence) {
  const auto share = [](const oj_value* item) { return *unwrap(required(item, "items[i]")); };
  return create(sequence, [&] {
    return new_value(Datum::sequence(map_to_vector(required(items, count, "items"), share)));
  });
}

oj_status* oj_map_create(const oj_value* keys, const oj_value* values, oj_value** map) {
  return create(map, [&] {
    return new_value(Datum::map(required_tensor(keys, "keys"), required_tensor(values, "values")));
  });
}

oj_status* oj_value_share(const oj_value* value, oj_value** shared) {
  return create(shared, [&] { return new_value(*unwrap(required(value, "value"))); });
}

oj_status* oj_none_create(oj_value** none) {
  return create(none, [] { return new_value({}); });
}

void oj_value_free(oj_value* value) { delete unwrap(value); }

oj_kind oj_value_kind(const oj_value* value) {
  return value ? static_cast<oj_kind>(unwrap(value)->kind) : OJ_NONE;
}

oj_dtype oj_tensor_dtype(const oj_value* tensor) {
  const Datum* datum = as(OJ_TENSOR, tensor);
  return datum ? static_cast<oj_dtype>(datum->tensor.dtype()) : OJ_UNDEFINED;
}

size_t oj_tensor_rank(const oj_value* tensor) {
  const Datum* datum = as(OJ_TENSOR, tensor);
  return datum ? datum->tensor.rank() : 0;
}

const int64_t* oj_tensor_shape(const oj_value* tensor) {
  const Datum* datum = as(OJ_TENSOR, tensor);
  return datum ? datum->tensor.shape().data() : nullptr;
}

size_t oj_tensor_size(const oj_value* tensor) {
  const Datum* datum = as(OJ_TENSOR, tensor);
  return datum ? datum->tensor.size() : 0;
}

void* oj_tensor_data(const oj_value* tensor) {
  const Datum* datum = as(OJ_TENSOR, tensor);
  return datum && datum->tensor.dtype() != DType::String ? datum->tensor.data() : nullptr;
}

const char* oj_tensor_string(const oj_value* tensor, size_t index, size_t* length) {
  std::string_view text;
  if (oj_tensor_dtype(tensor) == OJ_STRING && index < oj_tensor_size(tensor)) {
    oj_status_free(guarded([&] { text = unwrap(tensor)->tensor.string_at(index); }));
  }
  if (length) *length = text.size();
  return std::data(text);
}

size_t oj_sequence_size(const oj_value* sequence) {
  const Datum* datum = as(OJ_SEQUENCE, sequence);
  return datum ? datum->items().size() : 0;
}

const oj_value* oj_sequence_at(const oj_value* sequence, size_t index) {
  return index < oj_sequence_size(sequence) ? wrap(unwrap(sequence)->items()[index]) : nullptr;
}

const oj_value* oj_map_keys(const oj_value* map) {
  const Datum* datum = as(OJ_MAP, map);
  return datum ? wrap(datum->items().front()) : nullptr;
}

const oj_value* oj_map_values(const oj_value* map) {
  const Datum* datum = as(OJ_MAP, map);
  return datum ? wrap(datum->items().back()) : nullptr;
}
