#include "core/onnx/build/shape_hints.h"

#include <functional>

namespace oj {
namespace {

void apply_shape(Port& port, const Extents& sizes) {
  // Tools write an empty shape for one that they do not know.
  if (!port.shape || port.shape->empty()) port.shape.emplace(sizes.size());
  if (port.shape->size() != sizes.size()) {
    invalid_input("the shape {} does not fit input '{}', which is {}", bracketed(sizes), port.name,
                  describe_type(port));
  }
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] >= 0) (*port.shape)[axis] = {sizes[axis], ""};
  }
}

/// A hint for all inputs changes as many axes as each has; one for a single input has to fit it.
void resize_leading_axes(Port& port, const Extents& sizes, bool is_for_all) {
  if (!port.shape) port.shape.emplace(sizes.size());
  if (sizes.size() > port.shape->size() && !is_for_all) {
    invalid_input("the shape {} does not fit input '{}', which is {}", bracketed(sizes), port.name,
                  describe_type(port));
  }
  for (size_t axis = 0; axis < std::min(sizes.size(), port.shape->size()); ++axis) {
    PortDim& dim = (*port.shape)[axis];
    dim = {sizes[axis], sizes[axis] < 0 ? dim.name : ""};
  }
}

void name_axes(Port& port, const std::map<int64_t, std::string>& names, bool is_for_all) {
  const int64_t rank = port.shape ? std::ssize(*port.shape) : 0;
  if (!names.empty() && names.rbegin()->first >= rank && !is_for_all) {
    invalid_input("a name is given for axis {} of input '{}', which is {}", names.rbegin()->first,
                  port.name, describe_type(port));
  }
  for (int64_t axis = 0; axis < rank; ++axis) {
    PortDim& dim = (*port.shape)[axis];
    dim.name = dim.size < 0 && names.contains(axis) ? names.at(axis) : "";
  }
}

template <class Hint>
void apply_by_position(std::vector<Port>& inputs, const std::map<int64_t, Hint>& hints,
                       void (*apply)(Port&, const Hint&, bool is_for_all)) {
  if (!hints.empty() && hints.rbegin()->first >= std::ssize(inputs)) {
    invalid_input("there is no input {}; counted from 0, the inputs are: {}", hints.rbegin()->first,
                  join(inputs, ", ", std::mem_fn(&Port::name)));
  }
  for (int64_t position = 0; position < std::ssize(inputs); ++position) {
    const auto hint = hints.find(hints.contains(position) ? position : kAllInputs);
    if (hint != hints.end()) apply(inputs[position], hint->second, hint->first == kAllInputs);
  }
}

}  // namespace

void apply_hints(std::vector<Port>& inputs, const Assumptions& assumptions) {
  apply_by_position(inputs, assumptions.leading_sizes, resize_leading_axes);
  apply_by_position(inputs, assumptions.dim_names, name_axes);
  for (const auto& [name, sizes] : assumptions.input_shapes) {
    const auto port = std::ranges::find(inputs, name, &Port::name);
    if (port == inputs.end()) {
      invalid_input("a shape is given for '{}', but the inputs are: {}", name,
                    join(inputs, ", ", std::mem_fn(&Port::name)));
    }
    apply_shape(*port, sizes);
  }
  for (const auto& [name, size] : assumptions.dim_values) {
    bool is_used = false;
    for (Port& port : inputs) {
      for (size_t axis = 0; port.shape && axis < port.shape->size(); ++axis) {
        if ((*port.shape)[axis].name != name) continue;
        (*port.shape)[axis] = {size, ""};
        is_used = true;
      }
    }
    if (!is_used) invalid_input("a size is given for the dim '{}', which no input has", name);
  }
}

}  // namespace oj
