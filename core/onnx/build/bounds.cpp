#include "core/onnx/build/bounds.h"

namespace oj {

Bounds::Bounds(const onnx::ModelProto& model, const Functions& functions,
               const CodeOptions& options)
    : options_(options) {
  Counts known;
  count(model.graph().node(), 0, functions, known);
}

void Bounds::Count::add(const Count& other, int64_t times) {
  nodes = saturating_add(nodes, saturating_mul(other.nodes, times));
  for (const auto& [name, count] : other.copies)
    copies[name] = saturating_add(copies[name], saturating_mul(count, times));
}

Bounds::Count Bounds::count(const NodeList& nodes, int depth, const Functions& functions,
                            Counts& known) const {
  check_nesting(depth);
  Count total;
  for (const onnx::NodeProto& node : nodes) {
    const onnx::FunctionProto* function = functions.find(node);
    if (function != nullptr && !known.contains(function))
      known.emplace(function, count(function->node(), depth + 1, functions, known));
    Count body = function != nullptr ? known.at(function) : Count();
    total.add({body.nodes + 1}, 1);
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      const int64_t times = function != nullptr ? body.copies[attribute.name()] : 1;
      if (attribute.has_g()) {
        total.add(count(attribute.g().node(), depth + 1, functions, known), times);
      } else if (attribute.has_ref_attr_name()) {
        total.add({.copies = {{attribute.ref_attr_name(), 1}}}, times);
      }
    }
    check_nodes(total.nodes);
  }
  return total;
}

void Bounds::check_nesting(int depth) const {
  if (depth > options_.max_nesting) {
    unsupported("functions and sub-graphs nest deeper than the limit of {} (max-nesting)",
                options_.max_nesting);
  }
}

void Bounds::check_nodes(int64_t count) const {
  if (count > options_.max_nodes)
    unsupported("the model expands to more nodes than the limit of {} (max-nodes)",
                options_.max_nodes);
}

void Bounds::check_folded(DType dtype, const Extents& shape) const {
  if (saturating_mul(element_count(shape), byte_size(dtype)) > options_.max_folded_bytes) {
    unsupported("the constant {}{} is larger than the limit of {} bytes (max-folded-size)", dtype,
                bracketed(shape), options_.max_folded_bytes);
  }
}

void Bounds::check(const Value& value) const {
  if (!value) return;
  if (value.rank() > kHighestRank)
    unsupported("a tensor has {} axes, more than the limit of {}", value.rank(), kHighestRank);
  if (value.recipe() != nullptr)
    check_folded(value.dtype(), constant_extents(value.shape()).value_or(Extents{}));
}

void Bounds::check(const onnx::SparseTensorProto& sparse) const {
  const Extents shape(sparse.dims().begin(), sparse.dims().end());
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; }))
    invalid_model("sparse tensor '{}' has the shape {}", sparse.values().name(), bracketed(shape));
  check_folded(dtype_from_number(sparse.values().data_type()).value_or(DType::U8), shape);
}

}  // namespace oj
