#include "core/passes/winograd.h"

#include <numbers>

#include "core/interpreter/constants.h"
#include "core/passes/panels.h"

namespace oj {
namespace {

using Row = std::vector<Expr>;

// F(4, 3) interpolates at 0, ±a, ±b and infinity, which loses less accuracy than ±1 and ±2 do.
constexpr double kA = std::numbers::sqrt2 / 2;
constexpr double kB = std::numbers::sqrt2;
constexpr double kA2 = 0.5;
constexpr double kB2 = 2;

// What the cost model takes an image of unknown size to be.
constexpr int64_t kTypicalImageSide = 256;

// Rows of the transformed tensors are this much longer than they need be, so that their
// power-of-two strides do not collide in the cache.
constexpr int64_t kRowSkew = 16;

Row transform_input(const Row& d) {
  if (d.size() == 4) return {d[0] - d[2], d[2] + d[1], d[2] - d[1], d[3] - d[1]};
  const Expr even_a = d[4] - kB2 * d[2];
  const Expr odd_a = d[3] - kB2 * d[1];
  const Expr even_b = d[4] - kA2 * d[2];
  const Expr odd_b = d[3] - kA2 * d[1];
  return {d[0] + d[4] - (kA2 + kB2) * d[2],
          even_a + kA * odd_a,
          even_a - kA * odd_a,
          even_b + kB * odd_b,
          even_b - kB * odd_b,
          d[1] + d[5] - (kA2 + kB2) * d[3]};
}

Row transform_filter(const Row& g, int64_t tile) {
  Row result{g[0]};
  const auto add_pair = [&](double point, double scale) {
    const Expr even = (g[0] + point * point * g[2]) * scale;
    const Expr odd = g[1] * (point * scale);
    append(result, Row{even + odd, even - odd});
  };
  if (tile == 2) {
    add_pair(1, 0.5);
  } else {
    add_pair(kA, 1 / (2 * kA2 * (kA2 - kB2)));
    add_pair(kB, 1 / (2 * kB2 * (kB2 - kA2)));
  }
  result.push_back(g[2]);
  return result;
}

Row transform_output(const Row& m) {
  if (m.size() == 4) return {m[0] + m[1] + m[2], m[1] - m[2] + m[3]};
  const Expr even_a = m[1] + m[2];
  const Expr odd_a = m[1] - m[2];
  const Expr even_b = m[3] + m[4];
  const Expr odd_b = m[3] - m[4];
  return {m[0] + even_a + even_b, kA * odd_a + kB * odd_b, kA2 * even_a + kB2 * even_b,
          kA2 * kA * odd_a + (kB2 * kB * odd_b + m[5])};
}

/// Applies `transform` along both axes of a square of elements. The result is in row-major order.
Row transform_square(int64_t side, FunctionRef<Expr(int64_t, int64_t)> element,
                     const std::function<Row(const Row&)>& transform) {
  std::vector<Row> columns;
  for (int64_t x = 0; x < side; ++x) {
    Row column;
    for (int64_t y = 0; y < side; ++y) column.push_back(element(y, x));
    columns.push_back(transform(column));
  }
  Row result;
  for (size_t y = 0; y < columns.front().size(); ++y) {
    append(result, transform(map_to_vector(columns, [&](const Row& column) { return column[y]; })));
  }
  return result;
}

int64_t typical_side(const Dim& axis) {
  return std::max<int64_t>(evaluate(axis.extent(), [](const Atom&) { return kTypicalImageSide; }),
                           1);
}

int64_t tiles_in_image(const Product& product, int64_t tile) {
  return ceil_div(typical_side(product.rows.rbegin()[1]), tile) *
         ceil_div(typical_side(product.rows.back()), tile);
}

/// The time for one image with tiles of a size, or for 1 directly, in units of a multiply-add.
double cost(const Product& product, int64_t tile, const Target& target) {
  // A weight arrives from memory in about the time that a vector of multiply-adds takes, and the
  // two overlap for the most part. A transform takes a few operations for each element.
  const double weight_cost = target.lanes(DType::F32);
  constexpr double kExposedShare = 0.3;
  constexpr double kTransformCost = 12;
  const auto channels = static_cast<double>(product.depth.extent().value());
  const auto filters = static_cast<double>(product.column.extent().value());
  const auto points = static_cast<double>((tile + 2) * (tile + 2));
  const auto tiles = static_cast<double>(tiles_in_image(product, tile));
  const double products =
      points * channels * filters *
      (std::max(tiles, weight_cost) + kExposedShare * std::min(tiles, weight_cost));
  return products + (tile == 1 ? 0 : tiles * points * (channels + filters) * kTransformCost);
}

/// How many tiles are transformed, multiplied and transformed back while they are in cache. Every
/// block reads all the weights, so where a block cannot stay in cache anyway it is made tall.
int64_t block_size(const Product& product, int64_t tile, const Target& target) {
  const int64_t channels = (product.depth.extent() + product.column.extent()).value();
  const int64_t rows = register_tile(target, widest_tile(target)).rows;
  const int64_t bytes = rows * (tile + 2) * (tile + 2) * channels * byte_size(DType::F32);
  if (2 * bytes <= target.l2_bytes / 4) return 2 * rows;
  return 4 * bytes <= target.l2_bytes ? 4 * rows : 8 * rows;
}

bool is_candidate(const Product& product) {
  if (product.taps.size() != 2 || product.rows.size() < 2 || !product.batch.empty() ||
      product.sum.dtype() != DType::F32 || !product.left_is_direct() ||
      product.left_storage() != DType::F32 || !is_constant(product.right) ||
      !constant_extents(extents_of({product.depth, product.column}))) {
    return false;
  }
  // Stepping to the next tap must be the same as stepping to the next output.
  for (size_t i = 0; i < 2; ++i) {
    const Dim& tap = product.taps[i];
    const Dim& row = product.rows[product.rows.size() - 2 + i];
    const auto moves_alike = [&](const Expr& index) {
      const std::optional<Dim> stride = coefficient_of(index->index, tap);
      return stride && stride == coefficient_of(index->index, row);
    };
    if (tap.extent() != 3 || !std::ranges::all_of(find_all({product.left}, Op::Index), moves_alike))
      return false;
  }
  return true;
}

class Lowering {
 public:
  /// The stages cover `count` tiles from `first` on, and hold at most `capacity` at a time.
  Lowering(const Product& product, int64_t tile, const Dim& capacity)
      : product_(product),
        tile_(tile),
        points_((tile + 2) * (tile + 2)),
        inputs_(DType::F32, {capacity, points_, product.depth.extent() + kRowSkew}),
        sums_(DType::F32, {capacity, points_, product.column.extent() + kRowSkew}) {}

