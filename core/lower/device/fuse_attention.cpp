// Each row keeps its largest score so far. When that grows, its sums so far are scaled down: the
// online softmax of Milakov and Gimelshein (2018).
#include <cfloat>
#include <cmath>

#include "core/lower/device/attention.h"
#include "core/lower/device/device_passes.h"

namespace oj {
namespace {

constexpr int64_t kKeys = 64;

// The rows of a block's scores start in different banks of local memory.
constexpr int64_t kScorePitch = kKeys + 4;

// A small block of queries wastes half of each register tile, but makes more groups.
constexpr int kFewQueries = 8;
constexpr int kManyQueries = 32;

constexpr int kWarps = 4;

Expr real(double number) { return Expr::real(DType::F32, number); }

/// The strip in which a task takes one block of queries.
class QueryBlocks {
 public:
  QueryBlocks(const AttentionFormula& attention, int queries, const ProductPlan& plan)
      : attention_(attention),
        plan_(std::make_shared<ProductPlan>(plan)),
        keys_(attention.output.depth.extent()),
        steps_(max(ceil_div(keys_, kKeys), 1)),
        step_(make_coordinates({steps_}).front()),
        count_(min(keys_ - step_ * kKeys, kKeys)),
        scores_(DType::F32, {queries, kScorePitch}),
        largest_(DType::F32, {2, queries}),
        totals_(DType::F32, {queries}),
        sums_(DType::F32, {queries, attention.output.column.extent()}) {
    const Dim rows = product(extents_of(attention.output.rows));
    block_ = make_coordinates({ceil_div(rows, queries)}).front();
    row_ = Dim::variable(min(rows - block_ * queries, queries));
    point_ = split_position(block_ * queries + row_, attention.output.rows);
  }

  Strip strip(const Compute& output) const {
    return {.tasks = variables_in(concatenated(attention_.output.batch, {block_})),
            .step = step_ == 0 ? std::nullopt : std::optional(step_),
            .stages = {scores(), largest(), powers(), totals(), finish(output)},
            .locals = {scores_, largest_, totals_, sums_}};
  }

 private:
  Expr has_begun() const { return Expr(step_) > 0; }
  Expr largest_now() const { return load_at(largest_, {mod(step_, 2), row_}); }

  Expr largest_before() const {
    return select(has_begun(), load_at(largest_, {mod(step_ + 1, 2), row_}, has_begun()),
                  real(-INFINITY));
  }

  /// What is subtracted from the scores. It stays finite in a row that is all masked so far.
  static Expr shift_for(const Expr& largest) { return max(largest, -FLT_MAX); }

  /// `part` plus what earlier steps left in `local`, scaled to this step's shift.
  Expr plus_earlier(const Expr& part, const Value& local, const Coordinates& place) const {
    const Expr shrink = exp(shift_for(largest_before()) - shift_for(largest_now()));
    return multiply_add(load_at(local, place, has_begun()), shrink, part);
  }

  Expr fold_row(Reduction kind) const {
    const Dim key = Dim::variable(count_);
    return reduce(kind, {Range::whole(key)}, load_at(scores_, {row_, key}));
  }

  Expr at_key(const Expr& formula, const Dim& key, const Expr& exists = true) const {
    DimMap<Dim> point = point_;
    point.emplace(attention_.output.depth, step_ * kKeys + key);
    return substitute_where(formula, point, exists);
  }

  /// Without any keys it makes one score, which nothing reads.
  Compute scores() const {
    const Coordinates i{row_, Dim::variable(max(count_, 1))};
    const Compute stage{i, {{scores_, i, at_key(attention_.score, i[1], Expr(keys_) > 0)}}};
    const std::optional<Expr> dot = stage.dot();
    return dot ? replace_dot(stage, reduce(Reduction::Dot, (*dot)->ranges, (*dot)[0], plan_))
               : stage;
  }

  Compute largest() const {
    const Expr value = max(fold_row(Reduction::Max), largest_before());
    return {{row_}, {{largest_, {mod(step_, 2), row_}, value}}};
  }

