#include "core/lower/depth_groups.h"

namespace oj {
namespace {

/// The load itself would fold to a number if its source is constant and `depth` is.
std::vector<Expr> left_coordinates_at(const Product& product, const Dim& depth) {
  return map_to_vector(coordinates_of(product.left), [&](const Expr& coordinate) {
    return substitute(coordinate, {{product.depth, depth}});
  });
}

/// Whether the depth covers the last axis of the left operand's source, some number of times.
bool runs_over_last_axis(const Product& product, int64_t length, int64_t runs) {
  const Coordinates place = make_coordinates({runs, length});
  std::vector<Expr> coordinates = left_coordinates_at(product, place[0] * length + place[1]);
  const auto moves = [&](const Expr& coordinate) { return coordinate.depends_on(place[1]); };
  return coordinates.back().index() == place[1] && std::ranges::count_if(coordinates, moves) == 1;
}

}  // namespace

DepthGroups::DepthGroups(const Product& product)
    : old_depth_(product.depth),
      place_(product.depth),
      ranges_(product.sum->ranges),
      left_shape_(product.left->source.shape()),
      left_coordinates_(coordinates_of(product.left)),
      left_mask_(mask_of(product.left)) {}

std::optional<DepthGroups> DepthGroups::of(const Product& product, int64_t group) {
  DepthGroups grouping(product);
  if (exact_div(product.depth.extent(), group)) return grouping;
  if (grouping.left_shape_.empty()) return std::nullopt;
  const int64_t depth = product.depth.extent().constant().value_or(0);
  const int64_t length = grouping.left_shape_.back().constant().value_or(0);
  if (depth == 0 || length == 0 || depth % length != 0) return std::nullopt;
  const int64_t runs = depth / length;
  const int64_t filled = round_up(length, group);
  const bool saves_a_third = 3 * (filled / group) <= 2 * length;
  if (!saves_a_third || !runs_over_last_axis(product, length, runs)) {
    return std::nullopt;
  }
  const Dim k = Dim::variable(runs * filled);
  const Dim start = floor_div(k, filled) * length;
  grouping.place_ = start + mod(k, filled);
  grouping.exists_ = Expr(mod(k, filled)) < length;
  grouping.ranges_.back() = Range::whole(k);
  grouping.left_shape_.back() = filled;
  grouping.left_coordinates_ = left_coordinates_at(product, start);
  grouping.left_coordinates_.back() = mod(k, filled);
  return grouping;
}

Expr DepthGroups::right(const Expr& formula) const {
  const Expr element = substitute_where(formula, {{old_depth_, place_}}, exists_);
  return select(exists_, element, Expr::integer(element.dtype(), 0));
}

}  // namespace oj
