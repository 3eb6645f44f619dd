#include "core/onnx/file/replacement.h"

#include <onnx/onnx_pb.h>

#include <map>

#include "core/base/byte_order.h"
#include "core/base/error.h"

namespace oj {
namespace {

using Tensors = std::multimap<std::string, onnx::TensorProto*>;

void find_initializers(onnx::GraphProto& graph, Tensors& found) {
  for (onnx::TensorProto& tensor : *graph.mutable_initializer())
    found.emplace(tensor.name(), &tensor);
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) find_initializers(*attribute.mutable_g(), found);
      if (attribute.has_t() && node.op_type() == "Constant" && node.output_size() == 1)
        found.emplace(node.output(0), attribute.mutable_t());
    }
  }
}

void replace(onnx::TensorProto& tensor, const NewInitializer& with) {
  const Extents shape(tensor.dims().begin(), tensor.dims().end());
  const DType dtype = dtype_from_number(tensor.data_type()).value_or(DType::Undefined);
  if (dtype != with.dtype || shape != with.shape) {
    invalid_input("the initializer '{}' is {}{}, but the value for it is {}{}", with.name, dtype,
                  bracketed(shape), with.dtype, bracketed(with.shape));
  }
  onnx::TensorProto fresh;
  fresh.set_name(tensor.name());
  fresh.set_data_type(tensor.data_type());
  *fresh.mutable_dims() = tensor.dims();
  for (const std::string& text : with.strings) fresh.add_string_data(text);
  if (dtype != DType::String) {
    fresh.set_data_location(onnx::TensorProto::EXTERNAL);
    auto& entry = *fresh.add_external_data();
    entry.set_key("location");
    entry.set_value(with.location);
  }
  tensor = std::move(fresh);
}

}  // namespace

Bytes raw_data_of(const Tensor& tensor) {
  const int bits = bit_width(tensor.dtype());
  const std::string_view elements(reinterpret_cast<const char*>(tensor.data()), tensor.bytes());
  if (bits >= 8) return little_endian(tensor.dtype(), Bytes::borrow(elements));
  std::string packed(ceil_div(tensor.size() * bits, 8), 0);
  for (size_t bit = 0; bit < elements.size() * bits; ++bit) {
    const int value = elements[bit / bits] >> bit % bits & 1;
    packed[bit / 8] = static_cast<char>(packed[bit / 8] | value << bit % 8);
  }
  return Bytes::copy_of(packed);
}

void replace_initializers(onnx::GraphProto& graph,
                          const std::vector<NewInitializer>& replacements) {
  Tensors tensors;
  if (!replacements.empty()) find_initializers(graph, tensors);
  for (const NewInitializer& replacement : replacements) {
    const auto [first, end] = tensors.equal_range(replacement.name);
    if (first == end && replacement.is_required)
      invalid_input("the model has no initializer named '{}'", replacement.name);
    for (auto each = first; each != end; ++each) replace(*each->second, replacement);
  }
}

}  // namespace oj
