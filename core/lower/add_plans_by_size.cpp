#include "core/lower/lowering.h"
#include "core/lower/panels.h"
#include "core/lower/plan_costs.h"
#include "core/lower/vectorization.h"

namespace oj {
namespace {

// With more terms than this, one panel is too large to stay in the cache.
constexpr int64_t kDeepestLocalPanel = 2048;

/// How many rows the first run of a strip's tasks has. If that is not all, it is more than a GEMV
/// takes.
Dim first_rows(const Product& product, const Strip& strip) {
  DimMap<Dim> first;
  if (strip.further) first.emplace(*strip.further, strip.further->extent() - 1);
  for (const Dim& loop : strip.loops()) first.emplace(loop, 0);
  return substitute(oj::product(extents_of(product.rows)), first);
}

/// A product whose right operand is packed in each run.
struct PackedProduct {
  Product product;
  Compute* packing;
  Expr right;  ///< As it is before that.
};

/// Plans for some of a product's sizes.
struct Cases {
  std::vector<Operation> operations;
  Dim rest = 1;  ///< The condition for the sizes that none of them takes.

  /// The condition of a further plan, for those of the rest that it `suits`.
  Dim take(const Dim& suits) { return min(std::exchange(rest, min(rest, 1 - suits)), suits); }
};

class SizePlanner {
 public:
  SizePlanner(const Graph& graph, const Target& target)
      : target_(target), readers_(graph.count_readers()) {}

  /// Returns the operations that go before `node`, for sizes that it no longer takes itself.
  std::vector<Operation> add(Node& node) {
    if (auto* strip = node.as<Strip>(); strip != nullptr && !strip->step) add_to_strip(*strip);
    auto* compute = node.as<Compute>();
    if (compute == nullptr) return {};
    if (compute->is_simple()) writers_.emplace(compute->output(), compute);
    const std::optional<PackedProduct> packed = find_packed(*compute);
    if (!packed) return {};
    Cases cases;
    add_one_column(cases, *compute, *packed);
    add_thin(cases, *compute, *packed);
    add_panel_by_panel(cases, *compute, *packed);
    packed->packing->condition = compute->condition = cases.rest;
    if (cases.rest == 0) {
      node.operation = cases.operations.back();
      cases.operations.pop_back();
    }
    if (cases.rest != 1) writers_.erase(node.writes().front());
    return cases.operations;
  }

 private:
  std::optional<PackedProduct> find_packed(const Compute& stage) const {
    const std::optional<Product> product = find_product(stage);
    if (!product || !product->taps.empty() || product->sum->plan->micro_kernel->group > 1)
      return std::nullopt;
    const Expr panel = product->right_load();
    const auto packing = writers_.find(panel->source);
    if (packing == writers_.end() || readers_.at(panel->source) != 1) return std::nullopt;
    const std::optional<Expr> right = inline_load(*packing->second, panel);
    if (!right) return std::nullopt;
    return PackedProduct{*product, packing->second, cast(*right, product->left.dtype())};
  }

  Compute as_gemv(const Compute& stage, const Product& product, const Expr& right) const {
    const auto plan = std::make_shared<ProductPlan>(unpacked_plan(product.sum, target_));
    return replace_dot(
        stage, reduce(Reduction::FusedSum, product.sum->ranges, product.left * right, plan));
  }

  /// The GEMV for runs with few `rows`. Its one row axis says how few, for the sake of its tile.
  Compute with_few_rows(const Compute& stage, const PackedProduct& packed, const Dim& rows) const {
    const Product& product = packed.product;
    const Dim row = Dim::variable(rows);
    Compute gemv = as_gemv(stage, product, packed.right)
                       .rewritten(Substitution(split_position(row, product.rows)));
    gemv.axes = concatenated(product.batch, {row, product.column});
    return gemv;
  }

  void add_to_strip(Strip& strip) const {
    for (size_t i = 0; i < strip.stages.size(); ++i) {
      const std::optional<PackedProduct> packed = find_packed(strip.stages[i]);
      if (!packed || !contains(packed->product.rows, strip.stages[i].axes.front())) continue;
      const Dim rows = first_rows(packed->product, strip);
      if (!stays_large(packed->product, rows)) continue;
      // With grouped heads, one query has a row for each head of its group.
      const int64_t group = substitute(rows, one_query(rows)).constant().value_or(1);
      const bool is_grouped = group > 1 && group <= kThinRows;
      const Dim suits = is_grouped ? is_equal(rows, group) : suits_gemv(rows);
      if (suits.is_constant()) continue;
      const Dim own = oj::product(extents_of(packed->product.rows));
      const Dim few = !is_grouped          ? min(own, kGemvRows)
                      : group <= kTaskRows ? group
                                           : min(own, group);
      Compute gemv = with_few_rows(strip.stages[i], *packed, few);
      gemv.condition = suits;
      packed->packing->condition = strip.stages[i].condition = 1 - suits;
      strip.stages.insert(strip.stages.begin() + static_cast<ptrdiff_t>(++i), gemv);
    }
  }