  /// The extents of the row axes, with the last two counted in tiles.
  static Shape grid(const Product& product, int64_t tile) {
    Shape shape = extents_of(product.rows);
    for (size_t i = shape.size() - 2; i < shape.size(); ++i) shape[i] = ceil_div(shape[i], tile);
    return shape;
  }

  Strip stages(const Compute& compute, const Dim& first, const Dim& count,
               const Target& target) const {
    return {.stages = {input_stage(first, count), product_stage(count, target),
                       output_stage(compute, first, count)},
            .locals = {inputs_, sums_}};
  }

 private:
  /// The rows' values at (`y`, `x`) of a tile, and whether that is less than `margin` past their
  /// ends.
  std::pair<DimMap<Dim>, Expr> locate(const Dim& tile, int64_t y, int64_t x, int64_t margin) const {
    Coordinates position = unflatten(tile, grid(product_, tile_));
    DimMap<Dim> point;
    Expr exists = true;
    for (size_t i = 0; i < position.size(); ++i) {
      if (i + 2 >= position.size()) {
        const int64_t offset = i + 1 == position.size() ? x : y;
        const Dim& extent = product_.rows[i].extent();
        position[i] = position[i] * tile_ + offset;
        if (offset > margin && !exact_div(extent, tile_))
          exists = exists & (Expr(position[i]) < extent + margin);
      }
      point.emplace(product_.rows[i], position[i]);
    }
    return {point, exists};
  }

