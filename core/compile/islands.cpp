#include "core/compile/islands.h"

#include "core/passes/passes.h"

namespace oj {
namespace {

using BackendOf = FunctionRef<BackendId(const Node&)>;
using Optimizer = FunctionRef<void(Graph&, BackendId)>;

struct Island {
  BackendId backend;
  Graph graph;
};

/// Each node joins the first island of its back end that comes after all that it depends on, so
/// that parallel branches on different back ends do not cut each other up. Nothing crosses a
/// barrier.
std::vector<Island> cut(std::vector<Node> nodes, BackendOf backend_of) {
  std::vector<Island> islands(1);
  ValueMap<size_t> writers;
  size_t last_barrier = 0;
  for (Node& node : nodes) {
    if (node.is_barrier()) last_barrier = islands.size() - 1;
    size_t index = last_barrier;
    for (const Value& value : node.reads()) {
      if (const auto writer = writers.find(value); writer != writers.end())
        index = std::max(index, writer->second);
    }
    if (needs_backend(node)) {
      const BackendId backend = backend_of(node);
      while (index < islands.size() && islands[index].backend != backend) ++index;
      if (index == islands.size()) islands.push_back({backend});
    }
    for (const Value& value : node.writes()) writers[value] = index;
    islands[index].graph.nodes.push_back(std::move(node));
  }
  return islands;
}

/// Gives each island what it takes from outside as parameters, and what it is read for as results.
void connect(std::vector<Island>& islands, const Graph& whole) {
  ValueSet needed(whole.results.begin(), whole.results.end());
  for (size_t index = islands.size(); index-- > 0;) {
    Graph& graph = islands[index].graph;
    graph.stops = whole.stops;
    ValueSet known;
    for (const Node& node : graph.nodes) {
      for (const Value& value : node.reads()) {
        if (!value.is_constant() && known.insert(value).second) graph.parameters.push_back(value);
      }
      for (const Value& value : node.writes()) {
        known.insert(value);
        if (needed.contains(value)) graph.results.push_back(value);
      }
    }
    needed.insert(graph.parameters.begin(), graph.parameters.end());
  }
}

void optimize_apart(Graph& graph, BackendOf backend_of, Optimizer optimize,
                    Assignment& assignment) {
  for (Node& node : graph.nodes) {
    for (Graph& body : node.bodies) optimize_apart(body, backend_of, optimize, assignment);
  }
  std::vector<Island> islands = cut(std::exchange(graph.nodes, {}), backend_of);
  connect(islands, graph);
  for (auto& [backend, island] : islands) {
    optimize(island, backend);
    for (Node& node : island.nodes) {
      for (const Value& value : node.writes()) {
        if (backend != assignment.usual) assignment.exceptions.emplace(value, backend);
      }
      graph.nodes.push_back(std::move(node));
    }
  }
}

}  // namespace

Assignment optimize_islands(Graph& graph, BackendOf backend_of, Optimizer optimize) {
  Assignment assignment;
  optimize_apart(graph, backend_of, optimize, assignment);
  remove_dead(graph);
  return assignment;
}

}  // namespace oj