  /// The one column is copied, since only that shows that it is contiguous.
  void add_one_column(Cases& cases, const Compute& stage, const PackedProduct& packed) const {
    const Product& product = packed.product;
    const Dim suits = is_equal(product.column.extent(), 1);
    if (suits.is_constant() || !product.batch.empty()) return;
    Substitution first_column(DimMap<Dim>{{product.column, 0}});
    Compute copy = tabulate(first_column(packed.right), {product.depth});
    Compute gemv =
        as_gemv(stage, product, load_at(copy.output(), {product.depth})).rewritten(first_column);
    gemv.axes.pop_back();
    copy.condition = gemv.condition = cases.take(suits);
    append(cases.operations, std::array{copy, gemv});
  }

  /// Reads the right operand where it lies: for a few rows, or if its own rows are one vector each.
  void add_thin(Cases& cases, const Compute& stage, const PackedProduct& packed) const {
    const Product& product = packed.product;
    const Dim rows = oj::product(extents_of(product.rows));
    const bool takes_any_rows = product.batch.empty() && !product.column.extent().is_constant() &&
                                is_contiguous({packed.right}, product.column);
    const Dim is_narrow =
        is_less_equal(product.column.extent(), target_.lanes(product.sum.dtype()));
    const auto add = [&](const Dim& suits, int64_t most_rows) {
      if (suits.is_constant()) return;
      Compute gemv = with_few_rows(stage, packed, min(rows, most_rows));
      gemv.condition = cases.take(suits);
      cases.operations.emplace_back(std::move(gemv));
    };
    if (takes_any_rows) add(is_narrow, kMaxExtent);
    if (takes_any_rows) add(is_equal(rows, 1), 1);
    if (product.batch.empty() || stays_large(product, rows))
      add(is_less_equal(rows, kThinRows), kThinRows);
  }

  /// If the left operand fits in the cache and the right does not, each panel is packed just before
  /// it is used, and never goes through memory.
  void add_panel_by_panel(Cases& cases, const Compute& stage, const PackedProduct& packed) const {
    const Product& product = packed.product;
    const Dim& depth = product.depth.extent();
    const Dim& columns = product.column.extent();
    const Dim rows = oj::product(extents_of(product.rows));
    if (!product.batch.empty() || depth.range().high > kDeepestLocalPanel) return;
    const int64_t cached = target_.l2_bytes / byte_size(product.sum.dtype());
    const Dim suits =
        min(is_less_equal(rows * depth, cached / 2), is_less(cached, depth * columns));
    if (min(cases.rest, suits) == 0) return;

    const int64_t width = product.sum->plan->panel_width;
    const Dim panel = Dim::variable(ceil_div(columns, width));
    // The last panel moves back to fit. A matrix this large is wider than one.
    const Dim start = min(panel * width, columns - width);
    const Dim column = Dim::variable(width);
    Substitution in_panel(DimMap<Dim>{{product.column, max(start, 0) + column}});
    const Value local(product.sum->plan->right, {depth, width});
    const Compute pack{{product.depth, column},
                       {{local, {product.depth, column}, in_panel(packed.right)}}};
    const Expr term = in_panel(product.left) * load_at(local, {product.depth, column});
    Compute multiply =
        replace_dot(stage.rewritten(in_panel),
                    reduce(Reduction::Dot, product.sum->ranges, term, product.sum->plan));
    multiply.axes.back() = column;
    Strip strip{.tasks = {panel}, .stages = {pack, multiply}, .locals = {local}};
    strip.stages[0].condition = strip.stages[1].condition = cases.take(suits);
    cases.operations.emplace_back(std::move(strip));
  }

  const Target& target_;
  ValueMap<int> readers_;
  ValueMap<Compute*> writers_;
};

}  // namespace

void add_plans_by_size(Graph& graph, const Target& target) {
  SizePlanner planner(graph, target);
  std::vector<std::vector<Operation>> added;
  added.reserve(graph.nodes.size());
  for (Node& node : graph.nodes) added.push_back(planner.add(node));
  std::vector<Node> nodes;
  for (size_t i = 0; i < added.size(); ++i) {
    Node& node = graph.nodes[i];
    const Dim flops = node.flops;
    // Only a step's own FLOPs tell how many threads it repays.
    const auto share_of_flops = [&](const Node& part) {
      const bool multiplies = part.stages().back().body()->has_reduction;
      return multiplies ? flops * part.stages().back().condition : 0;
    };
    for (Operation& operation : added[i]) {
      Node& part =
          nodes.emplace_back(Node{.operation = std::move(operation), .origins = node.origins});
      part.flops = share_of_flops(part);
    }
    if (!added[i].empty()) node.flops = share_of_flops(node);
    nodes.push_back(std::move(node));
  }
  graph.nodes = std::move(nodes);
}

}  // namespace oj
