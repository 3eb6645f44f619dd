#include "core/onnx/build/scope.h"

#include <onnx/defs/schema.h>

#include <ranges>
#include <set>

#include "core/base/cancellation.h"
#include "core/onnx/build/complex.h"
#include "core/onnx/build/custom_operators.h"
#include "core/onnx/build/ranks.h"
#include "core/onnx/file/opsets.h"

namespace oj {
namespace {

using onnx::AttributeProto;
using onnx::NodeProto;
using onnx::OpSchema;

// Messages list this many nodes of a kind.
constexpr size_t kNodesShown = 3;

// The operators that only hand their inputs on.
constexpr auto kTakeAnyRank = std::to_array<std::string_view>(
    {"Identity", "Loop", "Optional", "OptionalGetElement", "OptionalHasElement", "SequenceInsert"});

/// For each output of `graph`, the name of what it is a copy of by Identity nodes, or else its own.
std::vector<std::string_view> output_sources(const onnx::GraphProto& graph) {
  std::unordered_map<std::string_view, std::string_view> sources;
  const auto source_of = [&](std::string_view name) {
    return sources.contains(name) ? sources.at(name) : name;
  };
  for (const NodeProto& node : graph.node()) {
    if (operator_name(node) == "Identity" && node.input_size() == 1 && node.output_size() == 1)
      sources.emplace(node.output(0), source_of(node.input(0)));
  }
  return map_to_vector(graph.output(),
                       [&](const auto& output) { return source_of(output.name()); });
}

std::map<size_t, size_t> find_passed_on(const onnx::GraphProto& graph) {
  std::unordered_map<std::string_view, size_t> inputs;
  for (int i = 0; i < graph.input_size(); ++i) inputs.emplace(graph.input(i).name(), i);
  std::map<size_t, size_t> passed_on;
  const std::vector<std::string_view> sources = output_sources(graph);
  for (size_t i = 0; i < sources.size(); ++i) {
    if (inputs.contains(sources[i])) passed_on.emplace(i, inputs.at(sources[i]));
  }
  return passed_on;
}

int opset_of(const Opsets& opsets, const NodeProto& node) {
  const std::string domain = domain_of(node.domain());
  const auto found = opsets.find(domain);
  if (found != opsets.end())
    return static_cast<int>(std::clamp<int64_t>(found->second, 1, INT32_MAX));
  if (!domain.empty() && domain != "ai.onnx.ml" && domain != "com.microsoft") {
    invalid_model("the model does not import the domain '{}'", domain);
  }
  return 1;
}

const OpSchema* find_schema(const NodeProto& node, int opset) {
  return onnx::OpSchemaRegistry::Schema(node.op_type(), opset, domain_of(node.domain()));
}

/// The body by which the standard defines an operator, for these attributes and input types.
onnx::FunctionProto standard_body(const OpSchema* schema, const NodeProto& node, int opset,
                                  const std::vector<Array>& inputs) {
  const auto version_among = [&](const std::vector<int>& versions) {
    return std::max(*std::ranges::min_element(versions),
                    std::min(opset, *std::ranges::max_element(versions)));
  };
  if (schema != nullptr && schema->HasContextDependentFunction()) {
    const auto types = map_to_vector(
        inputs, [](const Array& x) { return x ? to_proto(x.type()) : onnx::TypeProto(); });
    const int version = version_among(schema->context_dependent_function_opset_versions());
    onnx::FunctionProto body;
    try {
      if (schema->BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(node, types),
                                                body, version))
        return body;
    } catch (const std::exception& error) {
      invalid_model("{}", error.what());
    }
    invalid_model("its definition does not cover these attributes and inputs");
  }
  if (schema != nullptr && schema->HasFunction()) {
    if (const auto* body = schema->GetFunction(version_among(schema->function_opset_versions())))
      return *body;
  }
  unsupported("the operator is not supported at this opset");
}

/// Checks the counts of inputs and outputs, and the types that formulas would misread.
void check_signature(const OpSchema& schema, const NodeProto& node,
                     const std::vector<Array>& inputs) {
  if (node.input_size() < schema.min_input() || node.input_size() > schema.max_input()) {
    invalid_model("it cannot have {} inputs", node.input_size());
  }
  std::map<std::string, DType> bound;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i] || !inputs[i].type().is_tensor()) continue;
    const OpSchema::FormalParameter& formal =
        schema.inputs()[std::min(i, schema.inputs().size() - 1)];
    const DType dtype = inputs[i].dtype();
    const DType expected = bound.emplace(formal.GetTypeStr(), dtype).first->second;
    if (formal.GetIsHomogeneous() && dtype != expected) {
      invalid_model("input {} must have element type {}, like those before it, but has {}", i,
                    expected, dtype);
    }
    if (has_arithmetic(dtype) && dtype != DType::Bool) continue;
    const auto* type = onnx::Utils::DataTypeUtils::ToType(to_proto(inputs[i].type()));
    if (!formal.GetTypes().contains(type))
      invalid_model("input {} cannot have element type {}", i, dtype);
  }
}

