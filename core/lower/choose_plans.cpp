#include "core/interpreter/constants.h"
#include "core/lower/accuracy.h"
#include "core/lower/low_bit_products.h"
#include "core/lower/lowering.h"
#include "core/lower/narrow_operands.h"
#include "core/lower/plan_choice.h"
#include "core/lower/winograd.h"
#include "core/runtime/thread_pool.h"

namespace oj {
namespace {

using enum ProductPlan::Algorithm;

/// Whether packing the right operand of a product in `node` is possible and profitable.
bool can_pack(const Product& product, const Node& node) {
  const Dim results = oj::product(
      extents_of(concatenated(concatenated(product.batch, product.rows), {product.column})));
  if (byte_size(product.sum.dtype()) < 4 || results == 0) return false;
  const auto loads = find_all({product.right}, Op::Load);
  if (product.is_thin() && (product.rows.empty() || is_float(product.sum.dtype()))) return false;
  if (node.as<Strip>() == nullptr) return true;
  // What is packed for a strip is packed before it runs.
  const std::vector<Value> available = node.reads();
  const bool is_ready = std::ranges::all_of(
      loads, [&](const Expr& load) { return contains(available, load->source); });
  const auto is_fixed = [](const Dim& variable) { return variable.extent().variables().empty(); };
  return is_ready && product.left_is_in_place() &&
         std::ranges::all_of(concatenated(product.batch, {product.depth, product.column}),
                             is_fixed);
}

/// Whether a product has so few columns that they would leave most of a vector idle, or so few
/// terms that a register tile would spend its time on starting and finishing.
bool is_too_small_for_tiles(const Product& product) {
  constexpr int64_t kManyTokens = 256;
  const auto most = [](const Dim& size) { return size.range().high; };
  const auto [shorter, longer] =
      std::ranges::minmax({product.column.extent(), product.depth.extent()}, {}, most);
  // Attention with tiny heads needs its tiles all the same, since only then is it fused.
  const Dim rows = oj::product(extents_of(product.rows));
  const bool is_attention = shorter != 1 && std::min(most(rows), most(longer)) > kManyTokens &&
                            (rows == longer || !product.batch.empty());
  return product.taps.empty() && is_float(product.sum.dtype()) && product.left_is_in_place() &&
         most(shorter) <= kFewColumns && !is_attention;
}

/// Whether much of a convolution's work is on padding, as with a wide dilation or a tiny image.
bool mostly_pads(const Product& product) {
  constexpr int64_t kWideDilation = 4;
  if (product.taps.empty() || !product.left_is_direct() || !product.left_padding().is(0) ||
      mask_of(product.left_load()).is(1))
    return false;
  // The mask says that each coordinate is less than the image's size.
  for (const Expr& test : find_all({mask_of(product.left_load())}, Op::Less)) {
    const std::optional<int64_t> size = test[1].index().value_or(0).constant();
    for (const Dim& tap : product.taps) {
      const Dim step = coefficient_of(test[0].index().value_or(0), tap).value_or(0);
      const int64_t dilation = std::abs(step.constant().value_or(0));
      const int64_t reach = saturating_mul(dilation, estimate(tap.extent()) - 1);
      if (size ? reach > 0 && reach >= *size / 2 : dilation >= kWideDilation) return true;
    }
  }
  return false;
}

/// The images and sounds among a graph's inputs, and what is made of them without a product. Their
/// neighbouring samples are nearly equal, so a filter magnifies any rounding of them.
ValueSet find_raw_signals(const Graph& graph) {
  constexpr int64_t kMostColours = 4;
  ValueSet signals;
  for (const Value& input : graph.parameters) {
    if (input.rank() < 3) continue;
    // Exporters may leave the number of channels dynamic.
    if (std::min(input.shape()[1].range().low, input.shape().back().range().high) <= kMostColours)
      signals.insert(input);
  }
  const auto is_signal = [&](const Value& value) { return signals.contains(value); };
  for (const Node& node : graph.nodes) {
    if (node.flops != 0 || std::ranges::none_of(node.reads(), is_signal)) continue;
    for (const Value& value : node.writes()) signals.insert(value);
  }
  return signals;
}

/// Whether a product's operands can be rounded to int16. A right operand that is fed is quantised
/// in each run, which a decoder's step must not do to its KV cache.
bool can_scale(const Product& product) {
  const Dim rows = oj::product(extents_of(product.rows));
  return product.sum.dtype() == DType::F32 &&
         oj::product(extents_of(product.taps)).range().low > 0 &&
         (is_constant(product.right) || rows.is_constant() || !stays_large(product, rows));
}

Compute with_plan(const Compute& stage, const ProductPlan& plan) {
  const Expr dot = stage.dot().value();
  return replace_dot(
      stage, reduce(Reduction::Dot, dot->ranges, dot[0], std::make_shared<ProductPlan>(plan)));
}

class Planner {
 public:
  Planner(const Graph& graph, const Target& target, const CodeOptions& options)
      : target_(target), options_(options) {
    if (options.precision == Precision::Int16) signals_ = find_raw_signals(graph);
  }

  std::vector<Node> take() { return std::move(nodes_); }

  /// `winograd` has the Winograd plans of a node that is one product.
  void add(Node node, const std::vector<ProductPlan>& winograd) {
    for (Compute& stage : node.stages()) {
      if (const std::optional<Product> product = find_product(stage)) {
        stage = adopt(list_plans(*product, node, winograd), stage, *product, node);
      } else if (const std::optional<Expr> dot = stage.dot()) {
        std::vector<Compute> conversions;
        if (const auto on_bytes =
                node.as<Compute>() ? narrow_.rewrite_window(*dot, conversions) : std::nullopt)
          stage = replace_dot(stage, *on_bytes);
        add_before(conversions, node);
        if (const std::optional<Expr> sum = stage.dot())
          stage = with_plan(stage, unpacked_plan(*sum, target_));
      } else if (node.as<Compute>() != nullptr) {
        narrow_.notice(stage);
      }
    }
    nodes_.push_back(std::move(node));
  }

