#include "core/interpreter/constants.h"
#include "core/lower/accuracy.h"
#include "core/lower/device/device_passes.h"
#include "core/lower/device/warp_weights.h"
#include "core/lower/plan_choice.h"

namespace oj {
namespace {

// With up to this many rows, a register tile would be nearly all padding.
constexpr int64_t kMostGemvRows = 4;

// A shorter sum is left to one work item.
constexpr int64_t kLeastTerms = 8;

bool is_worth_a_plan(const Compute& compute, const Product& product) {
  const Dim terms = oj::product(extents_of(concatenated(product.taps, {product.depth})));
  return std::ranges::includes(identities_of(compute.axes), product.sum->variables) &&
         byte_size(product.sum.dtype()) >= 4 && terms.range().high >= kLeastTerms &&
         oj::product(extents_of(compute.axes)) != 0;
}

ProductPlan choose_arithmetic(const Product& product, const DeviceTraits& device,
                              const CodeOptions& options) {
  const DType dtype = product.sum.dtype();
  const bool has_weights = dtype == DType::F32 && is_constant(product.right);
  const bool wants_f16 = options.precision == Precision::F16 || options.f16_weights;
  const bool stores_f16 =
      has_weights &&
      ((product.right.op() == Op::Load && product.right->source.dtype() == DType::F16) ||
       (wants_f16 && fits_f16(product)));
  const bool overflows_f16 = options.precision == Precision::F16 && has_weights && !stores_f16;
  ProductPlan plan =
      arithmetic_for(dtype, overflows_f16 ? Precision::TF32 : options.precision, device);
  if (stores_f16) plan.right = DType::F16;
  if (!product.taps.empty()) plan.algorithm = ProductPlan::Algorithm::Direct;
  return plan;
}

/// The tuner may put one tiling in place of those that depend on the sizes.
std::vector<PlanForSizes> choose_tilings(const ProductPlan& plan, const Product& product,
                                         const Node& node, const DeviceTraits& device,
                                         const Tuning& tuning) {
  if (tuning.is_active()) {
    const std::vector<ProductPlan> fixed = list_group_tilings(plan, product, device);
    Decision decision = decision_about(
        node, "work groups of a product",
        extents_of(concatenated(concatenated(product.batch, product.rows),
                                concatenated(product.taps, {product.depth, product.column}))));
    decision.alternatives = {"by size"};
    for (const ProductPlan& each : fixed) decision.alternatives.push_back(to_string(each));
    if (const size_t chosen = tuning.choose(std::move(decision))) return {{fixed[chosen - 1], 1}};
  }
  return tilings_by_size(plan, product, device);
}

}  // namespace

void choose_group_plans(Graph& graph, const DeviceTraits& device, const CodeOptions& options) {
  for (Node& node : graph.nodes) {
    const auto* compute = node.as<Compute>();
    const std::optional<Product> product =
        compute == nullptr ? std::nullopt : find_product(*compute);
    if (!product || !is_worth_a_plan(*compute, *product)) continue;
    ProductPlan plan = choose_arithmetic(*product, device, options);
    const Expr term = product->left * pack_for_warps(*product, plan);

    Strip cases;
    const auto add_case = [&](const ProductPlan& tiled, const Dim& condition) {
      if (condition == 0) return;
      const Expr sum =
          reduce(Reduction::Dot, product->sum->ranges, term, std::make_shared<ProductPlan>(tiled));
      cases.stages.emplace_back(replace_dot(*compute, sum)).condition = condition;
    };
    const Dim is_thin = is_less_equal(oj::product(extents_of(product->rows)), kMostGemvRows);
    add_case(gemv_tiling(plan, *product, device), is_thin);
    if (is_thin != 1) {
      for (const auto& [tiled, condition] :
           choose_tilings(plan, *product, node, device, options.tuning))
        add_case(tiled, min(condition, 1 - is_thin));
    }
    node.operation = cases.stages.size() == 1 ? Operation(cases.stages.front()) : Operation(cases);
  }
}

}  // namespace oj
