// Copies that write along one axis and read along another. Vectors are loaded along the one,
// transposed in registers, and stored along the other, where plain loops would gather.
#include "jit/cpu/generators.h"

namespace oj {
namespace {

constexpr int64_t kCacheLine = 64;

/// Interleaves each of `vectors` with the one `apart` from it, in runs of `run` lanes, and within
/// groups of `group` lanes. Pairs are taken within sets of 2 * `apart` vectors.
std::vector<Val> interleaved(const std::vector<Val>& vectors, int apart, int run, int group) {
  const int lanes = vectors.front().lanes();
  std::vector<Val> result;
  for (int i = 0; i < lanes; ++i) {
    const int set = i / (2 * apart) * 2 * apart;
    const int pair = (i - set) / (2 * run) * run + i % run;
    const int half = i / run % 2;
    std::vector<int> picks(lanes);
    for (int lane = 0; lane < lanes; ++lane) {
      const int runs = lane % group / run;
      picks[lane] =
          lane / group * group + half * group / 2 + runs / 2 * run + lane % run + runs % 2 * lanes;
    }
    result.push_back(pick_lanes(vectors[set + pair], vectors[set + pair + apart], picks));
  }
  return result;
}

/// Transposes as many vectors as each has lanes: first the blocks of 128 bits, within which
/// shuffles are cheapest, and then the grid of those.
std::vector<Val> transposed(std::vector<Val> vectors) {
  const int lanes = vectors.front().lanes();
  const int block = std::min(lanes, 128 / bit_width(vectors.front().dtype()));
  for (int round = 1; round < block; round *= 2)
    vectors = interleaved(vectors, block / 2, 1, block);
  for (int round = block; round < lanes; round *= 2)
    vectors = interleaved(vectors, lanes / 2, block, lanes);
  return vectors;
}

class TransposeGenerator {
 public:
  TransposeGenerator(const Compute& stage, const LoopPlan& plan)
      : store_(stage.stores.front()),
        row_(plan.vector_axis),
        column_(stage.axes.back()),
        side_(plan.lanes),
        line_(ceil_div(kCacheLine, side_ * byte_size(store_.value.dtype()))),
        tasks_(subrange(stage.axes, 0, stage.axes.size() - 1)) {
    // All the rows of a chunk of columns come together, so the source is read block by block.
    const int64_t chunk_tiles = plan.chunk / side_;
    const Dim tiles = ceil_div(column_.extent(), side_);
    std::erase(tasks_, row_);
    first_tile_ = tasks_.emplace_back(Dim::variable(ceil_div(tiles, chunk_tiles))) * chunk_tiles;
    tile_count_ = min(tiles - first_tile_, chunk_tiles);
    row_line_ = tasks_.emplace_back(Dim::variable(ceil_div(row_.extent(), side_ * line_)));
  }

  Dim tasks() const { return product(extents_of(tasks_)); }

  void emit(Translator& code, const Val& begin, const Val& end, const Val&) const {
    const auto fits = [&](const Dim& axis) {
      return is_short(axis) | (Expr(axis.extent()) >= side_);
    };
    const Expr has_whole_tiles = fits(row_) & fits(column_);
    code.loop_tasks(tasks_, begin, end, [&] {
      code.spend(tile_count_ * line_ * side_ * side_);
      code.guarded(code(has_whole_tiles), [&] { transpose_lines(code); });
      code.guarded(code(~has_whole_tiles), [&] { copy_singly(code); });
    });
  }

 private:
  /// Whether the tiles are always longer than `axis`, and so masked.
  bool is_short(const Dim& axis) const { return axis.extent().range().high < side_; }

  /// The last tile moves back to fit, and copies a few elements again.
  Dim start_of(const Dim& axis, const Dim& tile) const {
    if (is_short(axis)) return 0;
    return is_multiple(axis.extent(), side_) ? tile * side_
                                             : min(tile * side_, axis.extent() - side_);
  }

  void in_lanes(Translator& code, const Dim& axis, const Dim& first, Translator::Body body) const {
    const auto end = is_short(axis) ? std::optional(code(axis.extent())) : std::nullopt;
    code.bind_lanes(axis, code(first), side_, end, body);
  }

  void copy_singly(Translator& code) const {
    const Dim first_column = first_tile_ * side_;
    const Dim end_column = min(first_column + tile_count_ * side_, column_.extent());
    const Dim first_row = row_line_ * line_ * side_;
    code.loop(row_, first_row, min(first_row + line_ * side_, row_.extent()),
              [&] { code.loop(column_, first_column, end_column, [&] { code.store({store_}); }); });
  }

  /// Uses up each cache line at once, on both sides: a stride of a power of two soon evicts it.
  void transpose_lines(Translator& code) const {
    const auto tiles_in = [&](const Dim& line, const Dim& tiles) {
      return Dim::variable(min(tiles - line * line_, line_));
    };
    const Dim column_line = Dim::variable(ceil_div(tile_count_, line_));
    const Dim across = tiles_in(column_line, tile_count_);
    const Dim down = tiles_in(row_line_, ceil_div(row_.extent(), side_));
    code.loops({column_line, across, down}, [&] {
      transpose(code, start_of(row_, row_line_ * line_ + down),
                start_of(column_, first_tile_ + column_line * line_ + across));
    });
  }

  void transpose(Translator& code, const Dim& first_row, const Dim& first_column) const {
    // A tile's start is bound to a variable, which keeps its minimum out of the formulas.
    const Dim left = Dim::variable(column_.extent());
    const Dim top = Dim::variable(row_.extent());
    code.bind(top, code(first_row),
              [&] { code.bind(left, code(first_column), [&] { transpose_at(code, top, left); }); });
  }

  void transpose_at(Translator& code, const Dim& top, const Dim& left) const {
    const auto exists = [&](const Dim& axis, int i) {
      return is_short(axis) ? Expr(i) < axis.extent() : Expr(true);
    };
    std::vector<Val> columns;
    in_lanes(code, row_, top, [&] {
      for (int i = 0; i < side_; ++i) {
        const Expr value =
            substitute_where(store_.value, {{column_, left + i}}, exists(column_, i));
        columns.push_back(splat(code(value), side_));
      }
    });
    const std::vector<Val> rows = transposed(columns);
    in_lanes(code, column_, left, [&] {
      for (int i = 0; i < side_; ++i) {
        const Dim position = substitute(store_.offset(), {{row_, top + i}});
        const Store store{store_.target, {position}, load_at(store_.target, {position})};
        // Not a mask, since even an empty one is slow on a page that is not there.
        code.guarded(code(exists(row_, i)), [&] {
          code.provide(store.value, rows[i]);
          code.store({store});
        });
      }
    });
  }

  Store store_;
  Dim row_;  // The axis that is contiguous in the source.
  Dim column_;
  int side_;
  int64_t line_;  // The tiles across a cache line.
  std::vector<Dim> tasks_;
  Dim row_line_;
  Dim first_tile_;  // Of a task's columns.
  Dim tile_count_;
};

}  // namespace

StageCode transpose_generator(const Compute& stage, const LoopPlan& plan) {
  const TransposeGenerator generator(stage, plan);
  return {generator.tasks(), 0, std::bind_front(&TransposeGenerator::emit, generator)};
}

}  // namespace oj
