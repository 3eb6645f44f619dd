#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/onnx/build/bounds.h"
#include "core/onnx/build/node.h"
#include "core/onnx/build/plain_sizes.h"
#include "core/onnx/file/model_file.h"
#include "core/onnx/file/protos.h"

namespace onnx {
class OpSchema;
}

namespace oj {

/// The names of one ONNX graph or function body, and the lowering of its nodes.
class Scope {
 public:
  /// The scope of the model's own graph.
  Scope(ModelFile& file, const Functions& functions, Bounds& bounds, Builder& builder);

  void define(const std::string& name, const Value& value);

  /// Lowers a graph whose inputs are defined, and returns its outputs.
  std::vector<Array> lower(const onnx::GraphProto& graph);

  /// Throws Unsupported, naming all of them, if the model has nodes that no scope can lower.
  static void check_operators(const onnx::ModelProto& model, const Functions& functions,
                              std::span<const CustomOperator> custom);

 private:
  /// An attribute of a function, and the scope whose names it sees if it is a graph.
  struct Argument {
    const onnx::AttributeProto* value;
    const Scope* author;
  };

  /// A scope within `outer`, which it sees the names of unless it is a function's.
  Scope(const Scope& outer, Builder& builder, std::string path, int depth);

  Origin origin_of(const onnx::NodeProto& node) const;
  Array lookup(const std::string& name) const;
  void lower_nodes(const NodeList& nodes);

  /// `with_known_ranks`, which asks only once for each value.
  Array ranked(const Array& x);
  std::vector<Array> lower_at_any_rank(const onnx::NodeProto& node, std::vector<Array> inputs);
  std::vector<Array> lower_node(const onnx::NodeProto& node, const std::vector<Array>& inputs,
                                const std::string& site);
  std::vector<Array> expand(const onnx::FunctionProto& function, const onnx::NodeProto& node,
                            const std::vector<Array>& inputs, const std::string& site,
                            const onnx::OpSchema* schema);

  /// `node` with the actual attributes of the enclosing function in place of references to them.
  /// A graph keeps its reference too, for `author_of`.
  onnx::NodeProto resolve_references(const onnx::NodeProto& node) const;
  const Scope& author_of(const onnx::AttributeProto& attribute) const;
  Attribute read_attribute(const onnx::AttributeProto& attribute, const std::string& site) const;
  Tensor read_tensor(const onnx::SparseTensorProto& sparse) const;
  Subgraph read_subgraph(const onnx::AttributeProto& attribute, std::string path) const;

  ModelFile& file_;
  const Functions& functions_;
  Bounds& bounds_;
  Builder& builder_;
  const Scope* outer_ = nullptr;
  std::string path_;              ///< Tells this scope from every other, alike in every variant.
  std::optional<Origin> origin_;  ///< The node that a standard operator's function body stands for.
  int depth_ = 0;
  Opsets opsets_;
  std::map<std::string, Argument> function_attributes_;
  std::unordered_map<std::string, Value> values_;
  ValueMap<Value> ranked_;
  std::set<std::string_view>
      given_out_;  ///< The names of its graph's outputs, and of their sources.
  PlainSizes plain_sizes_;
};

}  // namespace oj
