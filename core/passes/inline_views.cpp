#include <numeric>

#include "core/ir/product.h"
#include "core/passes/passes.h"

namespace oj {
namespace {

using Permutation = std::vector<size_t>;

// A formula of indices alone that is this cheap is better computed than loaded.
constexpr int64_t kLargestFreeFormula = 8;

// Stands for the stride of an axis that an input does not move along.
constexpr int64_t kNoStride = 0;

template <class T>
std::vector<T> permuted(const std::vector<T>& items, const Permutation& order) {
  return map_to_vector(order, [&](size_t axis) { return items[axis]; });
}

bool is_view(const Compute& compute) {
  const std::vector<Expr> loads = compute.loads();
  if (loads.empty()) return !compute.body()->has_reduction && compute.cost() <= kLargestFreeFormula;
  if (loads.size() > 1 || compute.body().op() != Op::Load ||
      compute.cost() > 4 * kLargestFreeFormula)
    return false;
  const Offset offset = offset_of(compute.body());
  return !offset.dynamic && (compute.axes.empty() || offset.stride(compute.axes.back()));
}

/// About how far apart in memory the elements that `load` reads are along `axis`.
int64_t distance_along(const Expr& load, const Dim& axis) {
  if (const std::optional<Dim> stride = offset_of(load).stride(axis))
    return std::abs(estimate(*stride));
  for (size_t position = load->source.rank(); position-- > 0;) {
    if (load[position].depends_on(axis))
      return estimate(product(subrange(load->source.shape(), position + 1)));
  }
  return kNoStride;
}

/// The order of the output's axes in which the largest input is read most nearly in order.
Permutation preferred_order(const Compute& compute) {
  const Coordinates& coordinates = compute.stores.front().coordinates;
  Permutation order(coordinates.size());
  std::iota(order.begin(), order.end(), 0);
  std::optional<Expr> largest;
  // An input that is read in an irregular order has no layout for the output to adopt.
  const auto size_of = [&](const Expr& load) {
    const Offset offset = offset_of(load);
    const auto has_stride = [&](const Dim& axis) { return offset.stride(axis).has_value(); };
    return std::tuple(load->variables.size(), std::ranges::all_of(compute.axes, has_stride),
                      estimate(product(load->source.shape())));
  };
  for (const Expr& load : compute.loads()) {
    if (!load->source.is_constant() && (!largest || size_of(load) > size_of(*largest)))
      largest = load;
  }
  if (!largest) return order;

  // Axes that the input does not move along stay where they are.
  const auto distances =
      map_to_vector(coordinates, [&](const Dim& axis) { return distance_along(*largest, axis); });
  Permutation moving = order;
  std::erase_if(moving, [&](size_t axis) { return distances[axis] == kNoStride; });
  Permutation sorted = moving;
  std::ranges::sort(sorted, {}, [&](size_t axis) { return std::pair(-distances[axis], axis); });
  for (size_t i = 0; i < moving.size(); ++i) order[moving[i]] = sorted[i];
  return order;
}

/// A reduction over whole axes of one tensor, with its loops in the order of that tensor's memory.
Expr in_memory_order(const Expr& reduction) {
  std::vector<Range> ranges = reduction->ranges;
  const Expr& element = reduction[0];
  const auto is_free = [&](const Range& range) {
    return range.is_whole() && range.end.variables().empty() &&
           offset_of(element).stride(range.variable);
  };
  if (element.op() != Op::Load || !std::ranges::all_of(ranges, is_free)) return reduction;
  std::ranges::sort(ranges, std::greater(),
                    [&](const Range& range) { return distance_along(element, range.variable); });
  return reduce(reduction->reduction, std::move(ranges), element);
}

class ViewInliner {
 public:
  std::vector<Node> take() { return std::move(nodes_); }

  void add(Node node) {
    for (Compute& stage : node.stages()) {
      stage = without_views(stage);
      if (stage.body()->has_reduction)
        stage = stage.rewritten(Replacement(Op::Reduce, in_memory_order));
    }
    if (node.as<Concat>() != nullptr) return add_concat(std::move(node));
    const auto* compute = node.as<Compute>();
    if (compute == nullptr || !compute->is_simple() || compute->dot()) return push(std::move(node));
    if (is_view(*compute)) {
      views_.emplace(compute->output(), *compute);
      return push(std::move(node));
    }
    const Permutation order = preferred_order(*compute);
    if (std::ranges::is_sorted(order)) return push(std::move(node));
    const Value original = compute->output();
    const Value stored(original.dtype(), permuted(original.shape(), order));
    const Coordinates coordinates = permuted(compute->stores.front().coordinates, order);
    node.operation = Compute{variables_in(coordinates), {{stored, coordinates, compute->body()}}};
    push(node);
    restore(original, stored, order, node);
  }

