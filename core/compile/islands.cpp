#include "core/compile/islands.h"

namespace oj {
namespace {

using PlaceOf = FunctionRef<Place(const Node&)>;

struct Island {
  Place place;
  Graph graph;
};

/// Each node joins the first island of its place that comes after all that it depends on, so that
/// parallel branches on different places do not cut each other up. Nothing crosses a barrier.
std::vector<Island> cut(std::vector<Node> nodes, PlaceOf place_of) {
  std::vector<Island> islands{{Place::Cpu}};
  ValueMap<size_t> writers;
  size_t last_barrier = 0;
  for (Node& node : nodes) {
    if (node.is_barrier()) last_barrier = islands.size() - 1;
    size_t index = last_barrier;
    for (const Value& value : node.reads()) {
      if (const auto writer = writers.find(value); writer != writers.end())
        index = std::max(index, writer->second);
    }
    if (needs_place(node)) {
      const Place place = place_of(node);
      while (index < islands.size() && islands[index].place != place) ++index;
      if (index == islands.size()) islands.push_back({place});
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

void optimize_apart(Graph& graph, PlaceOf place_of, const PassOptions& options, Places& places) {
  for (Node& node : graph.nodes) {
    for (Graph& body : node.bodies) optimize_apart(body, place_of, options, places);
  }
  std::vector<Island> islands = cut(std::exchange(graph.nodes, {}), place_of);
  connect(islands, graph);
  for (auto& [place, island] : islands) {
    optimize_island(island, place, options);
    for (Node& node : island.nodes) {
      for (const Value& value : node.writes()) {
        if (place != places.usual) places.exceptions.emplace(value, place);
      }
      graph.nodes.push_back(std::move(node));
    }
  }
}

}  // namespace

Places optimize_islands(Graph& graph, PlaceOf place_of, const PassOptions& options) {
  Places places;
  optimize_apart(graph, place_of, options, places);
  remove_dead(graph);
  return places;
}

}  // namespace oj