/// Tools that merge graphs repeat Constant nodes. `earlier` has the values of those so far, by
/// name.
void check_same_constant(std::unordered_map<std::string, Value>& earlier, const std::string& name,
                         const Value& value) {
  const auto [first, is_new] = earlier.emplace(name, value);
  if (is_new || name.empty()) return;
  const Tensor* a = first->second.tensor();
  const Tensor* b = value.tensor();
  if (a == nullptr || b == nullptr || *a != *b)
    invalid_model("'{}' is the output of two nodes, which differ", name);
}

bool has_references(const NodeProto& node) {
  return std::ranges::any_of(node.attribute(), &AttributeProto::has_ref_attr_name);
}

}  // namespace

Scope::Scope(ModelFile& file, const Functions& functions, Bounds& bounds, Builder& builder)
    : file_(file),
      functions_(functions),
      bounds_(bounds),
      builder_(builder),
      opsets_(with_implied_opsets(read_opsets(file.proto().opset_import()))) {}

Scope::Scope(const Scope& outer, Builder& builder, std::string path, int depth)
    : file_(outer.file_),
      functions_(outer.functions_),
      bounds_(outer.bounds_),
      builder_(builder),
      outer_(&outer),
      path_(std::move(path)),
      origin_(outer.origin_),
      depth_(depth),
      opsets_(outer.opsets_),
      function_attributes_(outer.function_attributes_) {
  bounds_.check_nesting(depth_);
}

void Scope::define(const std::string& name, const Value& value) {
  bounds_.check(value);
  values_[name] = value;
}

void Scope::check_operators(const onnx::ModelProto& model, const Functions& functions,
                            std::span<const CustomOperator> custom) {
  std::map<std::string, std::vector<std::string>> missing;
  std::vector<const NodeList*> bodies{&model.graph().node()};
  std::set<const onnx::FunctionProto*> called;
  for (size_t next = 0; next < bodies.size(); ++next) {
    for_each_node(*bodies[next], [&](const NodeProto& node) {
      if (const auto* function = functions.find(node)) {
        if (called.insert(function).second) bodies.push_back(&function->node());
        return;
      }
      if (operator_table().contains(operator_name(node)) ||
          find_custom(custom, operator_name(node)))
        return;
      const OpSchema* schema = find_schema(node, INT32_MAX);
      if (schema != nullptr && (schema->HasFunction() || schema->HasContextDependentFunction()))
        return;
      missing[operator_name(node)].push_back(format("'{}'", identify(node).name));
    });
  }
  if (missing.empty()) return;
  unsupported("the model uses operators that are not supported: {}",
              join(missing, "; ", [](const auto& entry) {
                const auto& [name, nodes] = entry;
                const std::string more = nodes.size() > kNodesShown
                                             ? format(" and {} more", nodes.size() - kNodesShown)
                                             : "";
                return format("{} at {}{}", name, join(subrange(nodes, 0, kNodesShown)), more);
              }));
}

Origin Scope::origin_of(const NodeProto& node) const {
  std::map<SourceNode, Origin>& origins = builder_.context().origins;
  const SourceNode source = identify(node);
  return origins.try_emplace(source, static_cast<NodeId>(origins.size()), source).first->second;
}

