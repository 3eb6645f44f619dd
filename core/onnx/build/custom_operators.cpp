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

std::vector<Array> lower_custom(const CustomOperator& custom, Builder& builder,
                                std::vector<Array> inputs, const AttributeMap& attributes) {
  Attributes values;
  for (const auto& [name, attribute] : attributes) {
    const auto* tensor = std::get_if<Tensor>(&attribute);
    if (tensor == nullptr) unsupported("attribute '{}' is a graph or a type", name);
    values.emplace(name, tensor->clone());
  }
  SizeNames names;
  std::vector<TensorType> types;
  for (Array& input : inputs) {
    if (input) input = with_rank(input);
    if (input && !input.type().is_tensor())
      unsupported("an input is {}, not a tensor", input.type());
    const auto name = [&](const Dim& size) { return names.name(size); };
    types.push_back(input ? TensorType{input.dtype(), map_to_vector(input.shape(), name)}
                          : TensorType());
  }
  const auto outputs = map_to_vector(custom.infer(types, values), [&](const TensorType& type) {
    if (type.dtype == DType::Undefined) invalid_model("its shape rule gave no element type");
    const auto size = [&](int64_t name) { return names.size(name, builder); };
    return Type::tensor(type.dtype, map_to_vector(type.shape, size));
  });
  return builder.call(custom.name, std::move(values), inputs, outputs);
}

}  // namespace oj
