#include "core/passes/grow_in_place.h"

#include <array>

namespace oj {
namespace {

Shape with_length(Shape shape, size_t axis, const Dim& length) {
  shape[axis] = length;
  return shape;
}

/// The node that reads `rows`, which are the first rows of `buffer`.
Node view_of(const Value& buffer, const Value& rows, const std::vector<Origin>& origins) {
  const auto element = [&](const Coordinates& i) { return load_at(buffer, i); };
  return {.operation = Compute::of(rows, element), .origins = origins};
}

/// Adds each of `views` at the start of the innermost graph that holds all its readers, since a
/// view is inlined only within its own graph.
void insert_views(Graph& graph, std::vector<Node> views) {
  ValueMap<int> readers = graph.count_readers();
  for (Node& node : graph.nodes) {
    if (node.as<If>() == nullptr) continue;
    const std::array reads{node.bodies[0].count_readers(), node.bodies[1].count_readers()};
    for (const size_t branch : {0, 1}) {
      const auto stays_outside = [&](const Node& view) {
        const Value value = view.writes().front();
        return readers[value] > 1 || !reads[branch].contains(value) ||
               reads[1 - branch].contains(value) || contains(node.inputs, value);
      };
      std::vector<Node> inner;
      for (Node& view : std::exchange(views, {}))
        (stays_outside(view) ? views : inner).push_back(std::move(view));
      if (!inner.empty()) insert_views(node.bodies[branch], std::move(inner));
    }
  }
  graph.nodes = concatenated(std::move(views), graph.nodes);
}

/// Follows values back through plain copies, and through slices that leave out the end of an axis.
class Copies {
 public:
  void add(const Graph& graph) {
    for (const Node& node : graph.nodes) {
      if (const auto* check = node.as<Check>()) checked_.insert(check->condition.hash());
      const auto* compute = node.as<Compute>();
      if (compute == nullptr || !compute->is_simple() || compute->body().op() != Op::Load) continue;
      const Value& source = compute->body()->source;
      if (source.rank() != compute->output().rank() ||
          source.dtype() != compute->output().dtype() ||
          !compute->body().same_as(load_at(source, compute->stores.front().coordinates))) {
        continue;
      }
      const bool is_copy =
          reshape_source(*compute) || are_equal(source.shape(), compute->output().shape());
      (is_copy ? copies_ : prefixes_).emplace(compute->output(), original(source));
    }
  }

  Value original(const Value& value) const {
    const auto found = copies_.find(value);
    return found == copies_.end() ? value : found->second;
  }

  /// The tensor of which `value` is a prefix along `axis`, or else the tensor that it copies.
  Value whole(const Value& value, size_t axis) const {
    const auto found = prefixes_.find(original(value));
    const bool is_start =
        found != prefixes_.end() &&
        are_equal(with_length(found->second.shape(), axis, 0), with_length(value.shape(), axis, 0));
    return is_start ? found->second : original(value);
  }

 private:
  /// After a check, later nodes see a symbolic size as the number that it has to be. A Concat's
  /// check exempts an empty part, which has nothing to keep.
  bool are_equal(const Shape& first, const Shape& second) const {
    return std::ranges::equal(first, second, [&](const Dim& a, const Dim& b) {
      const auto is_checked = [&](const Dim& unless) {
        return checked_.contains(max(is_equal(a, b), 1 - unless).hash());
      };
      return a == b || checked_.contains(is_equal(a, b).hash()) ||
             std::ranges::any_of(first, is_checked);
    });
  }

  std::unordered_set<uint64_t> checked_;  // The hashes of conditions.
  ValueMap<Value> copies_;
  ValueMap<Value> prefixes_;
};

/// For each result of a graph, the output of the model that it becomes, if any.
using Outputs = std::vector<std::optional<size_t>>;

/// Makes a result of `graph` f16. An If passes that on to its branches, so that a buffer which
/// grows in one of them stays the result.
void narrow_result(Graph& graph, size_t index) {
  const Value wide = graph.results[index];
  if (wide.dtype() == DType::F16) return;
  const Value narrow = graph.results[index] = Value(DType::F16, wide.shape());
  const auto is_choice = [&](const Node& node) {
    return node.as<If>() != nullptr && contains(node.outputs, wide);
  };
  const auto choice = std::ranges::find_if(graph.nodes, is_choice);
  if (choice == graph.nodes.end()) {
    const auto writes_it = [&](const Node& node) { return contains(node.writes(), wide); };
    const auto writer = std::ranges::find_if(graph.nodes, writes_it);
    graph.nodes.push_back(view_of(
        wide, narrow, writer == graph.nodes.end() ? std::vector<Origin>() : writer->origins));
    return;
  }
  const auto output = std::ranges::find(choice->outputs, wide);
  for (Graph& branch : choice->bodies) {
    if (!branch.stops) narrow_result(branch, output - choice->outputs.begin());
  }
  *output = narrow;
  graph.nodes.insert(choice + 1, view_of(narrow, wide, choice->origins));
}

class Grower {
 public:
  Grower(Graph& graph, Signature& signature, bool as_f16)
      : model_(graph), signature_(signature), as_f16_(as_f16) {
    for (size_t i = 0; i < signature.inputs.size(); ++i) inputs_.emplace(graph.parameters[i], i);
  }