  Compute input_stage(const Dim& first, const Dim& count) const {
    const Dim tile = Dim::variable(count);
    const auto input = [&](int64_t y, int64_t x) {
      auto [point, exists] = locate(first + tile, y, x, 2);
      for (const Dim& tap : product_.taps) point.emplace(tap, 0);
      return substitute_where(product_.left, point, exists);
    };
    Compute stage{{tile, product_.depth}};
    for (const Expr& value : transform_square(tile_ + 2, input, transform_input)) {
      stage.stores.push_back({inputs_, {tile, stage.stores.size(), product_.depth}, value});
    }
    return stage;
  }

  Compute product_stage(const Dim& count, const Target& target) const {
    const auto weight = [&](int64_t y, int64_t x) {
      return substitute(product_.right, {{product_.taps[0], y}, {product_.taps[1], x}});
    };
    const Row filters =
        transform_square(3, weight, [&](const Row& g) { return transform_filter(g, tile_); });
    const Panels panels(filters, {}, {product_.depth}, product_.column, {DType::F32}, target);
    const Dim point = Dim::variable(points_);
    const Dim tile = Dim::variable(count);
    const Expr term = load_at(inputs_, {tile, point, product_.depth}) * panels.element(point);
    return {{point, tile, product_.column},
            {{sums_,
              {tile, point, product_.column},
              reduce(Reduction::Dot, {Range::whole(product_.depth)}, term)}}};
  }

  Compute output_stage(const Compute& compute, const Dim& first, const Dim& count) const {
    const Dim tile = Dim::variable(count);
    const auto sum = [&](int64_t y, int64_t x) {
      return load_at(sums_, {tile, y * (tile_ + 2) + x, product_.column});
    };
    const Row outputs = transform_square(tile_ + 2, sum, transform_output);
    Compute stage{{tile, product_.column}};
    for (int64_t i = 0; i < tile_ * tile_; ++i) {
      const auto [point, exists] = locate(first + tile, i / tile_, i % tile_, 0);
      Compute epilogue = compute;
      for (Store& store : epilogue.stores) {
        for (Dim& coordinate : store.coordinates) coordinate = substitute(coordinate, point);
        store.value = substitute_where(store.value, point, exists);
        store.mask = substitute(store.mask, point) & exists;
      }
      append(stage.stores, replace_dot(epilogue, outputs[i]).stores);
    }
    return stage;
  }

  const Product& product_;
  int64_t tile_;
  int64_t points_;
  Value inputs_;
  Value sums_;
};

}  // namespace

std::optional<std::vector<Operation>> winograd(const Compute& compute, const Product& product,
                                               const Target& target) {
  if (!is_candidate(product)) return std::nullopt;
  const int64_t tile =
      std::ranges::min({1, 2, 4}, {}, [&](int size) { return cost(product, size, target); });
  if (tile == 1) return std::nullopt;
  const Dim tiles = oj::product(Lowering::grid(product, tile));

  const int64_t block = block_size(product, tile, target);
  constexpr int64_t kLeastBlocks = 4;
  if (tiles_in_image(product, tile) < kLeastBlocks * block) {
    const std::vector<Compute> stages =
        Lowering(product, tile, tiles).stages(compute, 0, tiles, target).stages;
    return std::vector<Operation>(stages.begin(), stages.end());
  }
  const Dim task = Dim::variable(ceil_div(tiles, block));
  Strip strip = Lowering(product, tile, block)
                    .stages(compute, task * block, min(tiles - task * block, block), target);
  strip.tasks = {task};
  return std::vector<Operation>{std::move(strip)};
}

}  // namespace oj
