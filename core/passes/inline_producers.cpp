#include <map>

#include "core/ir/hoisting.h"
#include "core/passes/passes.h"

namespace oj {
namespace {

// Keeps kernels quick to compile, and recursion over expressions shallow.
constexpr int64_t kLargestKernel = 192;

// Storing an element and loading it again costs about this many instructions.
constexpr double kRoundTripCost = 12;

// A reduction over everything puts its reader on one thread, which only a small one can afford.
constexpr int64_t kLargestSerialKernel = 8192;

struct Site {
  double evaluations = 1;
  size_t level = 0;
  Dim innermost;  ///< The innermost loop that it depends on.
};

Site locate(const Compute& consumer, const std::vector<Expr>& reductions, const Expr& load) {
  Site site{.level = level_of(consumer, load)};
  for (const Expr& reduction : reductions) {
    const auto is_used = [&](const Range& range) { return load.depends_on(range.variable); };
    if (std::ranges::none_of(reduction->ranges, is_used)) continue;
    site.level = std::max(site.level, level_of(consumer, reduction));
    for (const Range& range : reduction->ranges)
      site.evaluations *= static_cast<double>(estimate(range.variable.extent()));
    site.innermost = reduction->ranges.back().variable;
  }
  site.evaluations *=
      static_cast<double>(estimate(product(extents_of(subrange(consumer.axes, 0, site.level)))));
  if (site.level > 0 && load.depends_on(consumer.axes.back()))
    site.innermost = consumer.axes.back();
  return site;
}

/// How many gathers `expr` takes for lanes along `variable`, where one counts double if it
/// is in a reduction, and again if it has no stride.
int64_t count_gathers(const Expr& expr, const Dim& variable) {
  const std::vector<Expr> reductions = find_all({expr}, Op::Reduce);
  int64_t count = 0;
  for (const Expr& load : find_all({expr}, Op::Load)) {
    const std::optional<Dim> stride = offset_of(load).stride(variable);
    if (stride && stride->range().low >= 0 && stride->range().high <= 1) continue;
    const auto repeats_it = [&](const Expr& reduction) {
      return std::ranges::any_of(
          reduction->ranges, [&](const Range& range) { return load.depends_on(range.variable); });
    };
    count += (stride ? 1 : 2) * (std::ranges::any_of(reductions, repeats_it) ? 2 : 1);
  }
  return count;
}

/// `consumer` with `producer` inlined, if that is profitable.
std::optional<Compute> try_inline(const Compute& producer, const Compute& consumer) {
  if (!producer.is_simple() || producer.dot()) return std::nullopt;
  const bool reduces = producer.body()->has_reduction;
  const std::vector<Expr> reductions = find_all(consumer.expressions(), Op::Reduce);
  double evaluations = 0;
  bool is_possible = true;
  const Compute fused = consumer.rewritten(Replacement(Op::Load, [&](const Expr& load) {
    if (load->source != producer.output()) return load;
    const std::optional<Expr> inlined = inline_load(producer, load);
    const Site site = locate(consumer, reductions, load);
    evaluations += site.evaluations;
    is_possible &=
        inlined && count_gathers(*inlined, site.innermost) <= count_gathers(load, site.innermost);
    if (reduces && site.level == 0)
      is_possible &= estimate(product(extents_of(consumer.axes))) <= kLargestSerialKernel;
    return inlined.value_or(load);
  }));
  const double repeats = evaluations / static_cast<double>(std::max<int64_t>(
                                           estimate(product(producer.output().shape())), 1));
  const bool is_cheap =
      reduces ? repeats <= 1
              : (repeats - 1) * static_cast<double>(producer.cost()) <= kRoundTripCost;
  return is_possible && is_cheap && fused.cost() <= kLargestKernel ? std::optional(fused)
                                                                   : std::nullopt;
}

}  // namespace

// In reverse order, so that a value's readers have been fused with each other before we count them.
void inline_producers(Graph& graph) {
  ValueMap<int> readers = graph.count_readers();
  ValueMap<size_t> writers;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    if (const auto* compute = graph.nodes[index].as<Compute>())
      writers.emplace(compute->output(), index);
  }
  std::vector<bool> is_inlined(graph.nodes.size());
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    Node& node = graph.nodes[index];
    auto* consumer = node.as<Compute>();
    if (is_inlined[index] || consumer == nullptr || consumer->dot() || reshape_source(*consumer))
      continue;
    ValueSet sources;
    std::map<size_t, Value, std::greater<>> candidates;
    const auto note_source = [&](const Value& value) {
      if (!sources.insert(value).second) --readers[value];
      if (const auto writer = writers.find(value); writer != writers.end())
        candidates.emplace(writer->second, value);
    };
    for (const Value& value : node.reads()) note_source(value);
    while (!candidates.empty()) {
      const auto candidate = candidates.extract(candidates.begin());
      const Node& producer = graph.nodes[candidate.key()];
      if (readers[candidate.mapped()] != 1) continue;
      std::optional<Compute> fused = try_inline(*producer.as<Compute>(), *consumer);
      if (!fused) continue;
      *consumer = std::move(*fused);
      node.absorb(producer);
      is_inlined[candidate.key()] = true;
      for (const Value& value : producer.reads()) note_source(value);
    }
  }
}

}  // namespace oj
