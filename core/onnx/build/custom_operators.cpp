#include "core/onnx/build/custom_operators.h"

namespace oj {
namespace {

/// Numbers the symbolic sizes for a shape rule, from -2 downwards.
class SizeNames {
 public:
  int64_t name(const Dim& size) {
    if (size.is_constant()) return size.value();
    if (!contains(sizes_, size)) sizes_.push_back(size);
    return -2 - (std::ranges::find(sizes_, size) - sizes_.begin());
  }

  Dim size(int64_t name, Builder& builder) const {
    if (name == -1) return builder.unknown_size();
    if (name > kMaxExtent || name < -1 - std::ssize(sizes_))
      invalid_model("its shape rule gave the size {}, which no input has", name);
    return name >= 0 ? name : sizes_[-2 - name];
  }

 private:
  std::vector<Dim> sizes_;
};

}  // namespace

const CustomOperator* find_custom(std::span<const CustomOperator> custom, std::string_view name) {
  const auto found = std::ranges::find(custom, name, &CustomOperator::name);
  return found == custom.end() ? nullptr : &*found;
}

std::vector<Array> lower_custom(const CustomOperator& custom, Builder& builder, CustomNode node,
                                const std::vector<Array>& inputs, const AttributeMap& attributes) {
  for (const auto& [name, attribute] : attributes) {
    const auto* tensor = std::get_if<Tensor>(&attribute);
    if (tensor == nullptr) unsupported("attribute '{}' is a graph or a type", name);
    node.attributes.emplace(name, tensor->clone());
  }
  SizeNames names;
  for (const Array& input : inputs) {
    TensorType& type = node.input_types.emplace_back();
    if (!input) continue;
    if (input.type().optional || input.type().kind > Type::Kind::Unranked)
      unsupported("an input is {}, not a tensor", input.type());
    type.dtype = input.dtype();
    if (input.type().is_tensor())
      type.shape = map_to_vector(input.shape(), [&](const Dim& size) { return names.name(size); });
  }
  const auto outputs = map_to_vector(custom.infer(node), [&](const TensorType& type) {
    if (type.dtype == DType::Undefined) invalid_model("its shape rule gave no element type");
    const auto size = [&](int64_t name) { return names.size(name, builder); };
    return type.shape ? Type::tensor(type.dtype, map_to_vector(*type.shape, size))
                      : Type{.kind = Type::Kind::Unranked, .dtype = type.dtype};
  });
  return builder.call(custom.name, node.stored(), inputs, outputs);
}

}  // namespace oj