Array Scope::lookup(const std::string& name) const {
  if (name.empty()) return {};
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    if (const auto found = scope->values_.find(name); found != scope->values_.end()) {
      return builder_.refine(found->second);
    }
  }
  invalid_model("'{}' is used, but is not an input, an initialiser or the output of a node", name);
}

std::vector<Array> Scope::lower(const onnx::GraphProto& graph) {
  // Of initialisers with one name, ONNX Runtime takes the last.
  for (const auto& initializer : std::views::reverse(graph.initializer())) {
    if (values_.contains(initializer.name())) continue;
    const Value value = file_.constant(initializer);
    define(initializer.name(), value.stored() ? value : builder_.constant(*value.tensor()).value());
  }
  for (const auto& sparse : graph.sparse_initializer()) {
    if (!values_.contains(sparse.values().name()))
      define(sparse.values().name(), builder_.constant(read_tensor(sparse)).value());
  }
  for (const std::string_view name : output_sources(graph)) given_out_.insert(name);
  lower_nodes(graph.node());
  return map_to_vector(graph.output(), [&](const onnx::ValueInfoProto& output) {
    Array result = lookup(output.name());
    if (!result) invalid_model("the graph's output '{}' has no value", output.name());
    return result;
  });
}

void Scope::lower_nodes(const NodeList& nodes) {
  std::unordered_map<std::string, Value> constants;
  for (const int index : sort_nodes(nodes)) {
    const std::optional<NodeProto> resolved = has_references(nodes[index])
                                                  ? std::optional(resolve_references(nodes[index]))
                                                  : std::nullopt;
    const NodeProto& node = resolved ? *resolved : nodes[index];
    bounds_.count_nodes(1);
    Cancellation::poll();
    const std::string site = format("{}/{}", path_, index);
    const auto is_given_out = [&](const std::string& name) { return given_out_.contains(name); };
    builder_.set_origin({.node = origin_ ? *origin_ : origin_of(node),
                         .site = site,
                         .is_given_out = std::ranges::any_of(node.output(), is_given_out)});
    std::vector<Array> inputs;
    try {
      for (const std::string& name : node.input()) inputs.push_back(lookup(name));
      const std::vector<Array> outputs = lower_at_any_rank(node, inputs);
      if (node.op_type() == "Constant" && node.output_size() == 1 && !outputs.empty() && outputs[0])
        check_same_constant(constants, node.output(0), outputs[0].value());
      for (int i = 0; i < node.output_size(); ++i) {
        if (i < std::ssize(outputs) && outputs[i]) {
          define(node.output(i), plain_sizes_(outputs[i]).value());
        } else if (!node.output(i).empty()) {
          unsupported("it cannot give an output {}", i);
        }
      }
    } catch (const Error& error) {
      const std::string types =
          join(inputs, ", ", [](const Array& x) { return x ? to_string(x.type()) : "none"; });
      const auto opset = opsets_.find(domain_of(node.domain()));
      throw error.about(format("{} (opset {}; inputs {})", identify(node),
                               opset == opsets_.end() ? 1 : opset->second, types));
    }
  }
}

Array Scope::ranked(const Array& x) {
  if (!x || x.type().kind != Type::Kind::Unranked) return x;
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    if (const auto found = scope->ranked_.find(x.value()); found != scope->ranked_.end())
      return builder_.refine(found->second);
  }
  const Array known = with_known_ranks(x);
  ranked_.emplace(x.value(), known.value());
  return known;
}

std::vector<Array> Scope::lower_at_any_rank(const NodeProto& node, std::vector<Array> inputs) {
  const std::string site = builder_.origin().site;
  if (contains(kTakeAnyRank, node.op_type()) ||
      find_custom(builder_.context().custom_operators, operator_name(node)))
    return lower_node(node, inputs, site);
  for (Array& input : inputs) input = ranked(input);
  if (std::ranges::none_of(inputs, has_several_ranks) || functions_.find(node) != nullptr)
    return lower_node(node, inputs, site);

  std::vector<Array> outputs(node.output_size());
  std::vector<size_t> wanted = axis_range(0, outputs.size());
  std::erase_if(wanted, [&](size_t i) { return node.output(static_cast<int>(i)).empty(); });
  const auto lower = [&](Builder& builder, const std::vector<Array>& own) {
    const Builder::CurrentNode origin = builder.origin();
    const std::vector<Array> all =
        Scope(*this, builder, origin.site, depth_).lower_node(node, own, origin.site);
    return map_to_vector(wanted, [&](size_t i) {
      if (i >= all.size() || !all[i]) unsupported("it cannot give an output {}", i);
      return all[i];
    });
  };
  const std::vector<Array> results = for_each_rank(builder_, inputs, lower);
  for (size_t i = 0; i < wanted.size(); ++i) outputs[wanted[i]] = results[i];
  return outputs;
}