  void run() {
    Outputs outputs;
    while (outputs.size() < model_.results.size()) outputs.emplace_back(outputs.size());
    ValueSet extended;
    rewrite(model_, outputs, extended);
    if (!views_.empty()) insert_views(model_, std::move(views_));
    for (size_t i = 0; as_f16_ && i < model_.results.size(); ++i) {
      Port& port = signature_.outputs[i];
      if (port.extends.empty() || port.dtype != DType::F32) continue;
      port.dtype = std::ranges::find(signature_.inputs, port.extends, &Port::name)->dtype =
          DType::F16;
      narrow_result(model_, i);
    }
  }

 private:
  /// One run may extend an input only once. `extended` has those that it may have done so far.
  void rewrite(Graph& graph, const Outputs& outputs, ValueSet& extended) {
    copies_.add(graph);
    // A value that is a result twice has to be copied anyway.
    ValueMap<std::optional<size_t>> positions;
    for (size_t i = 0; i < graph.results.size(); ++i) {
      const auto [position, is_first] = positions.emplace(copies_.original(graph.results[i]), i);
      if (!is_first || !outputs[i]) position->second.reset();
    }
    for (Node& node : std::exchange(graph.nodes, {})) {
      const Outputs becomes = map_to_vector(node.outputs, [&](const Value& value) {
        return positions[value] ? outputs[*positions[value]] : std::nullopt;
      });
      if (node.as<If>() != nullptr) rewrite_branches(node, becomes, extended);
      const Value past = becomes.empty() || !becomes.front() ? Value() : past_of(node);
      if (past && extended.insert(past).second) {
        graph.results[positions[node.outputs.front()].value()] =
            add_extension(graph, node, past, becomes.front().value());
      } else {
        graph.nodes.push_back(std::move(node));
      }
    }
  }

  void rewrite_branches(Node& node, const Outputs& outputs, ValueSet& extended) {
    const ValueSet before = extended;
    for (Graph& branch : node.bodies) {
      ValueSet own = before;
      if (!branch.stops) rewrite(branch, outputs, own);
      extended.merge(own);
    }
  }

  /// The input that `node` extends, if it is such a Concat.
  Value past_of(const Node& node) const {
    const auto* concat = node.as<Concat>();
    if (concat == nullptr || node.outputs.front().dtype() == DType::String) return {};
    const Value past = copies_.whole(node.inputs.front(), concat->axis);
    if (!inputs_.contains(past)) return {};
    const Extension* earlier = model_.parameters[inputs_.at(past)].extension();
    // An input of a fixed length can be updated in place, but can never be fed its extension.
    const Dim& length = past.shape()[concat->axis];
    const bool can_be_fed = !length.is_constant() ||
                            !node.outputs.front().shape()[concat->axis].is_constant() ||
                            length == node.outputs.front().shape()[concat->axis];
    return can_be_fed && (earlier == nullptr || earlier->axis == concat->axis) ? past : Value();
  }

  Value buffer_for(const Value& value, Extension extension) const {
    const DType dtype = as_f16_ && value.dtype() == DType::F32 ? DType::F16 : value.dtype();
    const Shape shape = with_length(value.shape(), extension.axis, Dim::symbol("capacity"));
    return Value::growing(Type::tensor(dtype, shape), std::move(extension));
  }

  /// Adds the nodes that stand for the Concat `node`, and returns the buffer that holds its result.
  Value add_extension(Graph& graph, const Node& node, const Value& past, size_t output) {
    const size_t axis = node.as<Concat>()->axis;
    const Value& present = node.outputs.front();
    Value& parameter = model_.parameters[inputs_.at(past)];
    if (parameter == past) {
      parameter = buffer_for(past, {axis, past.shape()[axis]});
      views_.push_back(view_of(parameter, past, node.origins));
    }
    signature_.outputs[output].extends = signature_.inputs[inputs_.at(past)].name;

    const Dim kept = node.inputs.front().shape()[axis];
    const Dim length = present.shape()[axis];
    Value added = node.inputs.back();
    if (node.inputs.size() > 2) {
      added = Value(present.dtype(), with_length(present.shape(), axis, length - kept));
      graph.nodes.push_back({.operation = Concat{axis},
                             .inputs = subrange(node.inputs, 1),
                             .outputs = {added},
                             .origins = node.origins});
    }
    const Dim needed = node.as<Concat>()->rows_needed.value_or(length);
    const Dim end = needed == length ? length : Dim::symbol("end");
    Value buffer = buffer_for(present, {axis, length, parameter, kept, output, needed, end});
    const Dim stored = needed == length ? added.shape()[axis] : end - kept;
    const Coordinates i = make_coordinates(with_length(present.shape(), axis, stored));
    const Store store{buffer, with_length(i, axis, i[axis] + kept), load_at(added, i)};
    graph.nodes.push_back(
        {.operation = Compute{variables_in(i), {store}}, .origins = node.origins});
    graph.nodes.push_back(view_of(buffer, present, node.origins));
    return buffer;
  }

  Graph& model_;
  Signature& signature_;
  bool as_f16_;
  ValueMap<size_t> inputs_;  // Each input's position, by its value before this pass.
  Copies copies_;
  std::vector<Node> views_;  // Of the inputs that have become buffers.
};

bool has_concat(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) {
    return node.as<Concat>() != nullptr || std::ranges::any_of(node.bodies, has_concat);
  });
}

}  // namespace

void grow_in_place(Graph& graph, Signature& signature, bool as_f16) {
  if (has_concat(graph)) Grower(graph, signature, as_f16).run();
}

}  // namespace oj
