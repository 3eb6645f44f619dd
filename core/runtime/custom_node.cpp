#include "core/base/format.h"
#include "core/runtime/routine.h"

namespace oj {
namespace {

// ONNX's attributes have C's identifiers for names, so none starts like these.
std::string key_of(std::string_view field, size_t index = 0) {
  return format("@{}{}", field, index);
}

std::vector<std::string> texts_of(const Tensor& tensor) {
  std::vector<std::string> texts;
  texts.reserve(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) texts.emplace_back(tensor.string_at(i));
  return texts;
}

}  // namespace

Attributes CustomNode::stored() const {
  Attributes all = attributes;
  all[key_of("name")] = Tensor::scalar(name);
  all[key_of("opset")] = Tensor::scalar(opset);
  all[key_of("inputs")] = Tensor::vector(inputs);
  all[key_of("outputs")] = Tensor::vector(outputs);
  for (size_t i = 0; i < input_types.size(); ++i) {
    all[key_of("type", i)] = Tensor::scalar(static_cast<int64_t>(input_types[i].dtype));
    if (const auto& shape = input_types[i].shape)
      all[key_of("shape", i)] = Tensor::vector(std::vector<int64_t>(shape->begin(), shape->end()));
  }
  return all;
}

CustomNode CustomNode::restore(Attributes stored) {
  const auto take = [&](std::string_view field, size_t index = 0) {
    const auto entry = stored.extract(key_of(field, index));
    return entry ? entry.mapped() : Tensor();
  };
  CustomNode node;
  if (const Tensor name = take("name")) {
    node = {std::string(name.string_at(0)), take("opset").integer_at(0), texts_of(take("inputs")),
            texts_of(take("outputs"))};
  }
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    TensorType& type = node.input_types.emplace_back();
    type.dtype = static_cast<DType>(take("type", i).integer_at(0));
    if (const Tensor shape = take("shape", i)) type.shape = shape.integers();
  }
  node.attributes = std::move(stored);
  return node;
}

}  // namespace oj