std::vector<Array> Scope::lower_node(const NodeProto& node, const std::vector<Array>& inputs,
                                     const std::string& site) {
  if (const auto* function = functions_.find(node))
    return expand(*function, node, inputs, site, nullptr);
  if (const auto* custom = find_custom(builder_.context().custom_operators, operator_name(node))) {
    AttributeMap attributes;
    for (const AttributeProto& attribute : node.attribute())
      attributes.emplace(attribute.name(), read_attribute(attribute, site));
    CustomNode outline{node.name(),
                       opset_of(opsets_, node),
                       {node.input().begin(), node.input().end()},
                       {node.output().begin(), node.output().end()}};
    return lower_custom(*custom, builder_, std::move(outline), inputs, attributes);
  }
  const int opset = opset_of(opsets_, node);
  const OpSchema* schema = find_schema(node, opset);
  if (schema != nullptr) check_signature(*schema, node, inputs);
  const auto row = operator_table().find(operator_name(node));
  if (row == operator_table().end()) {
    // A body may depend on the ranks of its inputs.
    const auto plain = map_to_vector(inputs, [](const Array& x) { return x ? with_rank(x) : x; });
    return expand(standard_body(schema, node, opset, plain), node, plain, site, schema);
  }

  OnnxNode::Description description{.type = node.op_type(), .opset = opset, .inputs = inputs};
  for (const std::string& output : node.output())
    description.wanted_outputs.push_back(!output.empty());
  // ONNX Runtime had some operators, such as LayerNormalization, before the standard did.
  const OpSchema* known = schema != nullptr ? schema : find_schema(node, INT32_MAX);
  for (const AttributeProto& attribute : node.attribute()) {
    description.attributes.emplace(attribute.name(), read_attribute(attribute, site));
    if (known != nullptr && !known->attributes().contains(attribute.name()))
      description.unknown_attributes.push_back(attribute.name());
  }
  if (schema != nullptr) {
    for (const auto& [name, attribute] : schema->attributes()) {
      if (attribute.default_value.has_type())
        description.defaults.emplace(name, read_attribute(attribute.default_value, site));
    }
  }
  return lower_operator(*row->second, builder_, std::move(description));
}

std::vector<Array> Scope::expand(const onnx::FunctionProto& function, const NodeProto& node,
                                 const std::vector<Array>& inputs, const std::string& site,
                                 const OpSchema* schema) {
  Scope body(*this, builder_, site, depth_ + 1);
  body.outer_ = nullptr;
  for (const auto& [domain, version] : read_opsets(function.opset_import()))
    body.opsets_[domain] = version;
  body.function_attributes_.clear();
  for (const AttributeProto& fallback : function.attribute_proto())
    body.function_attributes_[fallback.name()] = {&fallback, &body};
  if (schema != nullptr) {
    if (!origin_) body.origin_ = origin_of(node);
    for (const auto& [name, attribute] : schema->attributes()) {
      if (attribute.default_value.has_type())
        body.function_attributes_[name] = {&attribute.default_value, &body};
    }
  }
  for (const AttributeProto& attribute : node.attribute()) {
    if (schema != nullptr && !schema->attributes().contains(attribute.name())) {
      warn_of_unknown_attribute(builder_, attribute.name());
      continue;
    }
    const Scope& author = author_of(attribute);
    body.function_attributes_[attribute.name()] = {&attribute, &author};
    // The standard copies a graph attribute's nodes into its function body. They keep their own
    // scope.
    if (schema != nullptr && attribute.has_g()) {
      body.outer_ = &author;
      body.function_attributes_.insert(author.function_attributes_.begin(),
                                       author.function_attributes_.end());
    }
  }
  for (int i = 0; i < function.input_size(); ++i) {
    body.define(function.input(i), i < std::ssize(inputs) ? inputs[i].value() : Value());
  }
  body.lower_nodes(function.node());
  std::vector<Array> outputs;
  for (int i = 0; i < std::min(function.output_size(), node.output_size()); ++i) {
    outputs.push_back(node.output(i).empty() ? Array() : body.lookup(function.output(i)));
  }
  return outputs;
}