 private:
  void push(Node node) { nodes_.push_back(std::move(node)); }

  /// Defines `original` as a view of `stored`, which has its axes in `order`.
  void restore(const Value& original, const Value& stored, const Permutation& order,
               const Node& origin) {
    const Compute view = Compute::of(
        original, [&](const Coordinates& i) { return load_at(stored, permuted(i, order)); });
    views_.emplace(original, view);
    push({.operation = view, .origins = origin.origins});
  }

  /// Concatenates in the layout of the largest part.
  void add_concat(Node node) {
    const auto size_of = [](const Value& part) {
      return part.is_constant() ? 0 : estimate(product(part.shape()));
    };
    const auto view = views_.find(std::ranges::max(node.inputs, {}, size_of));
    const Permutation order = view == views_.end() ? Permutation() : preferred_order(view->second);
    if (std::ranges::is_sorted(order)) return push(std::move(node));

    for (Value& part : node.inputs) {
      const Compute turned = without_views(Compute::of(
          Value(part.dtype(), permuted(part.shape(), order)), [&](const Coordinates& i) {
            Coordinates source(i.size());
            for (size_t axis = 0; axis < i.size(); ++axis) source[order[axis]] = i[axis];
            return load_at(part, source);
          }));
      const std::optional<Value> source = reshape_source(turned);
      part = source && source->shape() == turned.output().shape() ? *source : turned.output();
      push({.operation = turned, .origins = node.origins});
    }
    const Value original = node.outputs.front();
    node.outputs = {Value(original.dtype(), permuted(original.shape(), order))};
    size_t& axis = node.as<Concat>()->axis;
    axis = static_cast<size_t>(std::ranges::find(order, axis) - order.begin());
    push(node);
    restore(original, node.outputs.front(), order, node);
  }

  Compute without_views(const Compute& compute) const {
    const std::optional<Expr> dot = compute.dot();
    const std::optional<Product> product = find_product(compute);
    std::vector<Dim> inner = subrange(compute.axes, std::max<size_t>(compute.axes.size(), 1) - 1);
    for (const Expr& reduction : find_all(compute.expressions(), Op::Reduce))
      inner.push_back(reduction->ranges.back().variable);

    // A right operand can have any form if it is packed. That of a thin window is read where it
    // lies.
    const bool slides = product && !product->taps.empty() && product->is_thin();
    const auto reads_all_of = [&](const Value& source) {
      return compute.work() * std::ssize(compute.loads()) >=
             2 * estimate(oj::product(source.shape()));
    };
    // Inner loops must keep constant strides. What a product or a resampling reads again and again
    // must stay contiguous.
    const auto stays_fast = [&](const Expr& before, const Expr& after) {
      if (product && before.depends_on(product->column) && before.depends_on(product->depth))
        return !slides || (after.op() == Op::Load && mask_of(after).is(1) &&
                           offset_of(after).stride(product->column) ==
                               offset_of(before).stride(product->column));
      if (after.op() != Op::Load) return !product;
      if (product && (mask_of(after).depends_on(product->depth) ||
                      after->source.dtype() != before->source.dtype()))
        return false;
      return std::ranges::all_of(inner, [&](const Dim& variable) {
        const std::optional<Dim> old_stride = offset_of(before).stride(variable);
        const std::optional<Dim> new_stride = offset_of(after).stride(variable);
        if (dot && !old_stride)
          return distance_along(after, variable) <= distance_along(before, variable);
        const bool is_reread = dot || (offset_of(before).dynamic && reads_all_of(before->source));
        return !old_stride || (new_stride && (!is_reread || *old_stride != 1 || *new_stride == 1));
      });
    };
    return compute.rewritten(Replacement(Op::Load, [&](const Expr& load) {
      const auto view = views_.find(load->source);
      const std::optional<Expr> inlined =
          view == views_.end() ? std::nullopt : inline_load(view->second, load);
      return inlined && stays_fast(load, *inlined) ? *inlined : load;
    }));
  }

  std::vector<Node> nodes_;
  ValueMap<Compute> views_;
};

}  // namespace

void inline_views(Graph& graph) {
  ViewInliner inliner;
  for (Node& node : graph.nodes) inliner.add(std::move(node));
  graph.nodes = inliner.take();
}

}  // namespace oj
