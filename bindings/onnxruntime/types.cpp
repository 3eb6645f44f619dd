// Descriptions of types and shapes.
#include "bindings/onnxruntime/types.h"

#include <array>

#include "bindings/onnxruntime/table.h"

using onnxjit::ort::ValueKind;

OrtTypeInfo OrtTypeInfo::of(OrtTensorTypeAndShapeInfo tensor) {
  return {ValueKind::Tensor, std::move(tensor)};
}

OrtTypeInfo OrtTypeInfo::of(const oj_port& port) {
  const int64_t rank = std::max<int64_t>(port.rank, 0);
  OrtTypeInfo type = of({port.dtype,
                         {port.shape, port.shape + rank},
                         {port.dim_names, port.dim_names + rank},
                         port.rank >= 0});
  if (port.key_dtype != OJ_UNDEFINED) type = type.within(ValueKind::Map, port.key_dtype);
  if (port.kind == OJ_SEQUENCE) type = type.within(ValueKind::Sequence);
  return port.optional ? type.within(ValueKind::Optional) : type;
}

OrtTypeInfo OrtTypeInfo::within(ValueKind outer, oj_dtype key) const {
  return {outer, {}, key, std::make_shared<OrtTypeInfo>(*this)};
}

namespace onnxjit::ort {
namespace {

using TensorInfo = OrtTensorTypeAndShapeInfo;

// After float4, ONNX Runtime's order is not ONNX's.
constexpr std::array<oj_dtype, 3> kLaterTypes{OJ_UINT2, OJ_INT2, OJ_FLOAT8_E8M0FNU};
constexpr int kFirstLaterType = OJ_FLOAT4_E2M1FN + 1;

/// Minus one, as a size_t, if a size is unknown.
size_t count_elements(const TensorInfo& info) {
  int64_t count = 1;
  for (const int64_t size : info.shape) {
    if (size < 0) return SIZE_MAX;
    if (__builtin_mul_overflow(count, size, &count))
      fail(ErrorCode::InvalidArgument, "the number of elements overflows");
  }
  return count;
}

template <ValueKind Kind>
Entry cast_entry(std::string_view name) {
  return entry(name, [](const OrtTypeInfo& type) { return type.kind == Kind ? &type : nullptr; });
}

Entry inner_entry(std::string_view name) {
  return entry(name, [](const OrtTypeInfo& type) { return new OrtTypeInfo(*type.inner); });
}

}  // namespace

ElementType to_element_type(oj_dtype dtype) {
  if (dtype < kFirstLaterType) return ElementType{dtype};
  const auto* const later = std::ranges::find(kLaterTypes, dtype);
  if (later == kLaterTypes.end())
    not_implemented(std::string("tensors of ") + oj_dtype_name(dtype));
  return ElementType{kFirstLaterType + static_cast<int>(later - kLaterTypes.begin())};
}

oj_dtype to_dtype(ElementType type) {
  const int number = static_cast<int>(type);
  if (number < 0 || number >= kFirstLaterType + std::ssize(kLaterTypes))
    fail(ErrorCode::InvalidArgument, std::to_string(number) + " is not an element type");
  return number < kFirstLaterType ? number : kLaterTypes[number - kFirstLaterType];
}

Entries type_entries() {
  return {
      entry("CreateTensorTypeAndShapeInfo", [] { return new TensorInfo{.has_shape = false}; }),
      release<TensorInfo>("ReleaseTensorTypeAndShapeInfo"),
      entry("SetTensorElementType",
            [](TensorInfo& info, ElementType type) { info.dtype = to_dtype(type); }),
      entry("SetDimensions",
            [](TensorInfo& info, const int64_t* sizes, size_t rank) {
              const auto given = array_of(sizes, rank);
              info.shape.assign(given.begin(), given.end());
              info.has_shape = true;
            }),
      entry("SetSymbolicDimensions",
            [](TensorInfo& info, const char** names, size_t rank) {
              const auto given = array_of(names, rank);
              info.names.assign(given.begin(), given.end());
            }),
      entry("GetTensorElementType",
            [](const TensorInfo& info) { return to_element_type(info.dtype); }),
      entry("GetDimensionsCount", [](const TensorInfo& info) { return info.shape.size(); }),
      entry("GetDimensions",
            [](const TensorInfo& info, int64_t* sizes, size_t room) {
              const auto place = array_of(sizes, std::min(room, info.shape.size()));
              std::copy_n(info.shape.begin(), place.size(), place.begin());
            }),
      entry("GetSymbolicDimensions",
            [](const TensorInfo& info, const char** names, size_t room) {
              for (size_t axis = 0; axis < array_of(names, room).size(); ++axis)
                names[axis] = axis < info.names.size() ? info.names[axis].c_str() : "";
            }),
      entry("GetTensorShapeElementCount",
            [](const TensorInfo& info) { return count_elements(info); }),
      plain("TensorTypeAndShape_HasShape", [](const TensorInfo* info) { return info->has_shape; }),

      release<OrtTypeInfo>("ReleaseTypeInfo"),
      release<OrtTypeInfo>("ReleaseMapTypeInfo"),
      release<OrtTypeInfo>("ReleaseSequenceTypeInfo"),
      entry("GetOnnxTypeFromTypeInfo", [](const OrtTypeInfo& type) { return type.kind; }),
      entry("GetDenotationFromTypeInfo",
            [](const OrtTypeInfo&, const char*& denotation, size_t& length) {
              denotation = "";
              length = 0;
            }),
      entry("CastTypeInfoToTensorInfo",
            [](const OrtTypeInfo& type) {
              return type.kind == ValueKind::Tensor ? &type.tensor : nullptr;
            }),
      cast_entry<ValueKind::Map>("CastTypeInfoToMapTypeInfo"),
      cast_entry<ValueKind::Sequence>("CastTypeInfoToSequenceTypeInfo"),
      cast_entry<ValueKind::Optional>("CastTypeInfoToOptionalTypeInfo"),
      entry("GetMapKeyType", [](const OrtTypeInfo& map) { return to_element_type(map.key_dtype); }),
      inner_entry("GetMapValueType"),
      inner_entry("GetSequenceElementType"),
      inner_entry("GetOptionalContainedTypeInfo"),
  };
}

}  // namespace onnxjit::ort
