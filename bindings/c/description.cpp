#include "bindings/c/description.h"

#include "core/base/util.h"

namespace oj::c {
namespace {

oj_named_integer named_integer(const std::pair<const std::string, int64_t>& entry) {
  return {entry.first.c_str(), entry.second};
}

oj_named_text named_text(const std::pair<const std::string, std::string>& entry) {
  return {entry.first.c_str(), entry.second.c_str()};
}

}  // namespace

PortList::PortList(const std::vector<Port>& ports) {
  for (const Port& port : ports) {
    Entry& entry = entries_.emplace_back();
    entry.type = describe_type(port);
    if (port.shape) {
      entry.shape = map_to_vector(*port.shape, [](const PortDim& dim) { return dim.size; });
      entry.dim_names = map_to_vector(
          *port.shape, [](const PortDim& dim) { return dim.size < 0 ? dim.name.c_str() : ""; });
    }
    entry.port = {.name = port.name.c_str(),
                  .type = entry.type.c_str(),
                  .kind = static_cast<oj_kind>(port.kind),
                  .optional = port.optional,
                  .dtype = static_cast<oj_dtype>(port.dtype),
                  .key_dtype = static_cast<oj_dtype>(port.key_dtype),
                  .rank = port.shape ? std::ssize(entry.shape) : -1,
                  .shape = entry.shape.data(),
                  .dim_names = entry.dim_names.data(),
                  .extends = port.extends.c_str()};
    positions_.emplace(entry.port.name, pointers_.size());
    pointers_.push_back(&entry.port);
  }
}

std::optional<size_t> PortList::find(std::string_view name) const {
  const auto found = positions_.find(name);
  if (found == positions_.end()) return std::nullopt;
  return found->second;
}

std::string PortList::quoted_names() const {
  if (pointers_.empty()) return "none";
  return join(pointers_, ", ", [](const oj_port* port) { return format("'{}'", port->name); });
}

Description::Description(const Signature& model)
    : inputs(model.inputs),
      outputs(model.outputs),
      overridable(model.overridable),
      opsets(map_to_vector(model.metadata.opsets, named_integer)),
      properties(map_to_vector(model.metadata.properties, named_text)),
      operators(map_to_vector(model.metadata.operator_counts, named_integer)),
      signature{.inputs = inputs.data(),
                .input_count = inputs.size(),
                .outputs = outputs.data(),
                .output_count = outputs.size(),
                .overridable = overridable.data(),
                .overridable_count = overridable.size()},
      metadata{.producer_name = model.metadata.producer_name.c_str(),
               .producer_version = model.metadata.producer_version.c_str(),
               .graph_name = model.metadata.graph_name.c_str(),
               .graph_description = model.metadata.graph_description.c_str(),
               .domain = model.metadata.domain.c_str(),
               .description = model.metadata.description.c_str(),
               .model_version = model.metadata.model_version,
               .ir_version = model.metadata.ir_version,
               .opsets = opsets.data(),
               .opset_count = opsets.size(),
               .properties = properties.data(),
               .property_count = properties.size(),
               .operators = operators.data(),
               .operator_count = operators.size()} {}

}  // namespace oj::c
