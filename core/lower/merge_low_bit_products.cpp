#include "core/ir/product_plan.h"
#include "core/lower/lowering.h"

namespace oj {
namespace {

// Queries, keys and values. Each product has code of its own in the kernel.
constexpr size_t kMostMerged = 3;

/// What the left operand is read from, if `node` is a product whose tasks are its panels.
std::optional<Value> left_source(const Node& node) {
  const auto* strip = node.as<Strip>();
  if (strip == nullptr || strip->tasks.size() > 1) return std::nullopt;
  for (const Compute& stage : strip->stages) {
    for (const Expr& sum : find_all(stage.expressions(), Op::Reduce)) {
      if (!sum->plan || sum->plan->weight_bits == 0) continue;
      for (const Expr& load : find_all({sum}, Op::Load)) {
        if (!load->source.is_constant() && !contains(strip->locals, load->source))
          return load->source;
      }
    }
  }
  return std::nullopt;
}

int64_t panels_of(const Strip& strip) { return product(extents_of(strip.tasks)).value(); }

/// `strip` with its panels spread evenly over the values of `task`, of which there are no fewer.
Strip spread_over(const Dim& task, Strip strip) {
  const int64_t tasks = task.extent().value();
  const int64_t panels = panels_of(strip);
  const Dim panel = floor_div(task * panels, tasks);
  const Dim has_panel = is_less(mod(task * panels, tasks), panels);
  for (Compute& stage : strip.stages) {
    DimMap<Dim> point;
    if (panels > 1) point.emplace(strip.tasks.front(), panel);
    // The rows of a task without a panel are none.
    for (Dim& axis : stage.axes) {
      Dim extent = substitute(axis.extent(), point);
      if (&axis == &stage.axes.front()) extent *= has_panel;
      if (extent != axis.extent()) axis = point[axis] = Dim::variable(extent);
    }
    const std::vector<Dim> axes = stage.axes;
    stage = stage.rewritten(Substitution(point));
    stage.axes = axes;
  }
  strip.tasks = {task};
  return strip;
}

/// Whether `reader` takes of what `writer` stores only the element at its own row and column.
bool reads_in_step(const Compute& reader, const Compute& writer) {
  return std::ranges::all_of(reader.loads(), [&](const Expr& load) {
    const auto store = std::ranges::find(writer.stores, load->source, &Store::target);
    if (store == writer.stores.end()) return true;
    if (extents_of(reader.axes) != extents_of(writer.axes)) return false;
    DimMap<Dim> point;
    for (size_t i = 0; i < reader.axes.size(); ++i) point.emplace(writer.axes[i], reader.axes[i]);
    const Offset offset = offset_of(load);
    return !offset.dynamic && offset.fixed == substitute(store->offset(), point);
  });
}

std::optional<Strip> merged(const Strip& first, const Strip& second) {
  const Dim task = Dim::variable(std::max(panels_of(first), panels_of(second)));
  // With one panel each, their rows are the tasks.
  if (task.extent() == 1) return std::nullopt;
  Strip both = spread_over(task, first);
  const Strip later = spread_over(task, second);
  for (const Compute& reader : later.stages) {
    for (const Compute& writer : both.stages) {
      if (!reads_in_step(reader, writer)) return std::nullopt;
    }
  }
  append(both.stages, later.stages);
  append(both.locals, later.locals);
  return both;
}

}  // namespace

void merge_low_bit_products(Graph& graph) {
  struct Head {
    size_t index;
    size_t members = 1;
  };
  ValueMap<Head> heads;  // By the source of the left operand.
  ValueMap<size_t> writers;
  std::vector<Node> nodes;
  for (Node& node : graph.nodes) {
    if (node.is_barrier()) heads.clear();
    const std::optional<Value> source = left_source(node);
    const auto head = source ? heads.find(*source) : heads.end();
    std::optional<Strip> both;
    if (head != heads.end() && head->second.members < kMostMerged) {
      // The merged product runs where the first did.
      const auto comes_later = [&](const Value& value) {
        return writers.contains(value) && writers.at(value) > head->second.index;
      };
      if (std::ranges::none_of(node.reads(), comes_later))
        both = merged(*nodes[head->second.index].as<Strip>(), *node.as<Strip>());
    }
    const size_t index = both ? head->second.index : nodes.size();
    for (const Value& value : node.writes()) writers.emplace(value, index);
    if (both) {
      nodes[index].operation = std::move(*both);
      nodes[index].absorb(node);
      ++head->second.members;
      continue;
    }
    if (source) heads.insert_or_assign(*source, Head{index});
    nodes.push_back(std::move(node));
  }
  graph.nodes = std::move(nodes);
}

}  // namespace oj
