#include "core/interpreter/constants.h"
#include "core/lower/low_bit_products.h"
#include "core/lower/lowering.h"
#include "core/lower/panels.h"
#include "core/lower/plan_costs.h"
#include "core/lower/winograd.h"
#include "core/runtime/thread_pool.h"

namespace oj {
namespace {

using enum ProductPlan::Algorithm;

/// Those of `variables` that `expr` depends on.
std::vector<Dim> used_by(const Expr& expr, std::vector<Dim> variables) {
  std::erase_if(variables, [&](const Dim& variable) { return !expr.depends_on(variable); });
  return variables;
}

/// The Dot as a plain sum. Constants that it reads across the last axis, such as the weights of a
/// depthwise convolution, are transposed so that it reads them contiguously. Those that are the
/// same for every result, such as the weights of a single filter, are transposed to be contiguous
/// along the sum.
Compute as_plain_sum(const Compute& stage, const Expr& dot) {
  std::vector<Dim> variables =
      map_to_vector(dot->ranges, [](const Range& range) { return range.variable; });
  append(variables, stage.axes);
  Replacement turn(Op::Load, [&](const Expr& load) {
    if (stage.axes.empty()) return load;
    const bool is_worth_transposing =
        load.depends_on(stage.axes.back()) || used_by(load, stage.axes).empty();
    return is_worth_transposing ? transposed_to(load, variables) : load;
  });
  return replace_dot(stage, reduce(Reduction::FusedSum, dot->ranges, turn(dot[0]), dot->plan));
}

/// Whether a product that is not packed is best summed with lanes along its depth, even if that
/// takes a transposed copy of its right operand.
bool sums_along_depth(const Product& product) {
  return product.taps.empty() && product.left_is_direct() &&
         product.column.extent().range().high <= kFewColumns &&
         product.depth.extent().range().high > 2 * kFewColumns && !product.is_thin();
}

/// The outer loop that a copy of `operand` with the shape `copied` needs, if any. An operand's
/// loads are in range only where `stage` has results, so this runs once if it has, and else not at
/// all.
std::vector<Dim> gate_for(const Expr& operand, const Shape& copied, const Compute& stage) {
  Dim has_results = 1;
  for (const Dim& extent : extents_of(stage.axes)) {
    if (!contains(copied, extent) && extent.variables().empty())
      has_results = min(has_results, extent);
  }
  return is_constant(operand) ? std::vector<Dim>() : variables_in(make_coordinates({has_results}));
}

Expr past_gate(const Expr& load, const std::vector<Dim>& gate) {
  return gate.empty() ? load : substitute(load, {{gate.front(), 0}});
}

/// Turns one node into those that its plans call for.
class PlanApplier {
 public:
  explicit PlanApplier(const Target& target) : target_(target) {}

  std::vector<Node> take() { return std::move(nodes_); }

  void add(Node node) {
    auto* compute = node.as<Compute>();
    if (std::optional<Product> product =
            compute == nullptr ? std::nullopt : find_product(*compute)) {
      // With the batch axes outermost, attention runs head by head, and so can be fused into a
      // strip.
      if (product->taps.empty() && !is_constant(product->right))
        compute->axes =
            concatenated(concatenated(product->batch, product->rows), {product->column});
      switch (product->sum->plan->algorithm) {
        case Winograd: return add_parts(lower_winograd(*compute, *product, target_), node);
        case WeightOnly:
          product->left = left_in_place(*compute, *product, node);
          return add_parts({lower_weight_only(*compute, *product, target_)}, node);
        case BlockwiseInteger: {
          const BlockwiseProduct parts = lower_blockwise_integer(*compute, *product, target_);
          for (const Compute& packing : parts.row_packing) add_before(packing, node);
          return add_parts({parts.strip}, node);
        }
        default: break;
      }
    }
    for (Compute& stage : node.stages()) {
      const std::optional<Expr> dot = stage.dot();
      if (!dot) continue;
      const std::optional<Product> product = find_product(stage);
      if ((*dot)->plan->panel_width > 0) {
        stage = with_panels(stage, product.value(), node);
      } else if (compute != nullptr && product && sums_along_depth(*product)) {
        stage = with_columns_turned(stage, *product, node);
      } else {
        stage = as_plain_sum(stage, *dot);
      }
    }
    nodes_.push_back(std::move(node));
  }

 private:
  /// Adds the operations that stand for `node`. The first one with a planned sum gets its FLOPs,
  /// for the sizes that it takes.
  void add_parts(std::vector<Operation> operations, const Node& node) {
    const auto multiplies = [](const Compute& stage) {
      return std::ranges::any_of(find_all(stage.expressions(), Op::Reduce),
                                 [](const Expr& sum) { return sum->plan != nullptr; });
    };
    Dim flops = node.flops;
    for (Operation& operation : operations) {
      Node& part =
          nodes_.emplace_back(Node{.operation = std::move(operation), .origins = node.origins});
      if (std::ranges::none_of(part.stages(), multiplies)) continue;
      const Dim& condition = part.stages().front().condition;
      const auto has_it = [&](const Compute& stage) { return stage.condition == condition; };
      part.flops = std::ranges::all_of(part.stages(), has_it) ? flops * condition : flops;
      flops = flops - part.flops;
    }
  }

