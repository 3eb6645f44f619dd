#include "core/passes/find_appends.h"

namespace oj {
namespace {

Shape with_length(Shape shape, size_t axis, const Dim& length) {
  shape[axis] = length;
  return shape;
}

Node corner_of(const Value& buffer, const Value& corner, const Node& origin) {
  const auto element = [&](const Coordinates& i) { return load_at(buffer, i); };
  return {.operation = Compute::of(corner, element), .origins = origin.origins};
}

/// Follows values back through plain copies, and through those that leave out the end of an axis.
class Origins {
 public:
  explicit Origins(const Graph& graph) {
    for (const Node& node : graph.nodes) {
      const auto* compute = node.as<Compute>();
      if (compute == nullptr || !compute->is_simple() || compute->body().op() != Op::Load) continue;
      const Value& source = compute->body()->source;
      if (source.rank() != compute->output().rank() ||
          source.dtype() != compute->output().dtype() ||
          !compute->body().same_as(load_at(source, compute->stores.front().coordinates))) {
        continue;
      }
      (reshape_source(*compute) ? copies_ : corners_).emplace(compute->output(), original(source));
    }
  }

  /// What `value` is the start of along `axis`: perhaps itself.
  Value whole(const Value& value, size_t axis) const {
    const auto found = corners_.find(original(value));
    const bool is_start = found != corners_.end() && with_length(found->second.shape(), axis, 0) ==
                                                         with_length(value.shape(), axis, 0);
    return is_start ? found->second : value;
  }

  /// Where each value stands in a list, unless it or a plain copy of it does so twice.
  using Positions = ValueMap<std::optional<uint32_t>>;

  Positions index(const std::vector<Value>& values) const {
    Positions positions;
    for (uint32_t position = 0; position < values.size(); ++position) {
      const auto [entry, is_first] = positions.emplace(original(values[position]), position);
      if (!is_first) entry->second.reset();
    }
    return positions;
  }

  std::optional<uint32_t> find(const Value& value, const Positions& positions) const {
    const auto found = positions.find(original(value));
    return found == positions.end() ? std::nullopt : found->second;
  }

 private:
  Value original(const Value& value) const {
    const auto found = copies_.find(value);
    return found == copies_.end() ? value : found->second;
  }

  ValueMap<Value> copies_;
  ValueMap<Value> corners_;
};

class Appender {
 public:
  Appender(Graph& graph, size_t inputs)
      : graph_(graph),
        origins_(graph),
        inputs_(subrange(graph.parameters, 0, inputs)),
        among_inputs_(origins_.index(inputs_)),
        among_results_(origins_.index(graph.results)) {}

  std::vector<Append> run() {
    for (Node& node : graph_.nodes) {
      const std::optional<Append> append = match(node);
      append ? add_append(node, *append) : nodes_.push_back(std::move(node));
    }
    graph_.nodes = concatenated(std::move(pasts_), nodes_);
    if (appends_.empty()) return {};
    graph_.parameters.emplace_back(DType::U8, Shape{graph_.symbols.emplace_back(spare_), 0});
    const Value lengths = graph_.results.emplace_back(DType::I64, Shape{lengths_.size()});
    Compute report;
    for (const Dim& length : lengths_)
      report.stores.push_back({lengths, {report.stores.size()}, length});
    graph_.nodes.push_back({.operation = std::move(report)});
    return appends_;
  }

 private:
  std::optional<Append> match(const Node& node) const {
    const auto* concat = node.as<Concat>();
    if (concat == nullptr || node.outputs.front().dtype() == DType::String) return std::nullopt;
    const auto input =
        origins_.find(origins_.whole(node.inputs.front(), concat->axis), among_inputs_);
    const auto output = input ? origins_.find(node.outputs.front(), among_results_) : std::nullopt;
    if (!input || !output || inputs_[*input].shape()[concat->axis].is_constant() ||
        std::ranges::count(appends_, *input, &Append::input) > 0) {
      return std::nullopt;
    }
    return Append{*input, *output, static_cast<uint32_t>(concat->axis)};
  }

  void add_append(const Node& node, const Append& append) {
    const size_t axis = append.axis;
    const Value& past = inputs_[append.input];
    const Value& present = node.outputs.front();
    const Dim capacity = graph_.symbols.emplace_back(Dim::symbol("capacity"));
    const Value buffer(past.dtype(), with_length(past.shape(), axis, capacity));
    // The input itself gives just its shape.
    graph_.parameters[append.input] = Value(past.type(), past.name());
    graph_.parameters.push_back(buffer);
    pasts_.push_back(corner_of(buffer, past, node));

    // Where the present fits and keeps all of the past, the run offers the past's own buffer for
    // it, and nothing is copied. Otherwise its size must differ, so that it declines that offer.
    const Dim length = present.shape()[axis];
    Dim start = node.inputs.front().shape()[axis];
    const Dim is_tied = is_less(0, spare_);
    const Dim fits =
        min(min(is_tied, is_less_equal(length, capacity)), is_equal(start, past.shape()[axis]));
    const Dim roomy = length + spare_ + min(is_tied, is_equal(length + spare_, capacity));
    const Dim new_capacity = max(choose(fits, capacity, roomy), length);
    const Value grown(present.dtype(), with_length(present.shape(), axis, new_capacity));
    const Coordinates outer = make_coordinates(subrange(present.shape(), 0, axis));
    Strip strip{.tasks = variables_in(outer)};
    const auto copy = [&](const Value& source, const Dim& count, const Dim& start) {
      const Coordinates inner =
          make_coordinates(subrange(with_length(present.shape(), axis, count), axis));
      const Coordinates from = concatenated(outer, inner);
      const Coordinates to = with_length(from, axis, from[axis] + start);
      strip.stages.push_back({variables_in(inner), {{grown, to, load_at(source, from)}}});
    };
    copy(buffer, max(choose(fits, 0, start), 0), 0);
    for (const Value& part : subrange(node.inputs, 1)) {
      copy(part, part.shape()[axis], start);
      start += part.shape()[axis];
    }
    nodes_.push_back({.operation = std::move(strip), .origins = node.origins});
    nodes_.push_back(corner_of(grown, present, node));
    graph_.results[append.output] = grown;
    appends_.push_back(append);
    lengths_.push_back(length);
  }

  Graph& graph_;
  Origins origins_;
  std::vector<Value> inputs_;  // As the model has them.
  Origins::Positions among_inputs_;
  Origins::Positions among_results_;
  Dim spare_ = Dim::symbol("spare");
  std::vector<Node> pasts_;
  std::vector<Node> nodes_;
  std::vector<Append> appends_;
  std::vector<Dim> lengths_;
};

}  // namespace

std::vector<Append> find_appends(Graph& graph, size_t inputs) {
  const auto is_concat = [](const Node& node) { return node.as<Concat>() != nullptr; };
  if (std::ranges::none_of(graph.nodes, is_concat)) return {};
  return Appender(graph, inputs).run();
}

}  // namespace oj
