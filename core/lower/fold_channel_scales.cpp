#include "core/lower/lowering.h"
#include "core/lower/panels.h"

namespace oj {
namespace {

/// `stage` with the multiplication of `producer` moved from its left operand to its right.
std::optional<Compute> folded(const Compute& stage, const Product& product,
                              const Compute& producer) {
  const std::optional<Expr> left = inline_load(producer, product.left);
  if (!left || left->op() != Op::Mul || (*left)[0].op() != Op::Load || (*left)[1].op() != Op::Load)
    return std::nullopt;
  const bool is_first = (*left)[0]->variables.size() < (*left)[1]->variables.size();
  const Expr& scale = (*left)[is_first ? 0 : 1];
  Product scaled = product;
  scaled.left = (*left)[is_first ? 1 : 0];
  std::erase_if(scaled.rows, [&](const Dim& row) { return scale.depends_on(row); });
  // The weights are then scaled and packed in each run, which has to be less work.
  const int64_t pixels = estimate(oj::product(extents_of(scaled.rows)));
  if (scale->source.is_constant() || !scale.depends_on(product.depth) ||
      !scaled.left_is_in_place() || scaled.rows.size() < 2 ||
      pixels < 2 * estimate(product.column.extent()))
    return std::nullopt;
  const Expr weight = transposed_to(product.right, {product.depth, product.column});
  return replace_dot(stage,
                     reduce(Reduction::Dot, product.sum->ranges, scaled.left * (weight * scale)));
}

/// Whether `product` is a 1×1 convolution, with weights that are stored as they are multiplied.
bool is_projection(const Product& product) {
  if (product.right.op() != Op::Load || !product.right->source.is_constant()) return false;
  const Compute* const recipe = product.right->source.recipe();
  const auto is_f32 = [](const Expr& load) { return load->source.dtype() == DType::F32; };
  return product.taps.empty() && product.batch.empty() && product.left.op() == Op::Load &&
         is_f32(product.right) &&
         (recipe == nullptr || std::ranges::all_of(recipe->loads(), is_f32));
}

}  // namespace

void fold_channel_scales(Graph& graph) {
  const ValueMap<int> readers = graph.count_readers();
  ValueMap<const Node*> writers;
  for (Node& node : graph.nodes) {
    auto* compute = node.as<Compute>();
    if (compute == nullptr) continue;
    if (compute->is_simple() && compute->body().op() == Op::Mul)
      writers.emplace(compute->output(), &node);
    const std::optional<Product> product = find_product(*compute);
    if (!product || !is_projection(*product)) continue;
    const auto writer = writers.find(product->left->source);
    if (writer == writers.end() || readers.at(writer->first) != 1) continue;
    if (std::optional<Compute> result =
            folded(*compute, *product, *writer->second->as<Compute>())) {
      *compute = std::move(*result);
      node.absorb(*writer->second);
    }
  }
}

}  // namespace oj
