#include "core/schedule/concats.h"

namespace oj {
namespace {

/// Where a value lies within a larger one.
struct Position {
  Value whole;
  Coordinates origin;

  template <class Index>
  std::vector<Index> shift(std::vector<Index> coordinates) const {
    for (size_t axis = 0; axis < origin.size(); ++axis)
      coordinates[axis] = coordinates[axis] + origin[axis];
    return coordinates;
  }
};

/// The values that only the kernels of one back end touch, and by coordinates that stay cheap
/// inside another tensor.
ValueSet find_movable(const Graph& graph, const Assignment& assignment) {
  ValueSet movable;
  for (const Node& node : graph.nodes) {
    const bool is_kernel = !node.stages().empty();
    const auto* compute = node.as<Compute>();
    if ((!is_kernel && node.as<Concat>() == nullptr) ||
        (compute != nullptr && reshape_source(*compute))) {
      for (const Value& value : node.reads()) movable.erase(value);
      continue;
    }
    for (const Value& value : node.writes()) movable.insert(value);
    for (const Value& value : assignment.is_uniform() ? std::vector<Value>() : node.reads()) {
      if (assignment.of(value) != assignment.of(node)) movable.erase(value);
    }
    for (const Compute& stage : node.stages()) {
      std::vector<Dim> loops = stage.axes;
      for (const Expr& reduction : find_all(stage.expressions(), Op::Reduce))
        loops.push_back(reduction->ranges.back().variable);
      // A coordinate that overflows into the next axis is valid only in a dense tensor.
      const auto check = [&](const Value& value, const Dim& coordinate) {
        const auto is_affine = [&](const Dim& loop) {
          return coefficient_of(coordinate, loop).has_value();
        };
        if (!std::ranges::all_of(subrange(loops, std::max<size_t>(stage.axes.size(), 1) - 1),
                                 is_affine))
          movable.erase(value);
      };
      for (const Expr& load : stage.loads()) {
        for (const Expr& coordinate : coordinates_of(load)) check(load->source, coordinate->index);
      }
      // A product needs a contiguous depth, which a Concat along a last axis of size 1 would
      // interleave.
      if (const std::optional<Expr> dot = stage.dot()) {
        for (const Expr& load : find_all({*dot}, Op::Load)) {
          if (load->source.rank() > 0 && load->source.shape().back() == 1)
            movable.erase(load->source);
        }
      }
      for (const Store& store : stage.stores) {
        for (const Dim& coordinate : store.coordinates) check(store.target, coordinate);
      }
    }
  }
  for (const Value& result : graph.results) movable.erase(result);
  return movable;
}

class Resolver {
 public:
  Resolver(const Graph& graph, const Assignment& assignment) : graph_(graph) {
    const ValueSet movable = find_movable(graph, assignment);
    ValueMap<size_t> written_in;
    std::vector<size_t> segments;
    for (size_t segment = 0; const Node& node : graph.nodes) {
      for (const Value& value : node.writes()) written_in[value] = segment;
      segments.push_back(segment);
      if (node.is_barrier()) ++segment;
    }
    // Backwards, so that a joined tensor has its own position before its parts get theirs.
    for (size_t index = graph.nodes.size(); index-- > 0;) {
      const Node& node = graph.nodes[index];
      if (node.as<Concat>() == nullptr) continue;
      for_each_part(node, [&](const Value& part, const Position& position) {
        // The joined tensor's size has to be known by the time that its first part is written.
        if (movable.contains(part) && written_in.at(part) == segments[index])
          positions_.emplace(part, position);
      });
    }
  }

  std::vector<Node> resolve() const {
    std::vector<Node> nodes;
    for (const Node& node : graph_.nodes) {
      if (node.as<Concat>() == nullptr) {
        for (Compute& stage : nodes.emplace_back(node).stages()) stage = relocate(stage);
        continue;
      }
      for_each_part(node, [&](const Value& part, const Position& position) {
        const auto found = positions_.find(part);
        if (found != positions_.end() && found->second.whole == position.whole &&
            found->second.origin == position.origin)
          return;
        const Coordinates i = make_coordinates(part.shape());
        const Compute copy{variables_in(i),
                           {{position.whole, position.shift(i), load_at(part, i)}}};
        nodes.push_back({.operation = relocate(copy), .origins = node.origins});
      });
    }
    return nodes;
  }

 private:
  void for_each_part(const Node& node,
                     FunctionRef<void(const Value&, const Position&)> function) const {
    const Value& joined = node.outputs.front();
    const size_t axis = node.as<Concat>()->axis;
    Position position = positions_.contains(joined) ? positions_.at(joined)
                                                    : Position{joined, Coordinates(joined.rank())};
    for (const Value& part : node.inputs) {
      function(part, position);
      position.origin[axis] += part.shape()[axis];
    }
  }

  Compute relocate(const Compute& stage) const {
    if (positions_.empty()) return stage;
    Compute moved = stage.rewritten(Replacement(Op::Load, [&](const Expr& element) {
      const auto found = positions_.find(element->source);
      if (found == positions_.end()) return element;
      return load(found->second.whole, found->second.shift(coordinates_of(element)),
                  mask_of(element));
    }));
    for (Store& store : moved.stores) {
      const auto found = positions_.find(store.target);
      if (found == positions_.end()) continue;
      store.coordinates = found->second.shift(store.coordinates);
      store.target = found->second.whole;
    }
    return moved;
  }

  const Graph& graph_;
  ValueMap<Position> positions_;
};

}  // namespace

std::vector<Node> resolve_concats(const Graph& graph, const Assignment& assignment) {
  const auto is_concat = [](const Node& node) { return node.as<Concat>() != nullptr; };
  return std::ranges::any_of(graph.nodes, is_concat) ? Resolver(graph, assignment).resolve()
                                                     : graph.nodes;
}

}  // namespace oj
