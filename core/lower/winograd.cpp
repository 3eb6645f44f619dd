#include "core/lower/winograd.h"

#include <numbers>

#include "core/interpreter/constants.h"
#include "core/lower/accuracy.h"
#include "core/lower/panels.h"
#include "core/lower/plan_costs.h"

namespace oj {
namespace {

using Row = std::vector<Expr>;

// F(4, 3) interpolates at 0, ±a, ±b and infinity, which loses less accuracy than ±1 and ±2 do.
constexpr double kA = std::numbers::sqrt2 / 2;
constexpr double kB = std::numbers::sqrt2;
constexpr double kA2 = 0.5;
constexpr double kB2 = 2;

// Rows of the transformed tensors are this much longer than they need be, so that their
// power-of-two strides do not collide in the cache.
constexpr int64_t kRowSkew = 16;

// A tile is summed directly if its sampled energy is more than this many times that of its weakest
// window. Even inputs give about 600, so this allows for one that is 30 times as large as the rest.
constexpr double kMostEnergyRatio = 1 << 19;

// Or if that is not finite, or is so large that the transforms might overflow.
constexpr double kMostEnergy = 1e37;

// Transformed weights are up to four times as large. Where an image of unknown size turns out to be
// this small, fetching those of a wide layer would cost more than Winograd saves.
constexpr int64_t kMostDirectPixels = 64;
constexpr int64_t kLeastWideLayer = 256 * 256;

Row transform_input(const Row& d) {
  if (d.size() == 4) return {d[0] - d[2], d[2] + d[1], d[2] - d[1], d[3] - d[1]};
  const Expr even_a = multiply_add(-kB2, d[2], d[4]);
  const Expr odd_a = multiply_add(-kB2, d[1], d[3]);
  const Expr even_b = multiply_add(-kA2, d[2], d[4]);
  const Expr odd_b = multiply_add(-kA2, d[1], d[3]);
  return {multiply_add(-(kA2 + kB2), d[2], d[0] + d[4]),
          multiply_add(kA, odd_a, even_a),
          multiply_add(-kA, odd_a, even_a),
          multiply_add(kB, odd_b, even_b),
          multiply_add(-kB, odd_b, even_b),
          multiply_add(-(kA2 + kB2), d[3], d[1] + d[5])};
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
  return {m[0] + even_a + even_b, multiply_add(kA, odd_a, kB * odd_b),
          multiply_add(kA2, even_a, kB2 * even_b),
          multiply_add(kA2 * kA, odd_a, multiply_add(kB2 * kB, odd_b, m[5]))};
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

/// What the products of transformed tiles sum over: the channels, after any taps along a third
/// axis.
std::vector<Dim> summed_axes(const Product& product) {
  return concatenated(subrange(product.taps, 0, product.taps.size() - 2), {product.depth});
}

Dim depth_of(const Product& product) { return oj::product(extents_of(summed_axes(product))); }

/// How many tiles are transformed, multiplied and transformed back while they are in cache. Every
/// block reads all the weights, so where a block cannot stay in cache anyway it is made tall.
int64_t block_size(const Product& product, int64_t tile, const Target& target) {
  const int64_t channels = (depth_of(product) + product.column.extent()).value();
  const int64_t rows = register_tile(target, widest_tile(target)).rows;
  const int64_t bytes = rows * (tile + 2) * (tile + 2) * channels * byte_size(DType::F32);
  if (2 * bytes <= target.l2_bytes / 4) return 2 * rows;
  return 4 * bytes <= target.l2_bytes ? 4 * rows : 8 * rows;
}

bool is_candidate(const Product& product) {
  if (product.taps.size() < 2 || product.rows.size() < product.taps.size() ||
      !product.batch.empty() || product.sum.dtype() != DType::F32 || !product.left_is_direct() ||
      product.left_storage() != DType::F32 || !is_constant(product.right) ||
      !find_all({product.right}, Op::Require).empty() ||
      !constant_extents({depth_of(product), product.column.extent()})) {
    return false;
  }
  // Stepping to the next tap must be the same as stepping to the next output.
  for (size_t i = 0; i < 2; ++i) {
    const Dim& tap = product.taps[product.taps.size() - 2 + i];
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

/// The tiles that a stage covers.
struct Tiles {
  Dim first;
  Dim count;
  Dim first_slot;  ///< Where the transformed tensors hold the first.
};

class Lowering {
 public:
  /// The transformed tensors hold `capacity` tiles at a time.
  Lowering(const Compute& compute, const Product& product, const Dim& capacity,
           const Target& target)
      : compute_(compute),
        product_(product),
        summed_(summed_axes(product)),
        channel_(flatten(summed_, extents_of(summed_))),
        energies_(channel_energies(product)),
        target_(target),
        tile_(product.sum->plan->winograd_size),
        points_((tile_ + 2) * (tile_ + 2)),
        inputs_(DType::F32, {capacity, points_, depth_of(product) + kRowSkew}),
        sums_(DType::F32, {capacity, points_, product.column.extent() + kRowSkew}) {}

  /// The extents of the row axes, with the last two counted in tiles.
  static Shape grid(const Product& product, int64_t tile) {
    Shape shape = extents_of(product.rows);
    for (size_t i = shape.size() - 2; i < shape.size(); ++i) shape[i] = ceil_div(shape[i], tile);
    return shape;
  }

  std::vector<Value> transformed() const { return {inputs_, sums_}; }

  Compute input_stage(const Tiles& tiles) const {
    const Dim tile = Dim::variable(tiles.count);
    const auto element = [&](int64_t y, int64_t x) { return input(tiles.first + tile, y, x); };
    Compute stage{concatenated({tile}, summed_)};
    for (const Expr& value : transform_square(tile_ + 2, element, transform_input)) {
      stage.stores.push_back(
          {inputs_, {tiles.first_slot + tile, stage.stores.size(), channel_}, value});
    }
    return stage;
  }

  Compute product_stage(const Tiles& tiles) const {
    const Dim depth = Dim::variable(depth_of(product_));
    const Expr right = substitute(product_.right, split_position(depth, summed_));
    const auto weight = [&](int64_t y, int64_t x) { return substitute(right, at_tap(y, x)); };
    const Row filters =
        transform_square(3, weight, [&](const Row& g) { return transform_filter(g, tile_); });
    const Panels panels(filters, {}, {depth}, product_.column, *product_.sum->plan);
    const Dim point = Dim::variable(points_);
    const Dim tile = Dim::variable(tiles.count);
    const Dim slot = tiles.first_slot + tile;
    const Expr term = load_at(inputs_, {slot, point, depth}) * panels.element(point);
    return {{point, tile, product_.column},
            {{sums_,
              {slot, point, product_.column},
              reduce(Reduction::Dot, {Range::whole(depth)}, term, product_.sum->plan)}}};
  }

  Compute output_stage(const Tiles& tiles) const {
    const Dim tile = Dim::variable(tiles.count);
    const auto sum = [&](int64_t y, int64_t x) {
      return load_at(sums_, {tiles.first_slot + tile, y * (tile_ + 2) + x, product_.column});
    };
    const Row outputs = transform_square(tile_ + 2, sum, transform_output);
    Compute stage{{tile, product_.column}};
    for (int64_t i = 0; i < tile_ * tile_; ++i)
      append(stage.stores, epilogue(locate(tiles.first + tile, i / tile_, i % tile_), outputs[i]));
    return stage;
  }

  /// The guard: stores the outputs of the unsafe tiles again, as direct sums.
  Compute direct_stage(const Tiles& tiles) const {
    const Dim tile = Dim::variable(tiles.count);
    const Dim y = Dim::variable(tile_);
    const Dim x = Dim::variable(tile_);
    const Place place = locate(tiles.first + tile, y, x);
    const Expr left = substitute_where(product_.left, place.point, place.exists);
    Compute stage{{tile, y, x, product_.column}, epilogue(place, direct_sum(left, false))};
    const Expr is_unsafe = ~is_safe(tiles.first + tile, tiles.first_slot + tile);
    for (Store& store : stage.stores) store.mask = store.mask & is_unsafe;
    return stage;
  }

  /// The whole convolution as direct sums, from the guard's weights.
  Compute all_direct() const {
    return replace_dot(compute_, direct_sum(product_.left, has_finite_weights(product_)));
  }

 private:
  Expr direct_sum(const Expr& left, bool skips_padding) const {
    ProductPlan plan = unpacked_plan(product_.sum, target_);
    plan.algorithm = ProductPlan::Algorithm::Direct;
    plan.skips_padding = skips_padding && product_.left_padding().is(0);
    plan = best_tiling(plan, MatrixSizes::of(product_), target_);
    const Panels panels({product_.right}, {}, concatenated(product_.taps, {product_.depth}),
                        product_.column, plan);
    return reduce(Reduction::Dot, product_.sum->ranges, left * panels.element(0),
                  std::make_shared<ProductPlan>(plan));
  }

  struct Place {
    DimMap<Dim> point;  ///< The rows' values.
    Expr exists = true;
  };

  const Coordinates& position_of(const Dim& tile) const {
    Coordinates& position = positions_[tile];
    if (position.empty()) position = unflatten(tile, grid(product_, tile_));
    return position;
  }

  /// The place at (`y`, `x`) of a tile. It exists if it is less than `margin` past the rows' ends.
  Place locate(const Dim& tile, const Dim& y, const Dim& x, int64_t margin = 0) const {
    Coordinates position = position_of(tile);
    Place place;
    for (size_t i = 0; i < position.size(); ++i) {
      if (i + 2 >= position.size()) {
        const Dim& offset = i + 1 == position.size() ? x : y;
        const Dim& extent = product_.rows[i].extent();
        position[i] = position[i] * tile_ + offset;
        if (offset.range().high > margin && !exact_div(extent, tile_))
          place.exists = place.exists & (Expr(position[i]) < extent + margin);
      }
      place.point.emplace(product_.rows[i], position[i]);
    }
    return place;
  }

  DimMap<Dim> at_tap(int64_t y, int64_t x) const {
    return {{product_.taps.rbegin()[1], y}, {product_.taps.back(), x}};
  }

  Expr input(const Dim& tile, const Dim& y, const Dim& x) const {
    Place place = locate(tile, y, x, 2);
    place.point.merge(at_tap(0, 0));
    return substitute_where(product_.left, place.point, place.exists);
  }

  std::vector<Store> epilogue(const Place& place, const Expr& sum) const {
    Compute moved = compute_;
    for (Store& store : moved.stores) {
      for (Dim& coordinate : store.coordinates) coordinate = substitute(coordinate, place.point);
      store.value = substitute_where(store.value, place.point, place.exists);
      store.mask = substitute(store.mask, place.point) & place.exists;
    }
    return replace_dot(moved, sum).stores;
  }

  /// The transforms mix a tile's inputs, so each output's error is in proportion to the largest of
  /// them. That is harmless unless the output's own window is far smaller, or one is not finite.
  Expr is_safe(const Dim& tile, const Dim& slot) const {
    const auto energy = [&](const Row& elements) {
      Expr sum = elements.front() * elements.front();
      for (const Expr& element : subrange(elements, 1)) sum = multiply_add(element, element, sum);
      // Each channel is weighted by its filters' energy. Otherwise a large channel that no filter
      // uses would hide the others.
      return reduce(Reduction::FusedSum, whole_ranges(summed_),
                    sum * load_at(energies_, {product_.depth}));
    };
    // Every input of the tile has a share in one of these nine points.
    Row points;
    for (const int64_t y : {int64_t{0}, int64_t{1}, tile_ + 1}) {
      for (const int64_t x : {int64_t{0}, int64_t{1}, tile_ + 1})
        points.push_back(load_at(inputs_, {slot, y * (tile_ + 2) + x, channel_}));
    }
    // One input is sampled for each 2×2 outputs: the centre of the first window, which all four
    // windows contain. A single sample might be the outlier itself. So where the image ends within
    // a tile, the second sample is the input before the first.
    const Coordinates position = position_of(tile);
    const auto second = [&](size_t from_last) {
      const Dim& extent = product_.rows.rbegin()[from_last].extent();
      const int64_t half = tile_ / 2;
      return is_less(position.rbegin()[from_last] * tile_ + half, extent) * (half + 1);
    };
    Row samples{input(tile, 1, 1), input(tile, second(1), second(0))};
    if (tile_ == 4) append(samples, Row{input(tile, 1, second(0)), input(tile, second(1), 1)});
    Expr limit = cast(kMostEnergy, DType::F32);
    for (const Expr& sample : samples) limit = min(limit, energy({sample}) * kMostEnergyRatio);
    return energy(points) <= limit;
  }

  const Compute& compute_;
  const Product& product_;
  std::vector<Dim> summed_;
  Dim channel_;  // Of the transformed inputs.
  Value energies_;
  const Target& target_;
  int64_t tile_;
  int64_t points_;
  Value inputs_;
  Value sums_;
  mutable DimMap<Coordinates> positions_;  // In the grid, of each tile that has been located.
};

// A task has this many tiles, and a thread takes up to a block's worth of tasks at once.
constexpr int64_t kTaskTiles = 2;

Strip divide(const Dim& count, int64_t block) {
  return {.tasks = {Dim::variable(ceil_div(count, kTaskTiles))},
          .further = Dim::variable(block / kTaskTiles)};
}

Tiles tiles_of(const Strip& strip, const Dim& count) {
  const Dim first = strip.tasks.front() * kTaskTiles;
  return {first, min(count - first, (strip.further.value() + 1) * kTaskTiles), 0};
}

}  // namespace

std::vector<ProductPlan> list_winograd_plans(const Product& product, const Target& target,
                                             Precision precision) {
  if (!is_candidate(product) || has_designed_filters(product)) return {};
  std::vector<ProductPlan> plans;
  for (const int size : {2, 4}) {
    ProductPlan plan = unpacked_plan(product.sum, target);
    plan.algorithm = ProductPlan::Algorithm::Winograd;
    plan.winograd_size = size;
    constexpr int64_t kLeastBlocks = 4;
    const int64_t block = block_size(product, size, target);
    if (tiles_in_image(product, size) >= kLeastBlocks * block) plan.winograd_block = block;
    const MatrixSizes sizes{.depth = depth_of(product), .columns = product.column.extent()};
    append(plans, list_tilings(plan, sizes, target));
    // The output transform of a larger tile would magnify int16's rounding too much.
    if (precision != Precision::Int16 || size > 2) continue;
    for (const ProductPlan& scaled : list_int16_plans(plan, target))
      append(plans, list_tilings(scaled, sizes, target));
  }
  return plans;
}

std::vector<Operation> lower_winograd(const Compute& compute, const Product& product,
                                      const Target& target) {
  const Dim count = oj::product(Lowering::grid(product, product.sum->plan->winograd_size));
  const int64_t block = product.sum->plan->winograd_block;
  if (block == 0) {
    const Lowering lowering(compute, product, count, target);
    const Tiles all{0, count, 0};
    const Dim task = Dim::variable(count);
    const Tiles one{task, 1, task};
    return {
        lowering.input_stage(all), lowering.product_stage(all),
        Strip{.tasks = {task}, .stages = {lowering.output_stage(one), lowering.direct_stage(one)}}};
  }
  const Lowering lowering(compute, product, block, target);
  Strip strip = divide(count, block);
  const Tiles tiles = tiles_of(strip, count);
  strip.stages = {lowering.input_stage(tiles), lowering.product_stage(tiles),
                  lowering.output_stage(tiles), lowering.direct_stage(tiles)};
  strip.locals = lowering.transformed();
  const Dim pixels = oj::product(extents_of(product.rows));
  const Dim is_small = is_less_equal(pixels, kMostDirectPixels);
  if (is_small.is_constant() ||
      (depth_of(product) * product.column.extent()).value() < kLeastWideLayer)
    return {strip};
  for (Compute& stage : strip.stages) stage.condition = 1 - is_small;
  Compute direct = lowering.all_direct();
  direct.condition = is_small;
  return {strip, direct};
}

}  // namespace oj