  void add_before(const Compute& compute, const Node& node) {
    nodes_.push_back({.operation = compute, .origins = node.origins});
  }

  /// What `compute` writes: a constant if it reads only constants, and else the result of a new
  /// node.
  Value materialize(const Compute& compute, const Node& node) {
    if (const std::optional<Value> constant = as_constant(compute)) return *constant;
    add_before(compute, node);
    return compute.output();
  }

  /// A left operand that only needs converting is converted once, rather than for every tap.
  Expr widened_source(const Expr& left, const Node& node) {
    const Expr& element = left.op() == Op::Cast ? left[0] : left;
    if (element.op() != Op::Load || element->source.dtype() == left.dtype()) return left;
    const Compute widen =
        Compute::of(Value(left.dtype(), element->source.shape()),
                    [&](const Coordinates& i) { return load_at(element->source, i); });
    return load(materialize(widen, node), coordinates_of(element), mask_of(element));
  }

  /// The left operand, contiguous along the depth and in the sum's type. It is copied if it is not
  /// so.
  Expr left_in_place(const Compute& stage, Product product, const Node& node) {
    product.left = widened_source(product.left, node);
    if (product.left_is_in_place()) return product.left;
    const std::vector<Dim> loops = concatenated(
        used_by(product.left, concatenated(stage.axes, product.taps)), {product.depth});
    return copy_of(product.left, loops, stage, node);
  }

  /// A copy of an operand, whose axes are `loops`.
  Expr copy_of(const Expr& operand, const std::vector<Dim>& loops, const Compute& stage,
               const Node& node) {
    const std::vector<Dim> gate = gate_for(operand, extents_of(loops), stage);
    const Compute copy = tabulate(operand, concatenated(gate, loops));
    return past_gate(load_at(materialize(copy, node), copy.axes), gate);
  }

  /// The Dot as a plain sum, whose right operand is contiguous along the depth.
  Compute with_columns_turned(const Compute& stage, const Product& product, const Node& node) {
    const bool is_turned =
        product.right.op() == Op::Load && offset_of(product.right).stride(product.depth) == 1;
    const std::vector<Dim> loops = concatenated(product.batch, {product.column, product.depth});
    const Expr right = is_turned ? product.right : copy_of(product.right, loops, stage, node);
    return replace_dot(stage, reduce(Reduction::FusedSum, product.sum->ranges, product.left * right,
                                     product.sum->plan));
  }

  Compute with_panels(const Compute& stage, Product product, const Node& node) {
    const PlanRef& plan = product.sum->plan;
    if (plan->left == plan->sum || plan->scaled_depth > 0)
      product.left = left_in_place(stage, product, node);
    const std::vector<Dim> summed = concatenated(product.taps, {product.depth});
    const auto* strip = node.as<Strip>();
    const std::vector<Dim> around =
        strip == nullptr ? std::vector<Dim>() : used_by(product.right, strip->loops());
    const std::vector<Dim> outer = concatenated(around, product.batch);
    const std::vector<Dim> gate =
        gate_for(product.right,
                 extents_of(concatenated(concatenated(outer, summed), {product.column})), stage);
    const Panels panels({product.right}, concatenated(gate, outer), summed, product.column, *plan);
    for (const Compute& packing : panels.packing()) add_before(packing, node);
    const Expr right = cast(past_gate(panels.element(0), gate), product.left.dtype());
    return replace_dot(stage,
                       reduce(Reduction::Dot, product.sum->ranges, product.left * right, plan));
  }

  const Target& target_;
  std::vector<Node> nodes_;
};

}  // namespace

void apply_plans(Graph& graph, const Target& target) {
  std::vector<PlanApplier> appliers(graph.nodes.size(), PlanApplier(target));
  parallel_jobs(appliers.size(), [&](size_t i) { appliers[i].add(std::move(graph.nodes[i])); });
  graph.nodes.clear();
  for (PlanApplier& applier : appliers)
    std::ranges::move(applier.take(), std::back_inserter(graph.nodes));
}

Compute lower_recipe(const Compute& recipe, const Target& target) {
  const std::optional<Expr> dot = recipe.dot();
  if (!dot) return recipe;
  ProductPlan plan = unpacked_plan(*dot, target);
  if (const auto product = find_product(recipe); product && byte_size(plan.sum) >= 4) {
    plan.algorithm = product->taps.empty() ? Gemm : Direct;
    plan = best_tiling(plan, MatrixSizes::of(*product), target);
  }
  const Expr planned =
      reduce(Reduction::Dot, (*dot)->ranges, (*dot)[0], std::make_shared<ProductPlan>(plan));
  // Both operands are constant, so their packing adds recipes and no nodes.
  Graph graph{.nodes = {{.operation = replace_dot(recipe, planned)}}};
  apply_plans(graph, target);
  return graph.nodes.back().stages().front();
}

}  // namespace oj
