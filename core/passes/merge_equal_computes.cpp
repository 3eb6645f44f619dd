#include <map>

#include "core/ir/kernel.h"
#include "core/passes/passes.h"

namespace oj {
namespace {

using Sources = std::vector<uint64_t>;

Sources sources_of(const Node& node) {
  Sources ids = map_to_vector(node.reads(), std::mem_fn(&Value::id));
  for (const Dim& size : node.stages().front().output().shape()) ids.push_back(size.hash());
  return ids;
}

/// Equal for Computes that store the same elements, whatever their loop variables are called.
std::string canonical_text(const Compute& compute) {
  const KernelCall call = extract_kernel({.stages = {compute}});
  std::string text = format("{} {}", call.kernel.text, compute.output().type());
  for (const Value& buffer : call.buffers)
    text += buffer == compute.output() ? " result" : format(" %{}", buffer.id());
  for (const Dim& parameter : call.parameters) text += format(" {}", parameter.hash());
  return text;
}

/// The values that something other than a stage's load refers to.
ValueSet find_named(const Graph& graph) {
  ValueSet named(graph.results.begin(), graph.results.end());
  for (const Node& node : graph.nodes) {
    if (!node.stages().empty()) continue;
    for (const Value& value : node.reads()) named.insert(value);
  }
  return named;
}

}  // namespace

void merge_equal_computes(Graph& graph) {
  const ValueSet named = find_named(graph);
  ValueMap<Value> replacements;
  Replacement read_first(Op::Load, [&](const Expr& element) {
    const auto first = replacements.find(element->source);
    return first == replacements.end()
               ? element
               : load(first->second, coordinates_of(element), mask_of(element));
  });

  // Texts take time, so they are made only once two Computes have the same sources and shape.
  std::map<Sources, const Compute*> unwritten;
  std::map<std::string, Value> by_text;
  for (Node& node : graph.nodes) {
    const auto is_replaced = [&](const Value& value) { return replacements.contains(value); };
    if (!replacements.empty() && std::ranges::any_of(node.reads(), is_replaced)) {
      for (Compute& stage : node.stages()) stage = stage.rewritten(Replacement(read_first));
    }
    const auto* compute = node.as<Compute>();
    const auto is_output = [&](const Store& store) { return store.target == compute->output(); };
    if (compute == nullptr || compute->dot() || compute->condition != 1 ||
        !std::ranges::all_of(compute->stores, is_output) || named.contains(compute->output()) ||
        compute->output().extension() != nullptr || reshape_source(*compute))
      continue;
    const auto [earlier, is_new] = unwritten.emplace(sources_of(node), compute);
    if (is_new) continue;
    if (const Compute* first = std::exchange(earlier->second, nullptr))
      by_text.emplace(canonical_text(*first), first->output());
    const auto [same, is_distinct] = by_text.emplace(canonical_text(*compute), compute->output());
    if (!is_distinct) replacements.emplace(compute->output(), same->second);
  }
}

}  // namespace oj
