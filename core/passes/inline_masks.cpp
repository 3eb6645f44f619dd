#include "core/passes/passes.h"

namespace oj {
namespace {

// A side that is known to be shorter than this keeps a table small enough to stay in cache.
constexpr int64_t kLeastSide = 512;

constexpr int64_t kLargestFormula = 24;

/// Whether `compute` builds a large matrix from per-row and per-column values, as a mask does.
bool is_outer_formula(const Compute& compute) {
  if (!compute.is_simple() || compute.axes.size() < 2 || compute.body()->has_reduction ||
      compute.cost() > kLargestFormula) {
    return false;
  }
  const Dim& row = compute.axes[compute.axes.size() - 2];
  const Dim& column = compute.axes.back();
  const auto is_long = [](const Dim& axis) { return axis.extent().range().high >= kLeastSide; };
  const auto is_one_sided = [&](const Expr& load) {
    const std::optional<Dim> stride = offset_of(load).stride(column);
    return stride == 0 || (stride == 1 && !load.depends_on(row));
  };
  return is_long(row) && is_long(column) && std::ranges::all_of(compute.loads(), is_one_sided);
}

}  // namespace

void inline_masks(Graph& graph) {
  ValueMap<Compute> masks;
  for (Node& node : graph.nodes) {
    auto* compute = node.as<Compute>();
    if (compute == nullptr) continue;
    if (!masks.empty() && !reshape_source(*compute)) {
      const std::optional<Expr> dot = compute->dot();
      const std::vector<Expr> operands = dot ? find_all({*dot}, Op::Load) : std::vector<Expr>();
      *compute = compute->rewritten(Replacement(Op::Load, [&](const Expr& load) {
        const auto mask = masks.find(load->source);
        const auto is_this = [&](const Expr& operand) { return operand->source == load->source; };
        if (mask == masks.end() || std::ranges::any_of(operands, is_this)) return load;
        return inline_load(mask->second, load).value_or(load);
      }));
    }
    if (is_outer_formula(*compute)) masks.emplace(compute->output(), *compute);
  }
}

}  // namespace oj
