#include "core/interpreter/constants.h"
#include "core/lower/accuracy.h"
#include "core/lower/low_bit_products.h"
#include "core/lower/lowering.h"
#include "core/lower/narrow_operands.h"
#include "core/lower/plan_costs.h"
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
  // Packing costs as much as one row of the product, which a single row cannot repay.
  const auto loads = find_all({product.right}, Op::Load);
  if (product.rows.empty() &&
      !std::ranges::all_of(loads, [](const Expr& load) { return load->source.is_constant(); }))
    return false;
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

Compute with_plan(const Compute& stage, const ProductPlan& plan) {
  const Expr dot = stage.dot().value();
  return replace_dot(
      stage, reduce(Reduction::Dot, dot->ranges, dot[0], std::make_shared<ProductPlan>(plan)));
}

class Planner {
 public:
  Planner(const Target& target, const CodeOptions& options) : target_(target), options_(options) {}

  std::vector<Node> take() { return std::move(nodes_); }

  /// `winograd` has the Winograd plans of a node that is one product.
  void add(Node node, const std::vector<ProductPlan>& winograd) {
    for (Compute& stage : node.stages()) {
      if (const std::optional<Product> product = find_product(stage)) {
        const auto cost = [&](const ProductPlan& plan) { return cost_of(plan, *product, target_); };
        stage = adopt(std::ranges::min(list_plans(*product, node, winograd), {}, cost), stage,
                      *product, node);
      } else if (const std::optional<Expr> dot = stage.dot()) {
        stage = with_plan(stage, unpacked_plan(*dot, target_));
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
    const auto add_narrow = [&](bool in_floats) {
      for (const MicroKernel& kernel : micro_kernels()) {
        if (kernel.group > 1 && is_float(kernel.sum) == in_floats && kernel.rate(target_) > 0 &&
            narrow_.suits(kernel, product)) {
          add_tilings({tiled(product), &kernel, kernel.left, kernel.right, kernel.sum});
        }
      }
    };
    const bool stands_alone = node.as<Compute>() != nullptr;
    if (stands_alone) add_narrow(/*in_floats=*/false);
    if (stands_alone && plans.empty()) plans = list_low_bit_plans(product, target_);
    if (!plans.empty()) return plans;

    ProductPlan plain = unpacked_plan(product.sum, target_);
    if (!can_pack(product, node)) return {plain};
    plain.algorithm = tiled(product);
    plain.right = stores_f16(product) ? DType::F16 : plain.sum;
    add_tilings(plain);
    if (stands_alone && options_.bf16_products) add_narrow(/*in_floats=*/true);
    append(plans, winograd);
    return plans;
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

  /// `stage` with `plan` on its Dot, whose operands are converted for the micro-kernel.
  Compute adopt(const ProductPlan& plan, const Compute& stage, const Product& product,
                const Node& node) {
    if (plan.micro_kernel->group == 1 || plan.algorithm == BlockwiseInteger)
      return with_plan(stage, plan);
    std::vector<Compute> conversions;
    Compute narrowed =
        replace_dot(stage, narrow_.rewrite(*plan.micro_kernel, product, conversions));
    for (Compute& conversion : conversions)
      nodes_.push_back({.operation = std::move(conversion), .origins = node.origins});
    const std::optional<Expr> dot = narrowed.dot();
    if (!dot) return narrowed;
    // Padding the depth to whole groups may have changed its size.
    const std::optional<Product> grouped = find_product(narrowed);
    return with_plan(narrowed,
                     grouped && can_pack(*grouped, node)
                         ? with_tile(plan, plan.tile.vectors, MatrixSizes::of(*grouped), target_)
                         : unpacked_plan(*dot, target_));
  }

  const Target& target_;
  const CodeOptions& options_;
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
      winograd[i] = list_winograd_plans(*product, target);
  });
  Planner planner(target, options);
  for (size_t i = 0; i < winograd.size(); ++i) planner.add(std::move(graph.nodes[i]), winograd[i]);
  graph.nodes = planner.take();
}

}  // namespace oj
