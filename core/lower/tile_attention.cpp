// Attention in a strip is four stages: scores, their powers, the powers over their sum, and the
// product with the values. This pass takes the keys a block at a time, with the online softmax of
// Milakov and Gimelshein (2018). Each row keeps its largest score so far, and when that grows, its
// sums so far are scaled down. The division by the total comes once, after the product.
#include <cfloat>
#include <numeric>

#include "core/ir/product.h"
#include "core/lower/lowering.h"
#include "core/lower/plan_costs.h"

namespace oj {
namespace {

struct Attention {
  Compute scores;
  Compute powers;
  Compute output;
  Expr peak;     ///< What `powers` subtracts from each score.
  Expr least;    ///< A floor under that.
  Expr total;    ///< The sum of a row's powers,
  Expr inverse;  ///< and the formula of it by which they are multiplied.
  Dim row;       ///< Of those two.
};

bool reads(const Expr& expr, const Value& value) {
  return std::ranges::any_of(find_all({expr}, Op::Load),
                             [&](const Expr& x) { return x->source == value; });
}

/// Whether `expr` is just the element of `value` at a row and a key.
bool is_element(const Expr& expr, const Value& value, const Dim& row, const Dim& key) {
  return expr.same_as(load_at(value, {row, key}));
}

/// The one reduction in `expr`, if it folds a whole row of `value`.
std::optional<Expr> row_reduction(const Expr& expr, Reduction kind, const Value& value,
                                  const Compute& stage) {
  const std::vector<Expr> all = find_all({expr}, Op::Reduce);
  if (all.size() != 1 || all[0]->reduction != kind || all[0]->ranges.size() != 1)
    return std::nullopt;
  const Range& range = all[0]->ranges.front();
  const bool fits = range.is_whole() && range.end == stage.axes.back().extent() &&
                    is_element(all[0][0], value, stage.axes.front(), range.variable);
  return fits ? std::optional(all[0]) : std::nullopt;
}

std::optional<Attention> match(std::span<const Compute> stages, const std::vector<Value>& locals) {
  const auto fills_local = [&](const Compute& stage) {
    return stage.axes.size() == 2 && stage.stores.size() == 1 && contains(locals, stage.output()) &&
           stage.stores[0].coordinates == stage.axes && stage.stores[0].mask.is(1) &&
           stage.output().dtype() == DType::F32;
  };
  const Compute& powers = stages[1];
  const Compute& weights = stages[2];
  const std::optional<Product> product = find_product(stages[3]);
  if (!find_product(stages[0]) || !product || stages[3].axes.size() != 2 ||
      !product->taps.empty() || !product->batch.empty() ||
      !std::ranges::all_of(stages.first(3), fills_local) ||
      !is_element(product->left, weights.output(), stages[3].axes.front(), product->depth) ||
      powers.body().op() != Op::Exp || weights.body().op() != Op::Mul)
    return std::nullopt;

  // drop_negligible_weights may have put a Select around the difference.
  const Expr difference =
      powers.body()[0].op() == Op::Select ? powers.body()[0][2] : powers.body()[0];
  const Value& scores = stages[0].output();
  if (difference.op() != Op::Sub ||
      !is_element(difference[0], scores, powers.axes[0], powers.axes[1]))
    return std::nullopt;
  const Expr& peak = difference[1];
  const bool has_floor = peak.op() == Op::Max && peak[1].op() == Op::Constant;
  const std::optional<Expr> largest = row_reduction(peak, Reduction::Max, scores, powers);
  const Expr& inverse = weights.body()[1];
  const std::optional<Expr> total =
      row_reduction(inverse, Reduction::Sum, powers.output(), weights);
  if (!largest || !largest->same_as(has_floor ? peak[0] : peak) || !total ||
      !is_element(weights.body()[0], powers.output(), weights.axes[0], weights.axes[1]) ||
      inverse.depends_on(weights.axes[1]) ||
      reads(with_replaced(inverse, *total, cast(1.5, DType::F32)), powers.output()))
    return std::nullopt;
  const Expr least = max(has_floor ? peak[1] : cast(-FLT_MAX, DType::F32), -FLT_MAX);
  return Attention{stages[0], powers, stages[3], peak, least, *total, inverse, weights.axes[0]};
}

class OnlineSoftmax {
 public:
  explicit OnlineSoftmax(const Attention& attention)
      : attention_(attention),
        keys_(attention.scores.axes.back().extent()),
        rows_(attention.scores.axes.front().extent()),
        block_(round_up(
            kKeyBlock, std::lcm(kInt16Segment, attention.scores.dot().value()->plan->panel_width))),
        steps_(max(ceil_div(keys_, block_), 1)),
        step_(make_coordinates({steps_}).front()),
        count_(min(keys_ - step_ * block_, block_)) {
    const Shape& whole = attention.scores.output().shape();
    scores_ = Value(DType::F32, {whole[0], min(whole[1], block_)});
    peaks_ = Value(DType::F32, {2, whole[0]});
    totals_ = Value(DType::F32, {whole[0]});
    sums_ = Value(DType::F32, {whole[0], attention.output.axes.back().extent()});
  }

  std::optional<Dim> step() const { return step_ == 0 ? std::nullopt : std::optional(step_); }
  std::vector<Value> locals() const { return {scores_, peaks_, totals_, sums_}; }
  std::vector<Compute> stages() const { return {scores(), peaks(), powers(), totals(), output()}; }

  /// A stage from before the attention runs at the first step only, and one from after it at the
  /// last.
  Compute at_one_step(const Compute& stage, bool is_first) const {
    if (!step()) return stage;
    const Dim runs = is_first ? is_less(step_, 1) : is_last();
    const Dim axis = Dim::variable(stage.axes.front().extent() * runs);
    Compute once = stage.rewritten(Substitution(DimMap<Dim>{{stage.axes.front(), axis}}));
    once.axes.front() = axis;
    return once;
  }

