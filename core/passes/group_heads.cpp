#include "core/ir/product.h"
#include "core/passes/passes.h"

namespace oj {
namespace {

/// Where a tensor has its heads, followed by its queries, and how many heads share their keys.
struct Grouping {
  size_t axis;
  int64_t size;

  bool operator==(const Grouping&) const = default;

  /// [..., head, query, ...] becomes [..., group, query * size + member, ...].
  Shape apply(Shape shape) const {
    shape[axis] = floor_div(shape[axis], size);
    shape[axis + 1] *= size;
    return shape;
  }

  Coordinates place_of(Coordinates i) const {
    i[axis + 1] = i[axis + 1] * size + mod(i[axis], size);
    i[axis] = floor_div(i[axis], size);
    return i;
  }
};

/// If `compute` is a product whose right operand is the same for neighbouring values of an axis.
std::optional<Grouping> find_grouping(const Compute& compute) {
  const std::optional<Product> product = find_product(compute);
  const Coordinates& i = compute.stores.front().coordinates;
  if (!product || !product->taps.empty() || i.size() < 3 || product->right.op() != Op::Load ||
      product->right->source.is_constant())
    return std::nullopt;
  const size_t axis = i.size() - 3;
  if (!contains(product->batch, i[axis]) || contains(product->batch, i[axis + 1]))
    return std::nullopt;
  const int64_t heads = i[axis].extent().constant().value_or(0);
  for (int64_t size = heads; size > 1; --size) {
    if (heads % size != 0) continue;
    const Dim member = Dim::variable(size);
    const Dim head = Dim::variable(heads / size) * size + member;
    if (!substitute(product->right, {{i[axis], head}}).depends_on(member))
      return Grouping{axis, size};
  }
  return std::nullopt;
}

class HeadGrouper {
 public:
  std::vector<Node> take() { return std::move(nodes_); }

  void add(Node node) {
    auto* compute = node.as<Compute>();
    if (compute == nullptr || !compute->is_simple()) return nodes_.push_back(std::move(node));
    const std::optional<Grouping> inherited = grouping_of_sources(*compute);
    const std::optional<Grouping> grouping = inherited ? inherited : find_grouping(*compute);
    if (!grouping) return nodes_.push_back(std::move(node));

    const Value original = compute->output();
    const Value grouped(original.dtype(), grouping->apply(original.shape()));
    const Coordinates rows = regroup_loops(*compute, *grouping, grouped.shape());
    // The product with the values ends the chain, and stores its heads as the model has them.
    if (inherited && compute->dot()) return nodes_.push_back(std::move(node));
    compute->stores = {{grouped, rows, compute->body()}};
    grouped_.emplace(original, Grouped{grouped, *grouping});
    const Compute view = Compute::of(
        original, [&](const Coordinates& i) { return load_at(grouped, grouping->place_of(i)); });
    nodes_.push_back(node);
    nodes_.push_back({.operation = view, .origins = node.origins});
  }

 private:
  struct Grouped {
    Value value;
    Grouping grouping;
  };

  /// If `compute` reads grouped tensors, and each at its own head and query.
  std::optional<Grouping> grouping_of_sources(const Compute& compute) const {
    const Store& store = compute.stores.front();
    std::optional<Grouping> found;
    for (const Expr& load : grouped_.empty() ? std::vector<Expr>() : compute.loads()) {
      const auto source = grouped_.find(load->source);
      if (source == grouped_.end()) continue;
      const Grouping& grouping = source->second.grouping;
      const auto is_own = [&](size_t axis) {
        return axis + 1 < store.coordinates.size() &&
               load[axis].index() == store.coordinates[axis] &&
               load->source.shape()[axis] == store.target.shape()[axis];
      };
      if (found.value_or(grouping) != grouping || !is_own(grouping.axis) ||
          !is_own(grouping.axis + 1))
        return std::nullopt;
      found = grouping;
    }
    return found;
  }

  /// Has `compute` loop over `shape`, and read the grouped tensors. Returns its new coordinates.
  Coordinates regroup_loops(Compute& compute, const Grouping& grouping, const Shape& shape) const {
    const auto [axis, size] = grouping;
    const Coordinates old = compute.stores.front().coordinates;
    Coordinates i = old;
    std::ranges::copy(make_coordinates({shape[axis], shape[axis + 1]}), &i[axis]);
    DimMap<Dim> point{{old[axis], i[axis] * size + mod(i[axis + 1], size)}};
    if (old[axis + 1] != 0) point.emplace(old[axis + 1], floor_div(i[axis + 1], size));
    compute = compute.rewritten(Substitution(point));
    compute = compute.rewritten(Replacement(Op::Load, [&, first = axis](const Expr& element) {
      const auto source = grouped_.find(element->source);
      if (source == grouped_.end()) return element;
      std::vector<Expr> place = coordinates_of(element);
      std::copy_n(&i[first], 2, &place[first]);
      return load(source->second.value, place, mask_of(element));
    }));
    compute.axes = variables_in(i);
    return i;
  }

  std::vector<Node> nodes_;
  ValueMap<Grouped> grouped_;
};

}  // namespace

void group_heads(Graph& graph) {
  HeadGrouper grouper;
  for (Node& node : graph.nodes) grouper.add(std::move(node));
  graph.nodes = grouper.take();
}

}  // namespace oj
