#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/onnx/build/array_ops.h"
#include "core/runtime/signature.h"

namespace oj {

/// A graph that is an attribute, with the scope that it was written in.
struct Subgraph {
  /// What it declares of its outputs. Sizes are only hints, so tensors come as Unranked.
  std::vector<Type> declared_outputs;

  /// Lowers it into `builder`, with `arguments` for its inputs.
  std::function<std::vector<Array>(Builder& builder, const std::vector<Array>& arguments)> lower;

  /// What it declares of its inputs, for an operator that goes by their names or sizes.
  std::vector<Port> declared_inputs;

  /// For each output that is just one of its inputs, which one.
  std::map<size_t, size_t> passed_on;
};

/// Numbers, strings and lists of them are tensors.
using Attribute = std::variant<Tensor, Subgraph, Type>;
using AttributeMap = std::map<std::string, Attribute, std::less<>>;

/// An ONNX node as its operator's function sees it. What that function throws need only state the
/// fault: the importer adds the node's name, type, opset and input types.
///
/// An attribute that is absent has the default of this version of the operator; the fallback that
/// the accessors take is for those that have none. One that nobody reads fails the load.
class OnnxNode {
 public:
  struct Description {
    std::string type;
    int opset = 0;
    std::vector<Array> inputs;
    std::vector<bool> wanted_outputs;
    AttributeMap attributes;
    AttributeMap defaults;
    std::vector<std::string> unknown_attributes;  ///< Those that the operator's schema lacks.
  };

  OnnxNode(Builder& builder, Description description);

  Builder& builder() const { return builder_; }
  const std::string& type() const { return node_.type; }

  /// The version at which the model imports the operator's domain.
  int opset() const { return node_.opset; }

  size_t input_count() const { return node_.inputs.size(); }
  bool has_input(size_t index) const { return index < input_count() && node_.inputs[index]; }

  /// An input that must be there, and be a tensor.
  Array input(size_t index);

  /// The same, or no value if it is left out.
  Array optional_input(size_t index) { return has_input(index) ? input(index) : Array(); }
  std::vector<Array> inputs();

  /// An input of any kind, or no value.
  Array any_input(size_t index) const { return has_input(index) ? node_.inputs[index] : Array(); }

  /// An input that must be a sequence.
  Array sequence_input(size_t index) const;

  size_t output_count() const { return node_.wanted_outputs.size(); }
  bool wants_output(size_t index) const {
    return index < output_count() && node_.wanted_outputs[index];
  }

  /// Whether the node itself sets the attribute.
  bool has(std::string_view name) const { return node_.attributes.contains(name); }

  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {});
  bool flag(std::string_view name) { return integer(name, 0) != 0; }
  double real(std::string_view name, std::optional<double> fallback = {});
  std::string string(std::string_view name, std::optional<std::string> fallback = {});
  std::vector<int64_t> integers(std::string_view name, std::vector<int64_t> fallback = {});
  std::vector<double> reals(std::string_view name, std::vector<double> fallback = {});
  std::vector<std::string> strings(std::string_view name, std::vector<std::string> fallback = {});
  DType dtype(std::string_view name, DType fallback = DType::Undefined);
  const Tensor& tensor(std::string_view name);
  const Subgraph& graph(std::string_view name);
  const Type& type(std::string_view name);

  /// The position in `choices` of a string attribute. Throws InvalidModel if it is none of them.
  size_t choice(std::string_view name, const std::vector<std::string_view>& choices);

  /// A list of integers that early opsets have as an attribute and later ones as an input. The
  /// input is demanded (see Builder::demand). Absent if the node has neither.
  std::optional<std::vector<int64_t>> constant_list(std::string_view name, size_t input_index);

  /// The same for a list of sizes, which may be symbolic (see Builder::read).
  std::optional<std::vector<Dim>> size_list(std::string_view name, size_t input_index);

  /// Declares that an attribute cannot change the result.
  void ignore(std::string_view name) { read_.emplace(name); }

  /// Throws Unsupported if the node has an attribute that was neither read nor ignored. For one
  /// that is unknown, it only warns.
  void check_all_read() const;

 private:
  template <class T>
  const T* find(std::string_view name);
  template <class T>
  const T& get(std::string_view name);
  const Tensor* find_values(std::string_view name, bool are_strings);

  Builder& builder_;
  Description node_;
  std::set<std::string, std::less<>> read_;
};

void warn_of_unknown_attribute(const Builder& builder, std::string_view name);

/// What an operator gives: one array, or several. Those that the node does not want may be absent.
struct Results : std::vector<Array> {
  Results(const Array& only) : vector{only} {}
  Results(std::initializer_list<Array> several) : vector(several) {}
  Results(std::vector<Array> several) : vector(std::move(several)) {}
};

/// One row of a family's table. Outside the default domain, the name is "domain.Type".
struct Operator {
  const char* name;
  Results (*lower)(OnnxNode& node);
};

/// The operators of all families, by name.
const std::map<std::string_view, const Operator*>& operator_table();

}  // namespace oj