 private:
  /// Quantised operands get no f32 plan: their integer sums are exact, and low-bit
  /// weights are there to save memory.
  std::vector<ProductPlan> list_plans(const Product& product, const Node& node,
                                      const std::vector<ProductPlan>& winograd) const {
    std::vector<ProductPlan> plans;
    const auto add_tilings = [&](const ProductPlan& plan) {
      append(plans, list_tilings(plan, MatrixSizes::of(product), target_));
    };
    const auto add_narrow = [&](bool of_floats) {
      for (const MicroKernel& kernel : micro_kernels()) {
        if (kernel.group > 1 && is_float(kernel.sum) == of_floats && kernel.rate(target_) > 0 &&
            narrow_.suits(kernel, product)) {
          add_tilings({tiled(product), &kernel, kernel.left, kernel.right, kernel.sum});
        }
      }
    };
    const bool stands_alone = node.as<Compute>() != nullptr;
    if (stands_alone) add_narrow(/*of_floats=*/false);
    if (stands_alone && plans.empty()) plans = list_low_bit_plans(product, target_);
    if (!plans.empty()) return plans;

    ProductPlan plain = unpacked_plan(product.sum, target_);
    if (!can_pack(product, node) || (stands_alone && is_too_small_for_tiles(product)))
      return {plain};
    plain.algorithm = tiled(product);
    plain.right = stores_f16(product) ? DType::F16 : plain.sum;
    plain.skips_padding = stands_alone && mostly_pads(product) && has_finite_weights(product);
    add_tilings(plain);
    if (stands_alone && options_.precision == Precision::BF16) add_narrow(/*of_floats=*/true);
    if (stands_alone && options_.precision == Precision::Int16 && can_scale(product) &&
        !filters_signal(product)) {
      for (const ProductPlan& plan : list_int16_plans(plain, target_)) add_tilings(plan);
    }
    append(plans, winograd);
    return plans;
  }

  bool filters_signal(const Product& product) const {
    const auto is_signal = [&](const Expr& load) { return signals_.contains(load->source); };
    return !product.taps.empty() &&
           std::ranges::any_of(find_all({product.left}, Op::Load), is_signal);
  }

  static ProductPlan::Algorithm tiled(const Product& product) {
    return product.taps.empty() ? Gemm : Direct;
  }

  /// Weights that the model holds in 16 bits lose nothing by staying so.
  bool stores_f16(const Product& product) const {
    if (product.sum.dtype() != DType::F32 || !is_constant(product.right) || !target_.converts_f16())
      return false;
    return (product.right.op() == Op::Load && product.right->source.dtype() == DType::F16) ||
           (options_.f16_weights && fits_f16(product));
  }

  void add_before(const std::vector<Compute>& computes, const Node& node) {
    for (const Compute& compute : computes)
      nodes_.push_back({.operation = compute, .origins = node.origins});
  }

  /// `stage` with the best of `plans` on its Dot, whose operands are converted for the
  /// micro-kernel.
  Compute adopt(const std::vector<ProductPlan>& plans, const Compute& stage, const Product& product,
                const Node& node) {
    const PlanChoice choice(product, node, target_, options_.tuning);
    const ProductPlan plan = choice.among(plans);
    if (plan.micro_kernel->group == 1 || plan.algorithm == BlockwiseInteger ||
        plan.scaled_depth > 0)
      return with_plan(stage, choice.blocked(plan, MatrixSizes::of(product)));
    std::vector<Compute> conversions;
    Compute narrowed =
        replace_dot(stage, narrow_.rewrite(*plan.micro_kernel, product, conversions));
    add_before(conversions, node);
    const std::optional<Expr> dot = narrowed.dot();
    if (!dot) return narrowed;
    // Padding the depth to whole groups may have changed its size.
    const std::optional<Product> grouped = find_product(narrowed);
    if (!grouped || !can_pack(*grouped, node))
      return with_plan(narrowed, unpacked_plan(*dot, target_));
    const MatrixSizes sizes = MatrixSizes::of(*grouped);
    return with_plan(narrowed,
                     choice.blocked(with_tile(plan, plan.tile.vectors, sizes, target_), sizes));
  }

  const Target& target_;
  const CodeOptions& options_;
  ValueSet signals_;
  NarrowOperands narrow_;
  std::vector<Node> nodes_;
};

}  // namespace

void choose_plans(Graph& graph, const Target& target, const CodeOptions& options) {
  // Whether Winograd applies depends on the weights, so all cores read them.
  std::vector<std::vector<ProductPlan>> winograd(graph.nodes.size());
  const ValueSet compared = options.winograd ? find_compared(graph) : ValueSet();
  parallel_jobs(options.winograd ? winograd.size() : 0, [&](size_t i) {
    const auto* compute = graph.nodes[i].as<Compute>();
    if (compute == nullptr || compared.contains(compute->output())) return;
    if (const auto product = find_product(*compute))
      winograd[i] = list_winograd_plans(*product, target, options.precision);
  });
  Planner planner(graph, target, options);
  for (size_t i = 0; i < winograd.size(); ++i) planner.add(std::move(graph.nodes[i]), winograd[i]);
  graph.nodes = planner.take();
}

}  // namespace oj