NodeProto Scope::resolve_references(const NodeProto& node) const {
  NodeProto resolved = node;
  resolved.clear_attribute();
  for (const AttributeProto& attribute : node.attribute()) {
    const auto actual = function_attributes_.find(attribute.ref_attr_name());
    if (attribute.has_ref_attr_name() && actual == function_attributes_.end()) continue;
    AttributeProto* added = resolved.add_attribute();
    *added = attribute.has_ref_attr_name() ? *actual->second.value : attribute;
    added->set_name(attribute.name());
    if (added->has_g() && attribute.has_ref_attr_name())
      added->set_ref_attr_name(attribute.ref_attr_name());
  }
  return resolved;
}

const Scope& Scope::author_of(const AttributeProto& attribute) const {
  const auto passed = function_attributes_.find(attribute.ref_attr_name());
  const bool is_passed = attribute.has_ref_attr_name() && passed != function_attributes_.end();
  return is_passed ? *passed->second.author : *this;
}

// By the fields that are set rather than by `type`, which the earliest files lack.
Attribute Scope::read_attribute(const AttributeProto& attribute, const std::string& site) const {
  const auto list = [](const auto& values) {
    return Tensor::vector(std::vector(values.begin(), values.end()));
  };
  const AttributeProto::AttributeType type = attribute.type();
  if (attribute.has_g()) return read_subgraph(attribute, site + "." + attribute.name());
  if (attribute.has_t()) return file_.tensor(attribute.t());
  if (attribute.has_sparse_tensor()) return read_tensor(attribute.sparse_tensor());
  if (attribute.has_tp()) return loose_type(read_port(attribute.name(), attribute.tp()));
  if (type == AttributeProto::FLOATS || attribute.floats_size() > 0)
    return list(attribute.floats());
  if (type == AttributeProto::INTS || attribute.ints_size() > 0) return list(attribute.ints());
  if (type == AttributeProto::STRINGS || attribute.strings_size() > 0)
    return list(attribute.strings());
  if (type == AttributeProto::FLOAT || attribute.has_f()) return Tensor::scalar(attribute.f());
  if (type == AttributeProto::INT || attribute.has_i()) return Tensor::scalar(attribute.i());
  if (type == AttributeProto::STRING || attribute.has_s()) return Tensor::scalar(attribute.s());
  unsupported("attribute '{}' has a type that no operator takes", attribute.name());
}

Tensor Scope::read_tensor(const onnx::SparseTensorProto& sparse) const {
  bounds_.check(sparse);
  return file_.tensor(sparse);
}

Subgraph Scope::read_subgraph(const AttributeProto& attribute, std::string path) const {
  const onnx::GraphProto& graph = attribute.g();
  const Scope& author = author_of(attribute);
  const auto declared = [](const auto& output) {
    return loose_type(read_port(output.name(), output.type()));
  };
  const auto lower = [this, &graph, &author, path = std::move(path)](
                         Builder& builder, const std::vector<Array>& arguments) {
    if (std::ssize(arguments) > graph.input_size()) {
      invalid_model("its sub-graph must have {} inputs, but has {}", arguments.size(),
                    graph.input_size());
    }
    const Builder::CurrentNode caller = builder.origin();
    Scope inner(author, builder, path, depth_ + 1);
    for (size_t i = 0; i < arguments.size(); ++i)
      inner.define(graph.input(static_cast<int>(i)).name(), arguments[i].value());
    std::vector<Array> results = inner.lower(graph);
    builder.set_origin(caller);
    return results;
  };
  const auto port = [](const auto& input) { return read_port(input.name(), input.type()); };
  return {map_to_vector(graph.output(), declared), lower, map_to_vector(graph.input(), port),
          find_passed_on(graph)};
}

}  // namespace oj
