#include "core/passes/panels.h"

#include <array>

#include "core/interpreter/constants.h"

namespace oj {
namespace {

// The share of the peak that a tile of 1 to 4 vectors reaches, relative to the widest.
constexpr std::array kTileEfficiency{0.6, 0.92, 0.97, 1.0};

int64_t panel_width(const Dim& columns, DType dtype, const Target& target) {
  const int64_t lanes = target.lanes(dtype);
  if (!columns.is_constant()) return 2 * lanes;
  const auto cost = [&](int vectors) {
    return static_cast<double>(round_up(columns.value(), vectors * lanes)) /
           kTileEfficiency[vectors - 1];
  };
  int best = widest_tile(target);
  for (int vectors = best - 1; vectors >= 1; --vectors) {
    if (cost(vectors) < cost(best)) best = vectors;
  }
  return best * lanes;
}

}  // namespace

std::optional<Value> as_constant(const Compute& compute) {
  const auto is_known = [](const Expr& expr) {
    return is_constant(expr) && find_all({expr}, Op::Require).empty();
  };
  if (!constant_extents(compute.output().shape()) ||
      !std::ranges::all_of(compute.expressions(), is_known))
    return std::nullopt;
  return Value::deferred(inline_recipes(compute));
}

Panels::Panels(const std::vector<Expr>& matrices, std::vector<Dim> outer, std::vector<Dim> summed,
               const Dim& column, const Target& target)
    : outer_(std::move(outer)),
      summed_(std::move(summed)),
      column_(column),
      width_(panel_width(column.extent(), matrices.front().dtype(), target)) {
  const Dim panels = ceil_div(column.extent(), width_);
  const Dim panel = make_coordinates({panels}).front();
  const Dim lane = Dim::variable(width_);
  Shape shape = concatenated({matrices.size()}, extents_of(outer_));
  append(shape, concatenated(concatenated({panels}, extents_of(summed_)), {width_}));
  packed_ = Value(matrices.front().dtype(), shape);

  const Dim source_column = panel * width_ + lane;
  const Expr exists = Expr(source_column) < column.extent();
  Compute packing{variables_in(place(0, panel, lane))};
  for (const Expr& matrix : matrices) {
    const Expr value = select(exists, substitute_where(matrix, {{column, source_column}}, exists),
                              Expr::integer(matrix.dtype(), 0));
    packing.stores.push_back({packed_, place(packing.stores.size(), panel, lane), value});
  }
  if (const std::optional<Value> constant = as_constant(packing)) {
    packed_ = *constant;
  } else {
    packing_ = std::move(packing);
  }
}

Coordinates Panels::place(const Dim& matrix, const Dim& panel, const Dim& lane) const {
  return concatenated(concatenated(concatenated({matrix}, outer_), concatenated({panel}, summed_)),
                      {lane});
}

Expr Panels::element(const Dim& matrix) const {
  return load_at(packed_, place(matrix, floor_div(column_, width_), mod(column_, width_)));
}

}  // namespace oj
