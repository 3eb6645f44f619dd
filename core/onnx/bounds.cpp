#include "core/onnx/bounds.h"

namespace oj {

Bounds::Bounds(const onnx::ModelProto& model, const Functions& functions, const Limits& limits)
    : limits_(limits) {
  Counts known;
  count(model.graph().node(), 0, functions, known);
}

int64_t Bounds::count(const NodeList& nodes, int depth, const Functions& functions,
                      Counts& known) const {
  check_nesting(depth);
  int64_t total = 0;
  for (const onnx::NodeProto& node : nodes) {
    if (const onnx::FunctionProto* function = functions.find(node)) {
      if (!known.contains(function))
        known.emplace(function, count(function->node(), depth + 1, functions, known));
      total += known.at(function);
    }
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) total += count(attribute.g().node(), depth + 1, functions, known);
    }
    check_nodes(++total);
  }
  return total;
}

void Bounds::check_nesting(int depth) const {
  if (depth > limits_.nesting) {
    unsupported("functions and sub-graphs nest deeper than the limit of {} (max-nesting)",
                limits_.nesting);
  }
}

void Bounds::check_nodes(int64_t count) const {
  if (count > limits_.nodes)
    unsupported("the model expands to more nodes than the limit of {} (max-nodes)", limits_.nodes);
}

void Bounds::check_folded(DType dtype, const Extents& shape) const {
  if (saturating_mul(element_count(shape), byte_size(dtype)) > limits_.folded_bytes) {
    unsupported("the constant {}{} is larger than the limit of {} bytes (max-folded-size)", dtype,
                bracketed(shape), limits_.folded_bytes);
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