  /// They take the place of the scores.
  Compute powers() const {
    const Coordinates i{row_, Dim::variable(count_)};
    return {i, {{scores_, i, exp(load_at(scores_, i) - shift_for(largest_now()))}}};
  }

  Compute totals() const {
    return {{row_}, {{totals_, {row_}, plus_earlier(fold_row(Reduction::Sum), totals_, {row_})}}};
  }

  /// The model's own result, given the sum of the values times their powers.
  Expr normalized(const Expr& sum) const {
    const auto with_largest = [&](const Expr& formula) {
      return with_replaced(formula, attention_.largest, largest_now());
    };
    const Expr rescale = exp(shift_for(largest_now()) - with_largest(attention_.peak));
    const Expr total = load_at(totals_, {row_}) * rescale;
    const Expr factor = with_largest(with_replaced(attention_.factor, attention_.total, total));
    const Expr counts =
        (Expr(keys_) > 0) & (attention_.zeroes_nan ? ~is_nan(total * factor) : true);
    return select(counts, sum * (rescale * factor), real(0));
  }

  Compute finish(const Compute& output) const {
    const Coordinates i{row_, attention_.output.column};
    const Dim key = Dim::variable(count_);
    const Expr term = load_at(scores_, {row_, key}) * at_key(attention_.output.right, key);
    const Expr sum =
        plus_earlier(reduce(Reduction::Dot, {Range::whole(key)}, term, plan_), sums_, i);
    Compute stage{i, replace_dot(output, normalized(sum)).rewritten(Substitution(point_)).stores};
    for (Store& store : stage.stores) store.mask = store.mask & (Expr(steps_) <= step_ + 1);
    stage.stores.push_back({sums_, i, sum});
    return stage;
  }

  const AttentionFormula& attention_;
  PlanRef plan_;
  Dim keys_;
  Dim steps_;
  Dim step_;
  Dim count_;  // Of the keys of this step.
  Dim block_;
  Dim row_;
  DimMap<Dim> point_;
  Value scores_;
  Value largest_;  // Of this step and of the one before.
  Value totals_;
  Value sums_;
};

ProductPlan plan_for(int queries, const DeviceTraits& device, Precision precision) {
  ProductPlan plan = arithmetic_for(DType::F32, precision, device);
  plan.tile = {std::max(queries, kBlockRows), kKeys / kWarps / kBlockColumns};
  plan.panel_width = kKeys / kWarps;
  plan.group.across = device.largest_group >= kWarps * WorkGroup::kWarp ? kWarps : kWarps / 2;
  plan.group.items = plan.group.across * WorkGroup::kWarp;
  return plan;
}

}  // namespace

void fuse_attention(Graph& graph, const DeviceTraits& device, Precision precision) {
  const AttentionFinder finder(graph);
  std::vector<Node> nodes;
  for (const Node& node : graph.nodes) {
    const auto* compute = node.as<Compute>();
    const auto attention = compute == nullptr || compute->output().extension() != nullptr
                               ? std::nullopt
                               : finder.ending_in(*compute);
    if (!attention) {
      nodes.push_back(node);
      continue;
    }
    Node fused;
    for (const size_t part : attention->nodes) fused.absorb(graph.nodes[part]);
    fused.absorb(node);
    const Product& output = attention->output;
    const Dim rows = product(extents_of(output.rows));
    const Dim takes_many =
        min(is_less(kFewQueries, rows),
            is_less_equal(device.least_groups(),
                          product(extents_of(output.batch)) * ceil_div(rows, kManyQueries)));
    for (const int queries : {kFewQueries, kManyQueries}) {
      const Dim condition = queries == kManyQueries ? takes_many : 1 - takes_many;
      if (condition == 0) continue;
      Strip strip =
          QueryBlocks(*attention, queries, plan_for(queries, device, precision)).strip(*compute);
      for (Compute& stage : strip.stages) stage.condition = condition;
      nodes.push_back({.operation = std::move(strip),
                       .origins = fused.origins,
                       .flops = fused.flops * condition});
    }
  }
  graph.nodes = std::move(nodes);
}

}  // namespace oj
