#include "core/passes/trim_logits.h"

#include "core/passes/passes.h"

namespace oj {
namespace {

// Between the product and the logits lie a bias, a scale, a soft cap and casts.
constexpr int kLongestEpilogue = 8;

const Node* writer_of(const Graph& graph, const Value& value) {
  const auto writes_it = [&](const Node& node) { return contains(node.writes(), value); };
  const auto node = std::ranges::find_if(graph.nodes, writes_it);
  return node == graph.nodes.end() ? nullptr : &*node;
}

Value with_last_positions(const Value& logits, const Dim& count) {
  const Shape& shape = logits.shape();
  return {logits.dtype(), {shape[0], min(shape[1], count), shape[2]}};
}

/// A node for the last `count` positions of `logits`, with all from the product on inlined into it.
std::optional<Node> trimmed_product(const Graph& graph, const Value& logits, const Dim& count) {
  const Value result = with_last_positions(logits, count);
  Compute compute = Compute::of(result, [&](const Coordinates& i) {
    return load_at(logits, {i[0], i[1] + logits.shape()[1] - result.shape()[1], i[2]});
  });
  Node node;
  Replacement inline_writers(Op::Load, [&](const Expr& load) {
    const Node* writer = load->source.is_constant() ? nullptr : writer_of(graph, load->source);
    const auto* producer = writer == nullptr ? nullptr : writer->as<Compute>();
    if (producer == nullptr || !producer->is_simple() ||
        product(load->source.shape()) != product(logits.shape()))
      return load;
    node.absorb(*writer);
    return inline_load(*producer, load).value_or(load);
  });
  for (int i = 0; i < kLongestEpilogue && !compute.body()->has_reduction; ++i)
    compute = compute.rewritten(Replacement(inline_writers));
  const std::vector<Expr> sums = find_all(compute.expressions(), Op::Reduce);
  if (sums.size() != 1 || sums.front()->reduction != Reduction::Dot) return std::nullopt;
  node.flops = 2 * product(result.shape());
  for (const Range& range : sums.front()->ranges) node.flops *= range.end;
  node.operation = std::move(compute);
  return node;
}

/// Replaces a result of `graph` with its last `count` positions, if it can.
bool trim_result(Graph& graph, size_t index, const Dim& count) {
  const Value logits = graph.results[index];
  if (!logits.type().is_tensor() || logits.rank() != 3 || logits.shape()[1].is_constant() ||
      graph.count_readers().at(logits) != 1)
    return false;
  if (std::optional<Node> node = trimmed_product(graph, logits, count)) {
    graph.results[index] = graph.nodes.emplace_back(std::move(*node)).writes().front();
    return true;
  }

  // A merged decoder has its logits from either branch of an If.
  const Node* writer = writer_of(graph, logits);
  if (writer == nullptr || writer->as<If>() == nullptr) return false;
  Node choice = *writer;
  const auto output = std::ranges::find(choice.outputs, logits);
  for (Graph& branch : choice.bodies) {
    if (branch.stops || !trim_result(branch, output - choice.outputs.begin(), count)) return false;
  }
  if (!contains(choice.symbols, logits.shape()[1]))
    graph.results[index] = *output = with_last_positions(logits, count);
  graph.nodes[writer - graph.nodes.data()] = std::move(choice);
  return true;
}

}  // namespace

void trim_logits(Graph& graph, const Signature& signature) {
  const auto logits = std::ranges::find(signature.outputs, "logits", &Port::name);
  const auto grows = [](const Port& port) { return !port.extends.empty(); };
  if (logits == signature.outputs.end() || graph.stops ||
      std::ranges::none_of(signature.outputs, grows))
    return;
  const Dim count = Dim::symbol("last_positions", {1, kMaxExtent});
  if (!trim_result(graph, logits - signature.outputs.begin(), count)) return;
  graph.last_positions = count;
  remove_dead(graph);
}

}  // namespace oj
