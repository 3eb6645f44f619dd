#include "core/onnx/file/protos.h"

#include <queue>
#include <set>

namespace oj {
namespace {

/// Messages end at a NUL.
std::string printable(std::string name) {
  for (size_t at = 0; (at = name.find('\0', at)) != std::string::npos;) name.replace(at, 1, "\\0");
  return name;
}

DType read_dtype(const std::string& name, int number) {
  if (const std::optional<DType> dtype = dtype_from_number(number)) return *dtype;
  if (number == 0) return DType::Undefined;
  unsupported("'{}' has the unknown element type {}", name, number);
}

PortDim read_dim(const onnx::TensorShapeProto::Dimension& dim) {
  if (dim.has_dim_value()) return {std::max<int64_t>(dim.dim_value(), -1), ""};
  const std::string& name = dim.dim_param();
  return {-1, name == "?" || name == "None" || name == "-1" ? "" : name};
}

/// Calls `function` on the names that `node` takes from the scope that it is in.
void for_each_use(const onnx::NodeProto& node, FunctionRef<void(const std::string&)> function) {
  for (const std::string& input : node.input()) function(input);
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (!attribute.has_g()) continue;
    const onnx::GraphProto& graph = attribute.g();
    std::set<std::string_view> own;
    for (const auto& input : graph.input()) own.insert(input.name());
    for (const auto& initializer : graph.initializer()) own.insert(initializer.name());
    for (const auto& inner : graph.node()) own.insert(inner.output().begin(), inner.output().end());
    const auto if_outer = [&](const std::string& name) {
      if (!own.contains(name)) function(name);
    };
    for (const auto& inner : graph.node()) for_each_use(inner, if_outer);
    for (const auto& output : graph.output()) if_outer(output.name());
  }
}

}  // namespace

std::string domain_of(const std::string& name) { return name == "ai.onnx" ? "" : name; }

std::string operator_name(const onnx::NodeProto& node) {
  return domain_of(node.domain()).empty() ? node.op_type() : node.domain() + "." + node.op_type();
}

SourceNode identify(const onnx::NodeProto& node) {
  const bool by_output = node.name().empty() && node.output_size() > 0;
  return {node.op_type(), printable(by_output ? node.output(0) : node.name()), node.name().empty()};
}

Opsets read_opsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
  Opsets opsets;
  for (const auto& entry : imports) opsets[domain_of(entry.domain())] = entry.version();
  return opsets;
}

Port read_port(const std::string& name, const onnx::TypeProto& type) {
  if (name.find('\0') != std::string::npos)
    unsupported("the name of the input or output '{}' has a NUL in it", printable(name));
  Port port{.name = name, .optional = type.has_optional_type()};
  const onnx::TypeProto* inner = port.optional ? &type.optional_type().elem_type() : &type;
  if (inner->has_sequence_type()) {
    port.kind = Datum::Kind::Sequence;
    inner = &inner->sequence_type().elem_type();
  }
  if (inner->has_map_type()) {
    if (port.kind == Datum::Kind::Tensor) port.kind = Datum::Kind::Map;
    port.key_dtype = read_dtype(name, inner->map_type().key_type());
    inner = &inner->map_type().value_type();
  }
  if (inner->value_case() == onnx::TypeProto::VALUE_NOT_SET) return port;
  if (!inner->has_tensor_type()) unsupported("'{}' has a type that no operator takes", name);
  port.dtype = read_dtype(name, inner->tensor_type().elem_type());
  if (inner->tensor_type().has_shape() && port.key_dtype == DType::Undefined) {
    port.shape = map_to_vector(inner->tensor_type().shape().dim(), read_dim);
  }
  return port;
}

Type loose_type(const Port& port) {
  Type type{.optional = port.optional, .dtype = port.dtype, .key_dtype = port.key_dtype};
  type.kind = port.kind == Datum::Kind::Sequence ? Type::Kind::Sequence
              : port.kind == Datum::Kind::Map    ? Type::Kind::Map
                                                 : Type::Kind::Unranked;
  // Exporters write an empty shape for the elements of a sequence when they know nothing of it.
  if (port.shape && (port.kind == Datum::Kind::Tensor || !port.shape->empty())) {
    type.element_shape = Extents(port.shape->size(), -1);
  }
  return type;
}

onnx::TypeProto to_proto(const Type& type) {
  onnx::TypeProto proto;
  onnx::TypeProto* inner =
      type.optional ? proto.mutable_optional_type()->mutable_elem_type() : &proto;
  if (type.kind == Type::Kind::Sequence)
    inner = inner->mutable_sequence_type()->mutable_elem_type();
  inner->mutable_tensor_type()->set_elem_type(static_cast<int>(type.dtype));
  if (!type.is_tensor()) return proto;
  auto* shape = inner->mutable_tensor_type()->mutable_shape();
  for (const Dim& dim : type.shape) {
    auto* entry = shape->add_dim();
    if (dim.is_constant()) entry->set_dim_value(dim.value());
  }
  return proto;
}

Metadata read_metadata(const onnx::ModelProto& model) {
  Metadata metadata{.producer_name = model.producer_name(),
                    .producer_version = model.producer_version(),
                    .graph_name = model.graph().name(),
                    .graph_description = model.graph().doc_string(),
                    .domain = model.domain(),
                    .description = model.doc_string(),
                    .model_version = model.model_version(),
                    .ir_version = model.ir_version(),
                    .opsets = read_opsets(model.opset_import())};
  for (const auto& entry : model.metadata_props()) metadata.properties[entry.key()] = entry.value();
  for_each_node(model.graph().node(), [&](const onnx::NodeProto& node) {
    ++metadata.operator_counts[operator_name(node)];
  });
  return metadata;
}

void for_each_node(const NodeList& nodes, FunctionRef<void(const onnx::NodeProto&)> function) {
  for (const onnx::NodeProto& node : nodes) {
    function(node);
    for (const auto& attribute : node.attribute()) for_each_node(attribute.g().node(), function);
  }
}

std::vector<int> sort_nodes(const NodeList& nodes) {
  std::unordered_map<std::string_view, int> producers;
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string& output : nodes[i].output()) {
      if (output.empty()) continue;
      const auto [first, is_new] = producers.emplace(output, i);
      // Lowering compares the values of two Constants.
      const bool are_constants =
          nodes[i].op_type() == "Constant" && nodes[first->second].op_type() == "Constant";
      if (!is_new && !are_constants) invalid_model("'{}' is the output of two nodes", output);
    }
  }
  std::vector<std::vector<int>> consumers(nodes.size());
  std::vector<int> waiting(nodes.size());
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int i = 0; i < nodes.size(); ++i) {
    for_each_use(nodes[i], [&](const std::string& name) {
      const auto producer = producers.find(name);
      if (producer == producers.end()) return;
      consumers[producer->second].push_back(i);
      ++waiting[i];
    });
    if (waiting[i] == 0) ready.push(i);
  }
  std::vector<int> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const int consumer : consumers[order.back()]) {
      if (--waiting[consumer] == 0) ready.push(consumer);
    }
  }
  for (int i = 0; i < nodes.size(); ++i) {
    if (waiting[i] > 0)
      invalid_model("the graph has a cycle, on which {} depends", identify(nodes[i]));
  }
  return order;
}

}  // namespace oj