 private:
  Dim is_last() const { return is_less_equal(steps_, step_ + 1); }
  Expr peak(const Dim& row) const { return load_at(peaks_, {mod(step_, 2), row}); }

  Expr earlier_peak(const Dim& row) const {
    const Expr exists = Expr(step_) > 0;
    return select(exists, load_at(peaks_, {mod(step_ + 1, 2), row}, exists), attention_.least);
  }

  /// `part` plus what earlier steps left in `local`, scaled to this step's peak.
  Expr plus_earlier(const Expr& part, const Value& local, const Coordinates& place) const {
    if (!step()) return part;
    const Expr shrink = exp(earlier_peak(place.front()) - peak(place.front()));
    return multiply_add(load_at(local, place, Expr(step_) > 0), shrink, part);
  }

  Expr fold_row(Reduction kind, const Dim& row) const {
    const Dim key = Dim::variable(count_);
    return reduce(kind, {Range::whole(key)}, load_at(scores_, {row, key}));
  }

  Compute scores() const {
    const Compute& all = attention_.scores;
    const Coordinates i{all.axes.front(), Dim::variable(count_)};
    return {i, {{scores_, i, substitute(all.body(), {{all.axes.back(), step_ * block_ + i[1]}})}}};
  }

  Compute peaks() const {
    const Dim row = Dim::variable(rows_);
    return {
        {row},
        {{peaks_, {mod(step_, 2), row}, max(fold_row(Reduction::Max, row), earlier_peak(row))}}};
  }

  /// They take the place of the scores.
  Compute powers() const {
    const Compute& all = attention_.powers;
    const Coordinates i{all.axes.front(), Dim::variable(count_)};
    const Expr score = load_at(attention_.scores.output(), all.axes);
    return {i,
            {{scores_, i,
              with_replaced(with_replaced(all.body(), attention_.peak, peak(i[0])), score,
                            load_at(scores_, i))}}};
  }

  Compute totals() const {
    const Dim row = Dim::variable(rows_);
    return {{row}, {{totals_, {row}, plus_earlier(fold_row(Reduction::Sum, row), totals_, {row})}}};
  }

  Compute output() const {
    const Compute& all = attention_.output;
    const Product product = find_product(all).value();
    const Dim& row = all.axes.front();
    const Dim key = Dim::variable(count_);
    ProductPlan plan = *product.sum->plan;
    plan.depth_step = 0;
    plan.passes = 1;
    const Expr values = substitute(product.right, {{product.depth, step_ * block_ + key}});
    const Expr part =
        reduce(Reduction::Dot, {Range::whole(key)}, load_at(scores_, {row, key}) * values,
               std::make_shared<ProductPlan>(plan));
    const Expr sum = plus_earlier(part, sums_, all.axes);
    const Expr inverse = substitute(
        with_replaced(attention_.inverse, attention_.total, load_at(totals_, {attention_.row})),
        {{attention_.row, row}});
    Compute stage = replace_dot(all, sum * select(Expr(keys_) > 0, inverse, 0));
    if (!step()) return stage;
    for (Store& store : stage.stores) store.mask = store.mask & (Expr(is_last()) > 0);
    stage.stores.push_back({sums_, all.axes, sum});
    return stage;
  }

  const Attention& attention_;
  Dim keys_;
  Dim rows_;
  int64_t block_;  // Whole panels of keys, and whole segments of values.
  Dim steps_;
  Dim step_;
  Dim count_;  // Of the keys of this step.
  Value scores_;
  Value peaks_;  // Of this step and of the one before.
  Value totals_;
  Value sums_;
};

/// Only the plan with register tiles is rewritten. The others are for a query or two.
void tile_in(Strip& strip) {
  const auto first_dot =
      std::ranges::find_if(strip.stages, [](const Compute& x) { return x.dot().has_value(); });
  if (first_dot == strip.stages.end()) return;
  const Dim tiled = first_dot->condition;
  std::vector<Compute> own;
  std::vector<Dim> others;
  for (const Compute& stage : strip.stages) {
    if (stage.condition == 1 || stage.condition == tiled) {
      own.push_back(stage);
    } else if (!contains(others, stage.condition)) {
      others.push_back(stage.condition);
    }
  }
  constexpr size_t kStages = 4;
  const size_t first =
      std::ranges::find_if(own, [](const Compute& x) { return x.dot().has_value(); }) - own.begin();
  if (first + kStages > own.size()) return;
  const std::optional<Attention> attention =
      match(std::span(own).subspan(first, kStages), strip.locals);
  if (!attention) return;

  const OnlineSoftmax online(*attention);
  std::vector<Compute> stages;
  for (size_t i = 0; i < own.size(); ++i) {
    if (i == first) append(stages, online.stages());
    if (i < first || i >= first + kStages) stages.push_back(online.at_one_step(own[i], i < first));
  }
  for (Compute& stage : stages) stage.condition = tiled;
  for (const Dim& condition : others) {
    for (const Compute& stage : strip.stages) {
      if (stage.condition == 1 || stage.condition == condition)
        stages.emplace_back(stage).condition = condition;
    }
  }
  strip.stages = std::move(stages);
  strip.step = online.step();
  append(strip.locals, online.locals());
  std::erase_if(strip.locals, [&](const Value& local) {
    return std::ranges::none_of(strip.stages, [&](const Compute& stage) {
      return std::ranges::count(stage.stores, local, &Store::target) > 0;
    });
  });
}

}  // namespace

void tile_attention(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (auto* strip = node.as<Strip>(); strip != nullptr && !strip->step) tile_in(*strip);
  }
}

}  // namespace oj
