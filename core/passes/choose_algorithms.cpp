#include "core/interpreter/constants.h"
#include "core/passes/accuracy.h"
#include "core/passes/coded_products.h"
#include "core/passes/panels.h"
#include "core/passes/pass_list.h"
#include "core/passes/winograd.h"

namespace oj {
namespace {

/// Those of `variables` that `expr` depends on.
std::vector<Dim> used_by(const Expr& expr, std::vector<Dim> variables) {
  std::erase_if(variables, [&](const Dim& variable) { return !expr.depends_on(variable); });
  return variables;
}

/// The Dot as a plain sum. Constants that it reads across the last axis, such as the weights of a
/// depthwise convolution, are turned so that it reads along them. Those that are the same for every
/// result, such as the weights of a single filter, are turned to lie along the sum.
Compute as_plain_sum(const Compute& stage, const Expr& dot) {
  std::vector<Dim> variables =
      map_to_vector(dot->ranges, [](const Range& range) { return range.variable; });
  append(variables, stage.axes);
  Replacement turn(Op::Load, [&](const Expr& load) {
    if (stage.axes.empty()) return load;
    const bool is_worth_turning =
        load.depends_on(stage.axes.back()) || used_by(load, stage.axes).empty();
    return is_worth_turning ? turned_to(load, variables) : load;
  });
  return replace_dot(stage, reduce(Reduction::FusedSum, dot->ranges, turn(dot[0])));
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

bool is_in_place(const Product& product) {
  return product.left_is_direct() && product.left_storage() == product.sum.dtype();
}

class Chooser {
 public:
  Chooser(const Graph& graph, const PassOptions& options)
      : options_(options), compared_(options.winograd ? find_compared(graph) : ValueSet()) {}

  std::vector<Node> take() { return std::move(nodes_); }

  void add(Node node) {
    auto* compute = node.as<Compute>();
    std::optional<Product> product = compute == nullptr ? std::nullopt : find_product(*compute);
    // Whatever the layout of its result, attention then goes head by head, and so can be a strip.
    if (product && product->taps.empty() && !is_constant(product->right))
      compute->axes = concatenated(concatenated(product->batch, product->rows), {product->column});
    if (product && options_.winograd && !is_compared(*compute)) {
      if (auto operations = winograd(*compute, *product, options_.target)) {
        Dim flops = node.flops;
        for (Operation& operation : *operations) {
          Node& part =
              nodes_.emplace_back(Node{.operation = std::move(operation), .origins = node.origins});
          if (std::ranges::any_of(part.stages(),
                                  [](const Compute& stage) { return stage.dot().has_value(); }))
            part.flops = std::exchange(flops, 0);
        }
        return;
      }
    }
    if (const auto weights = product ? find_coded_weights(*product) : std::nullopt) {
      node.operation = with_codes(*compute, *product, *weights, node);
      nodes_.push_back(std::move(node));
      return;
    }
    for (Compute& stage : node.stages()) {
      const std::optional<Expr> dot = stage.dot();
      product = find_product(stage);
      if (dot)
        stage = product && suits_tiles(*product, node) ? with_tiles(stage, *product, node)
                                                       : as_plain_sum(stage, *dot);
    }
    nodes_.push_back(std::move(node));
  }

 private:
  bool is_compared(const Compute& compute) const {
    return compares_exactly(compute) ||
           std::ranges::any_of(compute.stores, [&](const Store& store) {
             return compared_.contains(store.target);
           });
  }

  static bool suits_tiles(const Product& product, const Node& node) {
    const DType dtype = product.sum.dtype();
    const Dim results = oj::product(
        extents_of(concatenated(concatenated(product.batch, product.rows), {product.column})));
    if (byte_size(dtype) < 4 || results == 0) return false;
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
    return is_ready && is_in_place(product) &&
           std::ranges::all_of(concatenated(product.batch, {product.depth, product.column}),
                               is_fixed);
  }

  void add_before(const Compute& compute, const Node& node) {
    nodes_.push_back({.operation = compute, .origins = node.origins});
  }

  /// The left operand as runs of memory of the sum's type, from a copy if need be.
  Expr left_in_place(const Compute& stage, Product product, const Node& node) {
    product.left = widened_source(product.left, node);
    if (is_in_place(product)) return product.left;
    const std::vector<Dim> loops = concatenated(
        used_by(product.left, concatenated(stage.axes, product.taps)), {product.depth});
    const std::vector<Dim> gate = gate_for(product.left, extents_of(loops), stage);
    const Compute copy = tabulate(product.left, concatenated(gate, loops));
    add_before(copy, node);
    return past_gate(load_at(copy.output(), copy.axes), gate);
  }

  Strip with_codes(const Compute& stage, Product product, const CodedWeights& weights,
                   const Node& node) {
    const std::optional<CodedRows> rows = find_coded_rows(product, weights);
    if (rows && multiplies_in_groups(options_.target, DType::U8, rows->block)) {
      const ProductOfCodes parts = multiply_codes(stage, product, weights, *rows, options_.target);
      for (const Compute& preparation : parts.preparations) add_before(preparation, node);
      return parts.strip;
    }
    product.left = left_in_place(stage, product, node);
    return multiply_coded(stage, product, weights, options_.target);
  }

  Compute with_tiles(const Compute& stage, Product product, const Node& node) {
    const std::vector<Dim> summed = concatenated(product.taps, {product.depth});
    const bool is_narrow = multiplies_narrow(product);
    if (!is_narrow) product.left = left_in_place(stage, product, node);
    const auto* strip = node.as<Strip>();
    const std::vector<Dim> around =
        strip == nullptr ? std::vector<Dim>() : used_by(product.right, strip->loops());
    const std::vector<Dim> outer = concatenated(around, product.batch);
    const std::vector<Dim> gate =
        gate_for(product.right,
                 extents_of(concatenated(concatenated(outer, summed), {product.column})), stage);
    const Panels panels({product.right}, concatenated(gate, outer), summed, product.column,
                        storage_for(product, is_narrow), options_.target);
    if (panels.packing()) add_before(*panels.packing(), node);
    const Expr right = cast(past_gate(panels.element(0), gate), product.left.dtype());
    return replace_dot(stage, reduce(Reduction::Dot, product.sum->ranges, product.left * right));
  }

  /// Whether `narrow_products` has made this product one for dot-product instructions.
  bool multiplies_narrow(const Product& product) const {
    if (!product.left_is_direct() ||
        !multiplies_in_groups(options_.target, product.left_storage(), product.depth.extent()))
      return false;
    if (product.left_storage() == DType::BF16) return options_.bf16_products;
    const DType partner = product.left_storage() == DType::U8 ? DType::I8 : DType::I16;
    return product.sum.dtype() == DType::I32 && product.right.op() == Op::Cast &&
           product.right[0].dtype() == partner;
  }

  Panels::Storage storage_for(const Product& product, bool is_narrow) const {
    if (is_narrow)
      return {product.left_storage() == DType::U8 ? DType::I8 : product.left_storage(),
              group_size(product.left_storage())};
    // Weights that the model holds in 16 bits lose nothing by staying so.
    if (product.sum.dtype() != DType::F32 || !is_constant(product.right))
      return {product.sum.dtype()};
    const bool is_f16 =
        product.right.op() == Op::Load && product.right->source.dtype() == DType::F16;
    const bool narrows =
        options_.target.converts_f16() && (is_f16 || (options_.f16_weights && fits_f16(product)));
    return {narrows ? DType::F16 : DType::F32};
  }

  /// A left operand that only needs converting is converted once, rather than for every tap.
  Expr widened_source(const Expr& left, const Node& node) {
    const Expr& element = left.op() == Op::Cast ? left[0] : left;
    if (element.op() != Op::Load || element->source.dtype() == left.dtype()) return left;
    const Value wide(left.dtype(), element->source.shape());
    add_before(Compute::of(wide, [&](const Coordinates& i) { return load_at(element->source, i); }),
               node);
    return load(wide, coordinates_of(element), mask_of(element));
  }

  const PassOptions& options_;
  ValueSet compared_;
  std::vector<Node> nodes_;
};

}  // namespace

void choose_algorithms(Graph& graph, const PassOptions& options) {
  Chooser chooser(graph, options);
  for (Node& node : graph.nodes) chooser.add(std::move(node));
  graph.nodes = chooser.take();
}

}  // namespace oj
