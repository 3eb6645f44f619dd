#include "core/onnx/build/import.h"

#include <set>

#include "core/onnx/build/scope.h"
#include "core/onnx/build/shape_hints.h"
#include "core/onnx/file/opsets.h"

namespace oj {
namespace {

Signature read_signature(const onnx::ModelProto& model, const Assumptions& assumptions) {
  const onnx::GraphProto& graph = model.graph();
  std::set<std::string_view> initialized;
  for (const auto& initializer : graph.initializer()) initialized.insert(initializer.name());
  for (const auto& sparse : graph.sparse_initializer()) initialized.insert(sparse.values().name());
  Signature signature{.metadata = read_metadata(model)};
  for (const onnx::ValueInfoProto& input : graph.input()) {
    Port port = read_port(input.name(), input.type());
    const bool is_initialized = initialized.contains(input.name());
    if (port.dtype == DType::Undefined && !is_initialized)
      invalid_model("input '{}' has no element type", input.name());
    (is_initialized ? signature.overridable : signature.inputs).push_back(std::move(port));
  }
  for (const auto& output : graph.output())
    signature.outputs.push_back(read_port(output.name(), output.type()));
  if (signature.outputs.empty()) invalid_model("the graph has no outputs");
  apply_hints(signature.inputs, assumptions);
  return signature;
}

/// One branch of an If, or null for the graph as a whole.
using Branch = const onnx::GraphProto*;

/// For each value that `graph` reads, the one branch that does all the reading, if there is one.
std::map<std::string, Branch> find_sole_readers(const onnx::GraphProto& graph) {
  std::map<std::string, Branch> readers;
  const auto note = [&](const onnx::NodeProto& node, Branch branch) {
    for (const std::string& name : node.input()) {
      Branch& reader = readers.try_emplace(name, branch).first->second;
      if (reader != branch) reader = nullptr;
    }
  };
  for (const onnx::NodeProto& node : graph.node()) {
    note(node, nullptr);
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      const Branch branch = node.op_type() == "If" ? &attribute.g() : nullptr;
      for_each_node(attribute.g().node(), [&](const auto& inner) { note(inner, branch); });
    }
  }
  return readers;
}

/// Gives the axes that share a name one symbol. An input that only one branch reads is the
/// exception, because it holds a placeholder when the other runs: a decoder's first step is fed
/// past keys of length zero. Beyond its batch axis, it shares only with that branch's inputs.
class ParameterMaker {
 public:
  ParameterMaker(const onnx::GraphProto& source, Graph& graph, bool share_by_name)
      : sole_readers_(find_sole_readers(source)), graph_(graph), share_by_name_(share_by_name) {}

  Value add(const Port& port) {
    Type type = loose_type(port);
    if (port.kind == Datum::Kind::Tensor && port.shape && !port.optional) {
      type = Type::tensor(port.dtype, {});
      for (const PortDim& dim : *port.shape) {
        if (dim.size > kMaxExtent)
          invalid_model("input '{}' has an axis of size {}", port.name, dim.size);
        type.shape.push_back(dim.size >= 0 ? dim.size : symbol(port, type.shape.size()));
      }
    }
    return graph_.parameters.emplace_back(std::move(type), port.name);
  }

 private:
  Dim symbol(const Port& port, size_t axis) {
    const std::string& name = (*port.shape)[axis].name;
    if (name.empty() || !share_by_name_)
      return graph_.symbols.emplace_back(Dim::symbol(format("{}.{}", port.name, axis)));
    const Branch branch = axis == 0 ? nullptr : sole_readers_[port.name];
    const auto [entry, is_new] = named_.try_emplace({branch, name});
    if (is_new) entry->second = graph_.symbols.emplace_back(Dim::symbol(name));
    return entry->second;
  }

