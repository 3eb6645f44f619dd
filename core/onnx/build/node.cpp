#include "core/onnx/build/node.h"

#include <span>

#include "core/os/log.h"

namespace oj {

OnnxNode::OnnxNode(Builder& builder, Description description)
    : builder_(builder), node_(std::move(description)) {
  // A hint for running in place, from opset 1.
  ignore("consumed_inputs");
}

Array OnnxNode::input(size_t index) {
  if (!has_input(index)) invalid_model("input {} is missing", index);
  Array& array = node_.inputs[index];
  array = with_rank(array);
  if (!array.type().is_tensor())
    invalid_model("input {} must be a tensor, but is {}", index, array.type());
  return array;
}

std::vector<Array> OnnxNode::inputs() {
  std::vector<Array> all{input(0)};
  for (size_t index = 1; index < input_count(); ++index) all.push_back(input(index));
  return all;
}

Array OnnxNode::sequence_input(size_t index) const {
  Array array = any_input(index);
  if (!array || array.type().kind != Type::Kind::Sequence)
    invalid_model("input {} must be a sequence", index);
  return array;
}

template <class T>
const T* OnnxNode::find(std::string_view name) {
  ignore(name);
  for (const AttributeMap* attributes : {&node_.attributes, &node_.defaults}) {
    const auto found = attributes->find(name);
    if (found == attributes->end()) continue;
    if (const T* value = std::get_if<T>(&found->second)) return value;
    invalid_model("attribute '{}' has the wrong type", name);
  }
  return nullptr;
}

template <class T>
const T& OnnxNode::get(std::string_view name) {
  if (const T* value = find<T>(name)) return *value;
  invalid_model("attribute '{}' is missing", name);
}

const Tensor* OnnxNode::find_values(std::string_view name, bool are_strings) {
  const auto* values = find<Tensor>(name);
  if (values != nullptr && values->size() > 0 &&
      (values->dtype() == DType::String) != are_strings) {
    invalid_model("attribute '{}' has the wrong type", name);
  }
  return values;
}

const Tensor& OnnxNode::tensor(std::string_view name) { return get<Tensor>(name); }
const Subgraph& OnnxNode::graph(std::string_view name) { return get<Subgraph>(name); }
const Type& OnnxNode::type(std::string_view name) { return get<Type>(name); }

std::vector<int64_t> OnnxNode::integers(std::string_view name, std::vector<int64_t> fallback) {
  const Tensor* values = find_values(name, false);
  return values == nullptr ? std::move(fallback) : values->integers();
}

std::vector<double> OnnxNode::reals(std::string_view name, std::vector<double> fallback) {
  const Tensor* values = find_values(name, false);
  return values == nullptr ? std::move(fallback) : values->reals();
}

std::vector<std::string> OnnxNode::strings(std::string_view name,
                                           std::vector<std::string> fallback) {
  const Tensor* values = find_values(name, true);
  if (values == nullptr) return fallback;
  std::vector<std::string> texts;
  texts.reserve(values->size());
  for (int64_t i = 0; i < values->size(); ++i) texts.emplace_back(values->string_at(i));
  return texts;
}

namespace {

template <class T>
T only_value(std::string_view name, std::vector<T> values, std::optional<T> fallback) {
  if (values.size() == 1) return std::move(values.front());
  if (values.empty() && fallback) return std::move(*fallback);
  invalid_model("attribute '{}' must have one value, but has {}", name, values.size());
}

}  // namespace

int64_t OnnxNode::integer(std::string_view name, std::optional<int64_t> fallback) {
  return only_value(name, integers(name), fallback);
}

double OnnxNode::real(std::string_view name, std::optional<double> fallback) {
  return only_value(name, reals(name), fallback);
}

std::string OnnxNode::string(std::string_view name, std::optional<std::string> fallback) {
  return only_value(name, strings(name), std::move(fallback));
}

DType OnnxNode::dtype(std::string_view name, DType fallback) {
  const int64_t number = integer(name, 0);
  if (number == 0 && fallback != DType::Undefined) return fallback;
  if (const std::optional<DType> known = dtype_from_number(number)) return *known;
  invalid_model("attribute '{}' must be an element type, but is {}", name, number);
}

size_t OnnxNode::choice(std::string_view name, const std::vector<std::string_view>& choices) {
  const std::string value = string(name, std::string(choices.front()));
  const auto found = std::ranges::find(choices, value);
  if (found == choices.end())
    invalid_model("attribute '{}' must be one of {}, but is '{}'", name, join(choices), value);
  return static_cast<size_t>(found - choices.begin());
}

std::optional<std::vector<int64_t>> OnnxNode::constant_list(std::string_view name,
                                                            size_t input_index) {
  if (has(name)) return integers(name);
  if (!has_input(input_index)) return std::nullopt;
  return builder_.demand(input(input_index)).integers();
}

std::optional<std::vector<Dim>> OnnxNode::size_list(std::string_view name, size_t input_index) {
  if (has(name)) return builder_.read(builder_.constant(Tensor::vector(integers(name))));
  if (!has_input(input_index)) return std::nullopt;
  return builder_.read(input(input_index));
}

void OnnxNode::check_all_read() const {
  for (const auto& [name, value] : node_.attributes) {
    if (read_.contains(name)) continue;
    if (!contains(node_.unknown_attributes, name))
      unsupported("attribute '{}' is not supported", name);
    warn_of_unknown_attribute(builder_, name);
  }
}

void warn_of_unknown_attribute(const Builder& builder, std::string_view name) {
  // ONNX leaves names that start with two underscores to tools.
  if (name.starts_with("__")) return;
  log(LogLevel::Warning, "{}: the operator has no attribute '{}', so it is ignored",
      builder.origin().node, name);
}

// Each file ops/<family>.cpp defines `<family>_operators()`, and the build lists them.
#define ONNXJIT_FAMILY(family) std::span<const Operator> family##_operators();
#include "operator_families.inc"
#undef ONNXJIT_FAMILY

const std::map<std::string_view, const Operator*>& operator_table() {
  static const auto* const kTable = [] {
    auto* table = new std::map<std::string_view, const Operator*>;
#define ONNXJIT_FAMILY(family) family##_operators(),
    for (const std::span<const Operator> family : {
#include "operator_families.inc"
         }) {
      for (const Operator& row : family) table->emplace(row.name, &row);
    }
#undef ONNXJIT_FAMILY
    return table;
  }();
  return *kTable;
}

}  // namespace oj
