#include <cstdio>
#include <span>

#include "core/base/tensor.h"
#include "onnx-mlir/Runtime/OMTensorLayout.h"

namespace oj {
namespace {

std::string element_text(const OMTensor& tensor, int64_t index) {
  if (tensor.type == ONNX_TYPE_STRING) {
    const char* text = static_cast<const char* const*>(tensor.data)[index];
    return text != nullptr ? text : "";
  }
  const DType dtype = dtype_from_number(tensor.type).value_or(DType::Undefined);
  const auto* address =
      static_cast<const std::byte*>(tensor.data) + index * getDataTypeSize(tensor.type);
  if (dtype == DType::C64 || dtype == DType::C128) {
    const Tensor parts =
        Tensor::borrow(dtype == DType::C64 ? DType::F32 : DType::F64, {2}, address);
    return format("{:f}{:+f}i", parts.real_at(0), parts.real_at(1));
  }
  const Tensor element = Tensor::borrow(dtype, {}, address);
  if (dtype == DType::U64) return format("{}", static_cast<uint64_t>(element.integer_at(0)));
  return is_float(dtype) && has_arithmetic(dtype) ? format("{:f}", element.real_at(0))
                                                  : format("{}", element.integer_at(0));
}

std::string elements_text(const OMTensor& tensor, int64_t axis, int64_t first) {
  if (axis == tensor.rank) return element_text(tensor, first);
  std::string text = "[";
  for (int64_t i = 0; i < tensor.shape[axis]; ++i)
    text +=
        (i == 0 ? "" : ", ") + elements_text(tensor, axis + 1, first + i * tensor.strides[axis]);
  return text + "]";
}

std::string directive_text(char directive, const OMTensor& tensor) {
  const std::span shape(tensor.shape, tensor.rank);
  const char* type = tensor.type <= ONNX_TYPE_BFLOAT16 ? OM_DATA_TYPE_NAME[tensor.type] : "uint8_t";
  switch (directive) {
    case 't': return join(shape, "x") + (shape.empty() ? "" : "x") + type;
    case 's':
      return format("\trank: {}\n\telement type: {}\n\tnumElems: {}\n\tshape: {}\n\tstrides: {}\n",
                    tensor.rank, type, omTensorGetNumElems(&tensor), bracketed(shape),
                    bracketed(std::span(tensor.strides, tensor.rank)));
    case 'd': return format("\tdata: ({})\n", elements_text(tensor, 0, 0));
    case '%': return "%";
    default: return {'%', directive};
  }
}

}  // namespace
}  // namespace oj

void omTensorPrint(const char* message, const OMTensor* tensor) try {
  std::string text;
  for (std::string_view rest = message; !rest.empty() && !rest.starts_with("%e");) {
    const bool is_directive = rest.size() > 1 && rest[0] == '%';
    text += is_directive ? oj::directive_text(rest[1], *tensor) : rest.substr(0, 1);
    rest.remove_prefix(is_directive ? 2 : 1);
  }
  std::fwrite(text.data(), 1, text.size(), stdout);
} catch (const std::exception& error) {
  std::printf("(%s)\n", error.what());
}