  std::map<std::string, Branch> sole_readers_;
  Graph& graph_;
  bool share_by_name_;
  std::map<std::pair<Branch, std::string>, Dim> named_;
};

using Names = std::set<std::string_view>;

Names dim_names(const std::vector<Port>& ports) {
  Names names;
  for (const Port& port : ports) {
    for (size_t axis = 0; port.shape && axis < port.shape->size(); ++axis)
      names.insert((*port.shape)[axis].name);
  }
  return names;
}

/// Replaces what the model declares of an output, which is a hint, with what lowering found.
void describe_output(Port& port, const Type& type, const Names& input_dims) {
  port.dtype = type.dtype;
  port.key_dtype = type.key_dtype;
  port.optional |= type.optional;
  port.kind = type.kind == Type::Kind::Sequence ? Datum::Kind::Sequence
              : type.kind == Type::Kind::Map    ? Datum::Kind::Map
                                                : Datum::Kind::Tensor;
  if (!type.is_tensor()) return;
  if (!port.shape || port.shape->size() != type.shape.size()) port.shape.emplace(type.shape.size());
  for (size_t axis = 0; axis < type.shape.size(); ++axis) {
    const Dim& found = type.shape[axis];
    PortDim& dim = (*port.shape)[axis];
    dim.size = found.constant().value_or(-1);
    if (found.is_constant()) dim.name.clear();
    const Atom* symbol = found.atom();
    if (dim.name.empty() && symbol != nullptr && input_dims.contains(symbol->name))
      dim.name = symbol->name;
  }
}

ImportedModel lower_model(ModelFile& file, Signature declared, const Assumptions& assumptions,
                          const CodeOptions& options) {
  const onnx::ModelProto& model = file.proto();
  const Functions functions(model);
  Bounds bounds(model, functions, options);
  Scope::check_operators(model, functions, options.custom_operators);
  ImportedModel imported{.signature = std::move(declared)};
  Signature& signature = imported.signature;
  ModelContext context{
      .facts = assumptions.facts, .custom_operators = options.custom_operators, .bounds = &bounds};
  Builder builder(context);
  Graph& graph = builder.graph();
  Scope scope(file, functions, bounds, builder);
  ParameterMaker parameters(model.graph(), graph, assumptions.equal_names_are_equal);
  for (const Port& port : signature.inputs) scope.define(port.name, parameters.add(port));
  for (const Port& port : signature.overridable) {
    if (contains(assumptions.fed_initializers, port.name))
      scope.define(port.name, parameters.add(port));
  }

  context.last_input_symbol = Dim::symbol("").atom()->id;
  const Names input_dims = dim_names(signature.inputs);
  try {
    for (const Array& result : scope.lower(model.graph())) {
      describe_output(signature.outputs[graph.results.size()], result.type(), input_dims);
      graph.results.push_back(builder.rounded(result).value());
    }
  } catch (const LoweringStops&) {
    graph.stops = true;
  }
  imported.graph = std::move(graph);
  imported.has_demands = context.demands > 0;
  for (int64_t handle = 0; handle < context.strings->size(); ++handle)
    imported.strings.emplace_back(context.strings->at(handle));
  return imported;
}

/// Tools write an empty shape for one that they do not know. If a model makes no sense with such
/// inputs as scalars, but does at some other rank, this is its signature with their ranks left
/// open.
std::optional<Signature> without_scalars(ModelFile& file, Signature signature,
                                         const Assumptions& assumptions,
                                         const CodeOptions& options) {
  constexpr size_t kHighestTried = 5;
  std::vector<Port*> scalars;
  for (Port& port : signature.inputs) {
    const bool is_scalar = port.kind == Datum::Kind::Tensor && port.shape && port.shape->empty();
    if (is_scalar && !assumptions.input_shapes.contains(port.name)) scalars.push_back(&port);
  }
  for (size_t rank = 1; rank <= kHighestTried && !scalars.empty(); ++rank) {
    for (Port* port : scalars) port->shape.emplace(rank);
    try {
      lower_model(file, signature, assumptions, options);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Cancelled) throw;
      continue;
    }
    for (Port* port : scalars) port->shape.reset();
    return signature;
  }
  return std::nullopt;
}

}  // namespace

ImportedModel import_model(ModelFile& file, const Assumptions& assumptions,
                           const CodeOptions& options) {
  const onnx::ModelProto& model = file.proto();
  if (model.ir_version() >= 3 && model.opset_import().empty()) {
    invalid_model("the model imports no opset, so the file is probably truncated");
  }
  const Signature signature = read_signature(model, assumptions);
  warn_of_newer_opsets(signature.metadata.opsets);
  try {
    return lower_model(file, signature, assumptions, options);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::InvalidModel) throw;
    std::optional<Signature> open = without_scalars(file, signature, assumptions, options);
    if (!open) throw;
    return lower_model(file, std::move(*open), assumptions, options);
  }
}

}  // namespace oj
