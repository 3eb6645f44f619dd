#include <cstdio>
#include <span>

#include "core/base/tensor.h"
#include "core/base/util.h"
#include "core/runtime/instrumentation.h"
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

const char* element_type(const OMTensor& tensor) {
  return tensor.type <= ONNX_TYPE_BFLOAT16 ? OM_DATA_TYPE_NAME[tensor.type] : "uint8_t";
}

std::string type_text(const OMTensor& tensor) {
  return join(std::span(tensor.shape, tensor.rank), "x") + (tensor.rank == 0 ? "" : "x") +
         element_type(tensor);
}

std::string signature_text(const OMTensor& tensor) {
  const auto per_axis = [&](const int64_t* numbers) {
    return join(std::span(numbers, tensor.rank), "", [](int64_t n) { return format("[{}]", n); });
  };
  return format(
      "\trank = {}\n\tdataType = {}\n\tnumElems = {}\n\tshape: {}\n\tstrides: {}\n\ttype: {}\n",
      tensor.rank, element_type(tensor), omTensorGetNumElems(&tensor), per_axis(tensor.shape),
      per_axis(tensor.strides), type_text(tensor));
}

std::string directive_text(char directive, const OMTensor* tensor) {
  if (directive == '%') return "%";
  if (tensor == nullptr) return "";
  switch (directive) {
    case 't': return type_text(*tensor);
    case 's': return signature_text(*tensor);
    case 'd': return format("\tdata: ({})\n", elements_text(*tensor, 0, 0));
    default: return {'%', directive};
  }
}

std::string expanded(std::string_view rest, const OMTensor* tensor) {
  std::string text;
  bool shows_tensor = false;
  while (!rest.empty()) {
    if (rest.starts_with("%e")) return text;
    const bool is_directive = rest.size() > 1 && rest[0] == '%';
    shows_tensor |= is_directive && contains(std::string_view("tsd"), rest[1]);
    text += is_directive ? directive_text(rest[1], tensor) : rest.substr(0, 1);
    rest.remove_prefix(is_directive ? 2 : 1);
  }
  return shows_tensor || tensor == nullptr ? text : text + expanded("\n%s%d\n", tensor);
}

}  // namespace
}  // namespace oj

void omTensorPrint(const char* message, const OMTensor* tensor) try {
  const std::string_view pattern = message != nullptr ? message : "";
  if (pattern.starts_with("%i"))
    return oj::write_to_report(oj::expanded(pattern.substr(2), tensor));
  const std::string text = oj::expanded(pattern, tensor);
  std::fwrite(text.data(), 1, text.size(), stdout);
} catch (const std::exception& error) {
  std::printf("(%s)\n", error.what());
}
