#include <numeric>

#include "core/interpreter/constants.h"
#include "core/lower/lowering.h"
#include "core/lower/plan_choice.h"
#include "core/lower/quantized_operand.h"

namespace oj {
namespace {

// Queries, keys and values. Every further product adds its epilogue to the kernel.
constexpr size_t kMerged = 3;

// The products are cut into parts of one width, each of which takes a store in the packer.
constexpr int64_t kMostParts = 16;

struct Member {
  size_t index;
  Compute stage;
  Product product;

  /// The weights in the type that they are stored in.
  Expr weight() const { return product.right_load(); }
  DType storage() const {
    return weight().op() == Op::Load ? weight()->source.dtype() : weight().dtype();
  }

  /// Maps its rows and depth to those of `other`.
  DimMap<Dim> loops_as(const Member& other) const {
    DimMap<Dim> loops{{product.depth, other.product.depth}};
    for (size_t i = 0; i < product.rows.size(); ++i)
      loops.emplace(product.rows[i], other.product.rows[i]);
    return loops;
  }

  /// On a device, products get their plans after they are merged.
  bool has_arithmetic_of(const Member& other) const {
    const PlanRef& own = product.sum->plan;
    const PlanRef& theirs = other.product.sum->plan;
    return !own || (own->right == theirs->right && own->micro_kernel == theirs->micro_kernel);
  }

  bool shares_left_with(const Member& other) const {
    return extents_of(product.rows) == extents_of(other.product.rows) &&
           product.depth.extent() == other.product.depth.extent() && storage() == other.storage() &&
           has_arithmetic_of(other) &&
           substitute(product.left, loops_as(other)).same_as(other.product.left);
  }
};

std::optional<Member> as_member(const Node& node, size_t index) {
  const auto* compute = node.as<Compute>();
  const std::optional<Product> product = compute == nullptr ? std::nullopt : find_product(*compute);
  if (!product || !product->taps.empty() || !product->batch.empty() || !product->left_is_direct() ||
      !is_constant(product->right) || !find_all({product->right}, Op::Require).empty() ||
      byte_size(product->sum.dtype()) != 4) {
    return std::nullopt;
  }
  const PlanRef& plan = product->sum->plan;
  if (plan ? plan->algorithm != ProductPlan::Algorithm::Gemm
           : match_quantized(product->right).has_value())
    return std::nullopt;
  return Member{index, *compute, *product};
}

/// The plan for a merged product, whose batch is its parts.
using Replanner = FunctionRef<PlanRef(const Product& whole, const Node& node)>;

/// One product over an axis of parts, whose stores each cover the parts of one member.
std::optional<Compute> merge(const std::vector<Member>& members, const Node& node,
                             int64_t least_width, Replanner replan) {
  const Member& first = members.front();
  int64_t width = 0;
  int64_t total = 0;
  for (const Member& member : members) {
    width = std::gcd(width, member.product.column.extent().value());
    total += member.product.column.extent().value();
  }
  const DType dtype = first.product.sum.dtype();
  if (width < least_width || total > kMostParts * width) return std::nullopt;

  const Dim part = Dim::variable(total / width);
  const Dim column = Dim::variable(width);
  const Dim& depth = first.product.depth;
  const Value stacked(first.storage(), {part.extent(), depth.extent(), width});
  Compute stacking{{depth, column}};
  Compute merged{concatenated(concatenated({part}, first.product.rows), {column})};
  for (const Member& member : members) {
    DimMap<Dim> point = member.loops_as(first);
    const int64_t begin = std::ssize(stacking.stores);
    for (int64_t start = 0; start < member.product.column.extent().value(); start += width) {
      point[member.product.column] = start + column;
      stacking.stores.push_back(
          {stacked, {stacking.stores.size(), depth, column}, substitute(member.weight(), point)});
    }
    const Expr is_own = (Expr(part) >= begin) & (Expr(part) < stacking.stores.size());
    point[member.product.column] = (part - begin) * width + column;
    for (Store store : member.stage.stores) {
      for (Dim& coordinate : store.coordinates) coordinate = substitute(coordinate, point);
      store.value = substitute_where(store.value, point, is_own);
      store.mask = substitute_where(store.mask, point, is_own) & is_own;
      merged.stores.push_back(std::move(store));
    }
  }
  const Expr right = load_at(Value::deferred(inline_recipes(stacking)), {part, depth, column});
  Product whole = first.product;
  whole.batch = {part};
  whole.column = column;
  return replace_dot(merged, reduce(Reduction::Dot, first.product.sum->ranges,
                                    first.product.left * cast(right, dtype), replan(whole, node)));
}

void merge_all(Graph& graph, int64_t least_width, Replanner replan) {
  ValueMap<std::vector<Member>> waiting;  // By the source of the left operand.
  ValueMap<size_t> writers;
  std::vector<bool> is_merged(graph.nodes.size());
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (node.is_barrier()) waiting.clear();
    for (const Value& value : node.writes()) writers.emplace(value, index);
    std::optional<Member> member = as_member(node, index);
    if (!member) continue;
    // The merged product runs where the first of them did.
    std::vector<Member>& group = waiting[member->product.left_load()->source];
    const auto comes_later = [&](const Value& value) {
      return writers.contains(value) && writers.at(value) >= group.front().index;
    };
    if (!group.empty() && (!member->shares_left_with(group.front()) ||
                           std::ranges::any_of(node.reads(), comes_later))) {
      group.clear();
    }
    group.push_back(std::move(*member));
    if (group.size() < kMerged) continue;
    if (std::optional<Compute> merged = merge(group, node, least_width, replan)) {
      Node& head = graph.nodes[group.front().index];
      head.operation = std::move(*merged);
      for (const Member& other : subrange(group, 1)) {
        head.absorb(graph.nodes[other.index]);
        is_merged[other.index] = true;
      }
    }
    group.clear();
  }
  std::vector<Node> kept;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    if (!is_merged[index]) kept.push_back(std::move(graph.nodes[index]));
  }
  graph.nodes = std::move(kept);
}

}  // namespace

void merge_products(Graph& graph, const Target& target, const Tuning& tuning) {
  const auto replan = [&](const Product& whole, const Node& node) -> PlanRef {
    const MatrixSizes sizes{.depth = whole.depth.extent(),
                            .columns = whole.column.extent(),
                            .matrices = whole.batch.front().extent()};
    const PlanChoice choice(whole, node, target, tuning);
    return std::make_shared<ProductPlan>(
        choice.blocked(choice.among(list_tilings(*whole.sum->plan, sizes, target)), sizes));
  };
  merge_all(graph, int64_t{widest_tile(target)} * target.lanes(DType::F32), replan);
}

void merge_unplanned_products(Graph& graph) {
  constexpr int64_t kWarpColumns = 32;
  merge_all(graph, kWarpColumns, [](const Product&, const Node&) { return PlanRef(); });
}

}  // namespace oj
