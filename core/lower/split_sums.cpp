// Split-K: a long reduction with few results becomes many partial ones, and a short one over those.
// The parts follow from the shape alone, so results do not depend on the number of threads.
#include "core/ir/product.h"
#include "core/ir/product_plan.h"
#include "core/lower/lowering.h"
#include "core/lower/plan_costs.h"
#include "core/lower/quantized_operand.h"
#include "core/lower/vectorization.h"

namespace oj {
namespace {

// With more results than this for each item of a batch, there are tasks enough without a split.
constexpr int64_t kFewResults = 2048;
// Where the lanes run along the reduction, each result can be a task of its own.
constexpr int64_t kFewRows = 128;
// A part has about this many terms in all its results, and at least so many in each.
constexpr int64_t kPartWork = 8192;
constexpr int64_t kLeastPartTerms = 64;
constexpr int64_t kLeastParts = 4;
// A CPU prefetches along this many rows at once.
constexpr int64_t kStreams = 16;

// A packed product loses its epilogue and its long inner loop, so its parts are long. They are
// shorter if it would be a single task, as a squeeze-and-excitation layer is.
constexpr int64_t kPartDepth = 2048;
constexpr int64_t kOneTile = 64;
constexpr int64_t kPartOfOneTile = 96;

/// A first axis of unknown size is a batch, which is often 1. Any other is taken to be large.
int64_t results_for_one(const Compute& stage) {
  Shape shape = extents_of(stage.axes);
  if (!shape.empty() && shape.front().range().high > kFewResults && !shape.front().is_constant())
    shape.front() = 1;
  return product(shape).range().high;
}

/// `sum` over one range, if its ranges together walk through memory at one stride.
Expr flattened(const Expr& sum) {
  const auto variables =
      map_to_vector(sum->ranges, [](const Range& range) { return range.variable; });
  if (variables.size() == 1) return sum;
  const Dim position = Dim::variable(product(extents_of(variables)));
  const Expr body = substitute(sum[0], split_position(position, variables));
  const auto has_stride = [&](const Expr& load) {
    return offset_of(load).stride(position) && !mask_of(load).depends_on(position);
  };
  return std::ranges::all_of(find_all({body}, Op::Load), has_stride)
             ? reduce(sum->reduction, {Range::whole(position)}, body, sum->plan)
             : sum;
}

struct Split {
  Compute parts;
  Expr total;
};

/// Cuts the first range of `sum` into parts of `length`. The results lie in a tensor of the shape
/// `bounds` for each part.
Split split(const Compute& stage, const Expr& sum, const Dim& length, const Shape& bounds) {
  const Dim& whole = sum->ranges.front().variable;
  const Dim count = ceil_div(whole.extent(), length);
  const Dim part = Dim::variable(count);
  const Dim within = Dim::variable(min(whole.extent() - part * length, length));
  const Expr partial =
      reduce(sum->reduction, concatenated({Range::whole(within)}, subrange(sum->ranges, 1)),
             substitute(sum[0], {{whole, part * length + within}}), sum->plan);
  const Value partials(sum.dtype(), concatenated({count}, bounds));
  const std::vector<Dim> axes = concatenated({part}, stage.axes);
  const Dim each = Dim::variable(count);
  const Reduction kind = combiner(sum->reduction) == Op::Add ? Reduction::Sum : sum->reduction;
  return {{axes, {{partials, axes, partial}}, stage.condition},
          reduce(kind, {Range::whole(each)}, load_at(partials, concatenated({each}, stage.axes)))};
}

/// For a product that will be packed. All its parts are packed alike, so they have to be equal.
std::optional<Dim> depth_of_part(const Compute& stage, int64_t results) {
  const std::optional<Product> product = find_product(stage);
  if (!product || !product->taps.empty() || !is_float(product->sum.dtype()) || product->is_thin() ||
      product->column.extent().range().high <= kFewColumns || match_quantized(product->left) ||
      match_quantized(product->right))
    return std::nullopt;
  const int64_t depth = product->depth.extent().constant().value_or(0);
  const int64_t longest = results <= kOneTile ? kPartOfOneTile : kPartDepth;
  for (int64_t length = longest; depth >= kLeastParts * longest && length >= longest / 2;
       --length) {
    if (depth % length == 0) return length;
  }
  return std::nullopt;
}

/// Whether `sum` is a GEMV that walks down the columns of a large matrix. Each step of that is a
/// cache miss, unless it takes a few rows at a time, which prefetchers can follow.
bool walks_down_columns(const Compute& stage, const Expr& sum) {
  constexpr int64_t kWideRow = 256;
  if (!sum->plan || sum->plan->algorithm != ProductPlan::Algorithm::Gemv ||
      sum->plan->weight_bits != 0 || stage.axes.empty() || sum->ranges.size() > 1)
    return false;
  const Dim& column = stage.axes.back();
  const Dim rows = product(extents_of(subrange(stage.axes, 0, stage.axes.size() - 1)));
  const auto is_matrix = [&](const Expr& load) {
    const std::optional<Dim> pitch = offset_of(load).stride(sum->ranges.front().variable);
    return load.depends_on(column) && pitch && prove_less_equal(column.extent(), *pitch);
  };
  return rows.range().high <= kThinRows &&
         std::ranges::any_of(find_all({sum}, Op::Load), is_matrix) &&
         column.extent().range().high > kWideRow &&
         sum->ranges.front().end.range().high >= kLeastParts * kStreams &&
         sum->ranges.front().end.variables().empty() && is_contiguous({sum}, column);
}

/// How much of its first range each part of `sum` takes, if it is to be split.
std::optional<Dim> part_length(const Compute& stage, const Expr& sum) {
  if (walks_down_columns(stage, sum)) return kStreams;
  const int64_t results = results_for_one(stage);
  const Shape ranges = map_to_vector(sum->ranges, [](const Range& range) { return range.end; });
  if (results == 0 || results > kFewResults || !product(ranges).variables().empty())
    return std::nullopt;
  if (sum->reduction == Reduction::Dot) {
    return depth_of_part(stage, results);
  }
  if (results > kFewRows && !sum->plan && is_contiguous({sum[0]}, sum->ranges.back().variable))
    return std::nullopt;
  const int64_t terms = round_up(ceil_div(kPartWork, results), kLeastPartTerms);
  // An unknown length may be anything in a product, or with nothing else to share among threads.
  const bool may_be_long = sum->plan || stage.axes.empty();
  const int64_t length = may_be_long ? product(ranges).range().high : estimate(product(ranges));
  if (length < kLeastParts * terms || ranges.front().range().high < kLeastParts)
    return std::nullopt;
  return ceil_div(terms, max(product(subrange(ranges, 1)), 1));
}

/// Splits those of the reductions of `stage` that are `wanted`, and returns the partial ones.
/// `bounds` has an extent for each axis that holds in all the tasks of a strip.
std::vector<Compute> split_stage(Compute& stage, const Shape& bounds,
                                 FunctionRef<bool(const Expr&)> wanted) {
  const std::vector<Expr> sums = find_all(stage.expressions(), Op::Reduce);
  const auto is_simple = [&](const Expr& sum) {
    return !sum[0]->has_reduction && std::ranges::all_of(sum->ranges, &Range::is_whole) &&
           std::ranges::all_of(stage.axes, [&](const Dim& axis) { return sum.depends_on(axis); });
  };
  std::vector<Compute> partials;
  if (!std::ranges::all_of(sums, is_simple) || !std::ranges::all_of(sums, wanted)) return partials;
  for (const Expr& sum : sums) {
    if (results_for_one(stage) > kFewResults && !walks_down_columns(stage, sum)) break;
    const Expr flat = sum->reduction == Reduction::Dot ? sum : flattened(sum);
    const auto length = flat.op() == Op::Reduce ? part_length(stage, flat) : std::nullopt;
    if (!length) continue;
    const Split parts = split(stage, flat, *length, bounds);
    partials.push_back(parts.parts);
    stage = stage.rewritten(replacing(sum, parts.total));
  }
  return partials;
}

/// In a strip, only a GEMV is split: that is the sum over the keys of a decoder's attention.
void split_gemvs(Strip& strip) {
  const auto is_gemv = [](const Expr& sum) {
    return sum->plan && sum->plan->algorithm == ProductPlan::Algorithm::Gemv &&
           sum->plan->weight_bits == 0;
  };
  for (Compute& stage : std::exchange(strip.stages, {})) {
    Shape bounds = extents_of(stage.axes);
    bool is_bounded = true;
    for (Dim& extent : bounds) {
      if (extent.variables().empty()) continue;
      extent = extent.range().high;
      is_bounded &= extent.value() <= kFewResults;
    }
    const auto wanted = [&](const Expr& sum) { return is_bounded && is_gemv(sum); };
    for (const Compute& partial : split_stage(stage, bounds, wanted)) {
      strip.stages.push_back(partial);
      strip.locals.push_back(partial.output());
    }
    strip.stages.push_back(std::move(stage));
  }
}

void split_nodes(Graph& graph, FunctionRef<bool(const Expr&)> wanted) {
  std::vector<Node> nodes;
  for (Node& node : graph.nodes) {
    if (auto* compute = node.as<Compute>(); compute != nullptr && compute->body()->has_reduction) {
      for (const Compute& partial : split_stage(*compute, extents_of(compute->axes), wanted)) {
        nodes.push_back(
            {.operation = partial, .origins = node.origins, .flops = std::exchange(node.flops, 0)});
      }
    }
    nodes.push_back(std::move(node));
  }
  graph.nodes = std::move(nodes);
}

}  // namespace

void split_products(Graph& graph) {
  split_nodes(graph, [](const Expr& sum) { return sum->reduction == Reduction::Dot; });
}

void split_sums(Graph& graph) {
  split_nodes(graph, [](const Expr& sum) { return sum->reduction != Reduction::Dot; });
  for (Node& node : graph.nodes) {
    if (auto* strip = node.as<Strip>(); strip != nullptr && !strip->tasks.empty() && !strip->step)
      split_gemvs(*strip);
  }
}

}  // namespace oj
