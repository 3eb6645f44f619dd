#include "core/lower/lowering.h"
#include "core/lower/plan_costs.h"

namespace oj {
namespace {

// A matrix with fewer elements is packed in no time.
constexpr int64_t kLeastMatrix = 1024;

/// How many rows the first of a strip's tasks has, which is as many as any.
Dim most_rows(const Product& product, const Strip& strip) {
  DimMap<Dim> first;
  for (const Dim& task : strip.tasks) first.emplace(task, 0);
  return substitute(oj::product(extents_of(product.rows)), first);
}

/// Whether the right operand is large even when there are few rows. In self-attention without a KV
/// cache it is not, since few queries mean few keys.
bool stays_large(const Product& product, const Dim& rows) {
  DimMap<Dim> smallest;
  any_leaf(rows, [&](const Atom& leaf) {
    smallest.emplace(Dim(std::make_shared<const Atom>(leaf)), 1);
    return false;
  });
  const Dim matrix = product.depth.extent() * product.column.extent();
  return estimate(substitute(matrix, smallest)) >= kLeastMatrix;
}

}  // namespace

void add_gemv_plans(Graph& graph, const Target& target) {
  const ValueMap<int> readers = graph.count_readers();
  ValueMap<Compute*> writers;
  for (Node& node : graph.nodes) {
    if (auto* compute = node.as<Compute>(); compute != nullptr && compute->is_simple())
      writers.emplace(compute->output(), compute);
    auto* strip = node.as<Strip>();
    if (strip == nullptr || strip->step) continue;
    for (size_t i = 0; i < strip->stages.size(); ++i) {
      const Compute stage = strip->stages[i];
      const std::optional<Product> product = find_product(stage);
      if (!product || !product->taps.empty() || !contains(product->rows, stage.axes.front()))
        continue;
      const Expr panel = product->right_load();
      const auto packing = writers.find(panel->source);
      const Dim rows = most_rows(*product, *strip);
      if (packing == writers.end() || readers.at(panel->source) != 1 || rows.is_constant() ||
          !stays_large(*product, rows)) {
        continue;
      }
      const std::optional<Expr> right = inline_load(*packing->second, panel);
      if (!right) continue;
      const Expr term = product->left * cast(*right, product->left.dtype());
      const auto plan = std::make_shared<ProductPlan>(unpacked_plan(product->sum, target));
      Compute gemv =
          replace_dot(stage, reduce(Reduction::FusedSum, product->sum->ranges, term, plan));
      gemv.condition = suits_gemv(rows);
      packing->second->condition = strip->stages[i].condition = suits_gemm(rows);
      strip->stages.insert(strip->stages.begin() + static_cast<ptrdiff_t>(++i), gemv);
    }
  }
}

}  // namespace oj
