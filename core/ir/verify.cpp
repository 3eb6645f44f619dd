#include "core/ir/verify.h"

namespace oj {
namespace {

void verify_stage(const Compute& stage, std::vector<Dim> loops) {
  append(loops, stage.axes);
  const VariableSet bound = identities_of(loops);
  for (const Store& store : stage.stores) {
    if (store.coordinates.size() != store.target.rank() || store.mask.dtype() != DType::Bool ||
        store.value.dtype() != arithmetic_type(store.target.dtype())) {
      internal_error("a store of {} does not fit {}", store.value.dtype(), store.target.type());
    }
    VariableSet used = unite(store.value->variables, store.mask->variables);
    for (const Dim& coordinate : store.coordinates) used = unite(used, coordinate.variables());
    if (!std::ranges::includes(bound, used)) internal_error("a loop variable is not bound");
  }
}

void verify_scope(const Graph& graph, ValueSet& written) {
  const auto check_read = [&](const Value& value) {
    if (value.is_constant() || written.contains(value)) return;
    internal_error("a value of type {} is read before it is written", value.type());
  };
  written.insert(graph.parameters.begin(), graph.parameters.end());
  for (const Node& node : graph.nodes) {
    try {
      for (const Value& value : node.reads()) check_read(value);
      const auto* strip = node.as<Strip>();
      const std::vector<Dim> loops = strip == nullptr ? std::vector<Dim>() : strip->loops();
      for (const Compute& stage : node.stages()) verify_stage(stage, loops);
      for (const Graph& body : node.bodies) verify_scope(body, written);
      // Plans for different sizes may be nodes of their own.
      const bool is_one_case = !node.stages().empty() && node.stages().front().condition != 1;
      for (const Value& value : node.writes()) {
        if (!written.insert(value).second && !is_one_case)
          internal_error("{} is written twice", value.type());
      }
    } catch (const Error& error) {
      throw error.about(join(node.origins));
    }
  }
  for (const Value& result : graph.results) check_read(result);
}

}  // namespace

void verify(const Graph& graph) {
  ValueSet written;
  verify_scope(graph, written);
}

}  // namespace oj
