#include "core/lower/device/device_passes.h"

namespace oj {
namespace {

// A shorter sum may well be arithmetic on coordinates, which f16 would ruin.
constexpr int64_t kLeastTerms = 8;

/// The tensors that a sum of products reads as they are. Tensor cores would round them anyway.
ValueSet find_operands(const Graph& graph) {
  ValueSet operands;
  for (const Node& node : graph.nodes) {
    for (const Compute& stage : node.stages()) {
      const std::optional<Expr> dot = stage.dot();
      if (!dot) continue;
      const Shape lengths = map_to_vector((*dot)->ranges, [](const Range& x) { return x.end; });
      if (product(lengths).range().high < kLeastTerms) continue;
      for (const Expr& factor : (*dot)[0]->operands) {
        if (factor.op() == Op::Load) operands.insert(factor->source);
      }
    }
  }
  return operands;
}

/// For each operand that only kernels write and read, its f16 twin.
ValueMap<Value> make_twins(const Graph& graph) {
  const ValueSet operands = find_operands(graph);
  ValueMap<Value> twins;
  for (const Node& node : graph.nodes) {
    const auto* compute = node.as<Compute>();
    if (node.stages().empty() || (compute != nullptr && reshape_source(*compute))) {
      for (const Value& value : node.reads()) twins.erase(value);
      continue;
    }
    // A recurrence would round its state at every step.
    if (compute == nullptr && !node.stages().front().dot()) continue;
    for (const Value& value : node.writes()) {
      if (value.dtype() == DType::F32 && value.extension() == nullptr && operands.contains(value))
        twins.try_emplace(value, DType::F16, value.shape());
    }
  }
  for (const Value& result : graph.results) twins.erase(result);
  return twins;
}

}  // namespace

void narrow_tensors(Graph& graph) {
  const ValueMap<Value> twins = make_twins(graph);
  const auto twin_of = [&](const Value& value) {
    return twins.contains(value) ? twins.at(value) : value;
  };
  for (Node& node : graph.nodes) {
    for (Compute& stage : node.stages()) {
      stage = stage.rewritten(Replacement(Op::Load, [&](const Expr& element) {
        return load(twin_of(element->source), coordinates_of(element), mask_of(element));
      }));
      for (Store& store : stage.stores) store.target = twin_of(store.target);
    }
  }
}

}  // namespace oj
