#include "core/session/ties.h"

#include "core/base/error.h"

namespace oj {
namespace {

/// The input that `names` ties the output `name` to, if it is about that output.
std::optional<std::string> partner(const Ties::Names& names, const std::string& name) {
  const auto& [output, input] = names;
  if (output == name) return input;
  const size_t star = output.find('*');
  const size_t place = input.find('*');
  if (star == std::string::npos || place == std::string::npos || name.size() < output.size() - 1 ||
      !name.starts_with(output.substr(0, star)) || !name.ends_with(output.substr(star + 1))) {
    return std::nullopt;
  }
  return std::string(input).replace(place, 1, name, star, name.size() + 1 - output.size());
}

std::string names_of(const std::vector<Port>& ports) {
  return join(ports, ", ", [](const Port& port) { return format("'{}'", port.name); });
}

bool can_feed(const Port& output, const Port& input) {
  const auto agree = [](const PortDim& a, const PortDim& b) {
    return a.size < 0 || b.size < 0 || a.size == b.size;
  };
  return output.kind == input.kind && output.key_dtype == input.key_dtype &&
         (output.dtype == input.dtype || output.dtype == DType::Undefined) &&
         (!output.shape || !input.shape || std::ranges::equal(*output.shape, *input.shape, agree));
}

/// The size that one of the `arguments` gives to the dim `name`.
std::optional<int64_t> size_by_name(const std::string& name, const std::vector<Port>& ports,
                                    std::span<const Datum> arguments) {
  for (size_t i = 0; i < ports.size() && !name.empty(); ++i) {
    const Tensor& tensor = arguments[i].tensor;
    const auto& shape = ports[i].shape;
    if (!tensor || !shape || shape->size() != tensor.rank()) continue;
    const auto dim = std::ranges::find(*shape, name, &PortDim::name);
    if (dim != shape->end()) return tensor.shape()[dim - shape->begin()];
  }
  return std::nullopt;
}

}  // namespace

Ties::Ties(const Signature& model, const std::vector<Names>& ties) : model_(model) {
  const std::vector<Port> inputs = concatenated(model.inputs, model.overridable);
  for (const Names& names : ties) {
    const size_t before = ties_.size();
    for (size_t output = 0; output < model.outputs.size(); ++output) {
      const std::optional<std::string> name = partner(names, model.outputs[output].name);
      if (!name) continue;
      const auto input = std::ranges::find(inputs, *name, &Port::name);
      if (input == inputs.end())
        invalid_input("the model has no input '{}': its inputs are {}", *name, names_of(inputs));
      tie(output, static_cast<size_t>(input - inputs.begin()));
    }
    if (ties_.size() == before) {
      invalid_input("the model has no output '{}': its outputs are {}", names.first,
                    names_of(model.outputs));
    }
  }

  std::vector<size_t> overridable;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_free = i < model.inputs.size() && std::ranges::count(ties_, i, &Tie::input) == 0;
    (is_free ? signature_.inputs : signature_.overridable).push_back(inputs[i]);
    (is_free ? input_positions_ : overridable).push_back(i);
  }
  append(input_positions_, overridable);
  for (size_t i = 0; i < model.outputs.size(); ++i) {
    if (std::ranges::count(ties_, i, &Tie::output) > 0) continue;
    signature_.outputs.push_back(model.outputs[i]);
    output_positions_.push_back(i);
  }
}

const Port& Ties::port(size_t input) const {
  const size_t count = model_.inputs.size();
  return input < count ? model_.inputs[input] : model_.overridable[input - count];
}

void Ties::tie(size_t output, size_t input) {
  const Port& from = model_.outputs[output];
  const Port& to = port(input);
  if (std::ranges::count(ties_, input, &Tie::input) > 0)
    invalid_input("input '{}' is tied twice", to.name);
  if (std::ranges::count(ties_, output, &Tie::output) > 0)
    invalid_input("output '{}' is tied twice", from.name);
  if (!can_feed(from, to)) {
    invalid_input("output '{}' is {}, and cannot be tied to input '{}', which is {}", from.name,
                  describe_type(from), to.name, describe_type(to));
  }
  ties_.push_back({input, output});
}

Datum Ties::first_value(const Tie& tie, std::span<const Datum> arguments,
                        bool prefers_growth) const {
  const Port& input = port(tie.input);
  if (input.optional || tie.input >= model_.inputs.size()) return {};
  if (input.kind == Datum::Kind::Sequence) return Datum::sequence({});
  const auto unknown = [&] {
    invalid_input(
        "the size of input '{}' ({}) does not follow from the others: fix its dims that do not "
        "grow with shapes= or --dim, or feed it once",
        input.name, describe_type(input));
  };
  if (input.kind != Datum::Kind::Tensor || !input.shape) unknown();
  const std::vector<PortDim> dims = input.shape.value_or(std::vector<PortDim>());
  const auto result = model_.outputs[tie.output].shape.value_or(std::vector<PortDim>(dims.size()));
  Extents shape = map_to_vector(dims, [&](const PortDim& dim) {
    return dim.size >= 0 ? dim.size : size_by_name(dim.name, model_.inputs, arguments).value_or(-1);
  });
  const bool must_grow = prefers_growth && std::ranges::count(shape, -1) == 1;
  bool grows = false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] < 0 && !must_grow) shape[axis] = result[axis].size;
    if (shape[axis] >= 0) continue;
    const bool stays = !dims[axis].name.empty() && result[axis].name == dims[axis].name;
    if (stays || std::exchange(grows, true)) unknown();
    shape[axis] = 0;
  }
  return Tensor::zeros(input.dtype, std::move(shape));
}

}  // namespace oj
