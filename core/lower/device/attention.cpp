#include "core/lower/device/attention.h"

#include "core/interpreter/constants.h"

namespace oj {
namespace {

// From the scores to their weights: a scale, a mask, a softmax and a guard take fewer kernels.
constexpr int kLongestChain = 6;

/// The reduction in `expr` that folds `element` over all values of `key`.
std::optional<Expr> find_fold(const Expr& expr, Reduction kind, const Expr& element,
                              const Dim& key) {
  for (const Expr& fold : find_all({expr}, Op::Reduce)) {
    const Range& range = fold->ranges.front();
    if (fold->reduction == kind && fold->ranges.size() == 1 && range.is_whole() &&
        range.end == key.extent() && substitute(fold[0], {{range.variable, key}}).same_as(element))
      return fold;
  }
  return std::nullopt;
}

bool is_at_least(const Expr& expr, const Expr& part) {
  return expr.same_as(part) ||
         (expr.op() == Op::Max && (is_at_least(expr[0], part) || is_at_least(expr[1], part)));
}

std::vector<Expr> loads_of(const Value& source, const Expr& expr) {
  std::vector<Expr> loads = find_all({expr}, Op::Load);
  std::erase_if(loads, [&](const Expr& load) { return load->source != source; });
  return loads;
}

std::optional<AttentionFormula> match_softmax(const Product& output, Expr weight,
                                              const Compute& scores) {
  bool zeroes_nan = false;
  for (size_t side = 1; side <= 2 && !zeroes_nan && weight.op() == Op::Select; ++side) {
    const Expr inner = weight[side];
    zeroes_nan = weight.same_as(select(is_nan(inner), cast(0.0, DType::F32), inner));
    if (zeroes_nan) weight = inner;
  }
  if ((weight.op() != Op::Mul && weight.op() != Op::Div) || weight[0].op() != Op::Exp ||
      weight[0][0].op() != Op::Sub)
    return std::nullopt;
  const Dim& key = output.depth;
  const Expr& power = weight[0];
  const Expr& score = power[0][0];
  const Expr& peak = power[0][1];
  const Expr factor = weight.op() == Op::Mul ? weight[1] : 1 / weight[1];
  const std::optional<Expr> largest = find_fold(peak, Reduction::Max, score, key);
  const std::optional<Expr> total = find_fold(factor, Reduction::Sum, power, key);
  const std::vector<Expr> loads = loads_of(scores.output(), score);
  if (!largest || !total || !is_at_least(peak, *largest) || score->has_reduction ||
      loads.size() != 1)
    return std::nullopt;
  const auto needs_only_folds = [&](const Expr& formula) {
    const Expr known = cast(key.extent() + 2, DType::F32);
    const Expr rest = with_replaced(with_replaced(formula, *total, known), *largest, known);
    return !rest.depends_on(key) && !rest->has_reduction && loads_of(scores.output(), rest).empty();
  };
  const std::optional<Expr> product = inline_load(scores, loads.front());
  if (!product || !needs_only_folds(peak) || !needs_only_folds(factor)) return std::nullopt;
  return AttentionFormula{
      output,    with_replaced(score, loads.front(), *product), *largest, peak, *total, factor,
      zeroes_nan};
}

}  // namespace

AttentionFinder::AttentionFinder(const Graph& graph)
    : graph_(graph), readers_(graph.count_readers()) {
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    const auto* compute = graph.nodes[node].as<Compute>();
    if (compute != nullptr && compute->is_simple()) writers_.emplace(compute->output(), node);
  }
}

bool AttentionFinder::trace(const Value& value, const Dim& keys, int steps_left,
                            std::vector<size_t>& chain) const {
  const auto writer = writers_.find(value);
  if (writer == writers_.end() || value.dtype() != DType::F32) return false;
  const size_t node = writer->second;
  if (contains(chain, node)) return true;
  bool leads_there = false;
  if (compute_at(node).dot()) {
    const std::optional<Product> scores = find_product(compute_at(node));
    leads_there = chain.empty() && scores && scores->taps.empty() &&
                  scores->column.extent() == keys && !is_constant(scores->right);
  } else if (steps_left > 0) {
    for (const Value& source : graph_.nodes[node].reads())
      leads_there |= trace(source, keys, steps_left - 1, chain);
  }
  if (leads_there) chain.push_back(node);
  return leads_there;
}

/// Whether nothing else reads the values of `chain`, but for one reader of the last.
bool AttentionFinder::is_private(const std::vector<size_t>& chain) const {
  ValueMap<int> inside{{compute_at(chain.back()).output(), 1}};
  for (const size_t node : chain) {
    for (const Value& source : graph_.nodes[node].reads()) ++inside[source];
  }
  return std::ranges::all_of(chain, [&](size_t node) {
    return inside[compute_at(node).output()] == readers_.at(compute_at(node).output());
  });
}

std::optional<AttentionFormula> AttentionFinder::ending_in(const Compute& compute) const {
  const std::optional<Product> output = find_product(compute);
  std::vector<size_t> chain;
  if (!output || !output->taps.empty() || output->left.op() != Op::Load ||
      !trace(output->left->source, output->depth.extent(), kLongestChain, chain) ||
      !is_private(chain))
    return std::nullopt;
  // The chain starts with the scores, and each of its nodes comes after those that it reads.
  Expr weight = output->left;
  bool is_inlined = true;
  for (size_t link = chain.size() - 1; link > 0; --link) {
    const Compute& producer = compute_at(chain[link]);
    weight = Replacement(Op::Load, [&](const Expr& load) {
      if (load->source != producer.output()) return load;
      const std::optional<Expr> formula = inline_load(producer, load);
      is_inlined &= formula.has_value();
      return formula.value_or(load);
    })(weight);
  }
  std::optional<AttentionFormula> attention =
      is_inlined ? match_softmax(*output, weight, compute_at(chain.front())) : std::nullopt;
  if (attention) attention->nodes = chain;
  return attention;
}

}  // namespace oj
