// A causal mask makes the scores after some key minus infinity, and so their weights zero. This
// pass follows those two values through a strip. If no sum or maximum is changed by them, it cuts
// every loop over the keys short.
#include <cmath>

#include "core/ir/loop_plan.h"
#include "core/ir/product_plan.h"
#include "core/lower/lowering.h"

namespace oj {
namespace {

// With whole vectors and panels before the cut, results do not depend on where it is.
constexpr int64_t kKeyStep = 64;

/// What an expression is for every hidden key.
enum class Tail : uint8_t { Unknown, MinusInfinity, Zero };

bool never_falls(const Dim& dim, const Dim& variable) {
  return std::ranges::all_of(dim.terms(), [&](const Term& term) {
    const auto varies = [&](const AtomRef& atom) { return Dim(atom).depends_on(variable); };
    if (std::ranges::none_of(term.factors, varies)) return true;
    const Atom& atom = *term.factors.front();
    const bool is_quotient = atom.kind == Atom::Kind::FloorDiv && atom.b.is_constant();
    return term.coefficient > 0 && term.factors.size() == 1 &&
           (Dim(term.factors.front()) == variable ||
            (is_quotient && never_falls(atom.a, variable)));
  });
}

/// How many keys the last row of `scores` can see at most, if a mask of sizes says.
std::optional<Dim> visible_keys(const Compute& scores) {
  const Expr& body = scores.body();
  if (scores.axes.size() != 2 || body.op() != Op::Select || !body[2].is(-INFINITY))
    return std::nullopt;
  const Dim& row = scores.axes.front();
  const Dim& key = scores.axes.back();
  for (const Expr& test : conjuncts_of(body[0])) {
    if (test.op() != Op::LessEqual || !test[0].index() || !test[1].index()) continue;
    const Dim last = test[1].index().value() - test[0].index().value() + key;
    if (!last.depends_on(key) && last.depends_on(row) && never_falls(last, row))
      return substitute(last, {{row, row.extent() - 1}}) + 1;
  }
  return std::nullopt;
}

class KeySkipper {
 public:
  KeySkipper(const Dim& keys, const Dim& visible)
      : keys_(keys), kept_(min(ceil_div(max(visible, 1), kKeyStep) * kKeyStep, keys)) {}

  /// Each of these returns its stage cut short, if that is possible.
  Compute cut_scores(const Compute& scores) {
    tails_.emplace(scores.output(), Tail::MinusInfinity);
    return cut(scores, {scores.axes.back()});
  }

  std::optional<Compute> cut_reader(const Compute& stage, const std::vector<Value>& locals) {
    std::vector<Dim> loops;
    for (const Expr& load : stage.loads()) {
      if (!tails_.contains(load->source)) continue;
      const Dim key = coordinates_of(load).back().index().value_or(0);
      if (key.atom() == nullptr || key.atom()->kind != Atom::Kind::Variable ||
          key.extent() != keys_)
        return std::nullopt;
      if (!contains(loops, key)) loops.push_back(key);
    }
    for (const Expr& sum : find_all(stage.expressions(), Op::Reduce)) {
      const Range& range = sum->ranges.back();
      if (!contains(loops, range.variable)) continue;
      const Tail neutral = combiner(sum->reduction) == Op::Add ? Tail::Zero
                           : sum->reduction == Reduction::Max  ? Tail::MinusInfinity
                                                               : Tail::Unknown;
      if (neutral == Tail::Unknown || !range.is_whole() ||
          tail_of(sum[0], range.variable) != neutral)
        return std::nullopt;
    }
    for (const Dim& axis : stage.axes) {
      if (!contains(loops, axis)) continue;
      if (stage.stores.size() > 1 || !contains(locals, stage.output()) ||
          stage.stores.front().coordinates.back() != axis)
        return std::nullopt;
      tails_.emplace(stage.output(), tail_of(stage.body(), axis));
    }
    return cut(stage, loops);
  }

 private:
  Tail tail_of(const Expr& expr, const Dim& key) const {
    const auto of = [&](size_t operand) { return tail_of(expr[operand], key); };
    const auto is_steady = [&](size_t operand) { return !expr[operand].depends_on(key); };
    if (expr.is(-INFINITY)) return Tail::MinusInfinity;
    switch (expr.op()) {
      case Op::Load: {
        const auto known = tails_.find(expr->source);
        const bool is_plain = mask_of(expr).is(1) && expr.depends_on(key);
        return known != tails_.end() && is_plain ? known->second : Tail::Unknown;
      }
      case Op::Sub: return of(0) == Tail::MinusInfinity && is_steady(1) ? of(0) : Tail::Unknown;
      case Op::Exp: return of(0) == Tail::MinusInfinity ? Tail::Zero : Tail::Unknown;
      case Op::Mul: return of(0) == Tail::Zero || of(1) == Tail::Zero ? Tail::Zero : Tail::Unknown;
      case Op::Div: return of(0) == Tail::Zero && is_steady(1) ? Tail::Zero : Tail::Unknown;
      case Op::Select: return of(1) == of(2) ? of(1) : Tail::Unknown;
      default: return Tail::Unknown;
    }
  }

  Compute cut(const Compute& stage, const std::vector<Dim>& loops) const {
    DimMap<Dim> shorter;
    for (const Dim& loop : loops) shorter.emplace(loop, Dim::variable(kept_));
    Compute result = stage.rewritten(Substitution(shorter));
    result.axes =
        map_to_vector(stage.axes, [&](const Dim& axis) { return substitute(axis, shorter); });
    return result.rewritten(Replacement(Op::Reduce, [&](const Expr& sum) {
      std::vector<Range> ranges = sum->ranges;
      if (ranges.back().variable.extent() == kept_) ranges.back().end = kept_;
      return reduce(sum->reduction, ranges, sum[0], sum->plan);
    }));
  }

  Dim keys_;
  Dim kept_;
  ValueMap<Tail> tails_;
};

/// Only the plan with register tiles is cut. The others are for a query or two, which see all keys.
void skip_in(Strip& strip) {
  const Compute& scores = strip.stages.front();
  const std::optional<Dim> visible =
      scores.dot() && scores.stores.size() == 1 && contains(strip.locals, scores.output())
          ? visible_keys(scores)
          : std::nullopt;
  if (!visible || scores.stores.front().coordinates.back() != scores.axes.back() ||
      scores.axes.back().extent().range().high <= kKeyStep)
    return;
  const Dim tiled = scores.condition;
  std::vector<Dim> others;
  for (const Compute& stage : strip.stages) {
    if (stage.condition != 1 && stage.condition != tiled && !contains(others, stage.condition))
      others.push_back(stage.condition);
  }

  KeySkipper skipper(scores.axes.back().extent(), *visible);
  std::vector<Compute> stages{skipper.cut_scores(scores)};
  for (const Compute& stage : std::span(strip.stages).subspan(1)) {
    if (contains(others, stage.condition)) {
      stages.push_back(stage);
      continue;
    }
    const std::optional<Compute> shorter = skipper.cut_reader(stage, strip.locals);
    // A product's plan may have cut a depth of a fixed size into parts already.
    if (!shorter || (stage.dot() && stage.dot().value()->plan->depth_step != 0)) return;
    stages.emplace_back(*shorter).condition = tiled;
    for (const Dim& condition : stage.condition == 1 ? others : std::vector<Dim>())
      stages.emplace_back(stage).condition = condition;
  }
  strip.stages = std::move(stages);
}

}  // namespace

void skip_hidden_keys(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (auto* strip = node.as<Strip>(); strip != nullptr && !strip->step) skip_in(*strip);
  }
}

}  // namespace oj
