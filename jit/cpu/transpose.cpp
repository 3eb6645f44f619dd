// Copies that write along one axis and read along another. Vectors are loaded along the one,
// transposed in registers, and stored along the other, where plain loops would gather.
#include "jit/cpu/generators.h"

namespace oj {
namespace {

/// Transposes as many vectors as each has lanes. Each round interleaves vectors half the set apart.
std::vector<Val> transposed(std::vector<Val> vectors) {
  const int lanes = vectors.front().lanes();
  for (int round = 1; round < lanes; round *= 2) {
    std::vector<Val> next;
    for (int i = 0; i < lanes; ++i) {
      std::vector<int> picks(lanes);
      for (int lane = 0; lane < lanes; ++lane)
        picks[lane] = i % 2 * lanes / 2 + lane / 2 + lane % 2 * lanes;
      next.push_back(pick_lanes(vectors[i / 2], vectors[(i + lanes) / 2], picks));
    }
    vectors = std::move(next);
  }
  return vectors;
}

class TransposeGenerator {
 public:
  TransposeGenerator(const Compute& stage, const Dim& row, int lanes)
      : store_(stage.stores.front()), row_(row), column_(stage.axes.back()), lanes_(lanes) {
    tasks_ = subrange(stage.axes, 0, stage.axes.size() - 1);
    row_block_ = Dim::variable(ceil_div(row.extent(), lanes));
    *std::ranges::find(tasks_, row) = row_block_;
  }

  Dim tasks() const { return product(extents_of(tasks_)); }

  void emit(Translator& code, const Val& begin, const Val& end, const Val&) const {
    code.function().loop(begin, end, 1, [&](const Val& task) {
      code.bind_all(tasks_, task, [&] {
        const Dim block = Dim::variable(ceil_div(column_.extent(), lanes_));
        code.spend(column_.extent() * lanes_);
        code.loop(block, [&] { transpose(code, block * lanes_); });
      });
    });
  }

 private:
  /// Where `axis` ends, unless it ends with a whole vector.
  std::optional<Val> ragged_end(Translator& code, const Dim& axis) const {
    return exact_div(axis.extent(), lanes_) ? std::nullopt : std::optional(code(axis.extent()));
  }

  std::vector<Val> load_columns(Translator& code, const Dim& first) const {
    std::vector<Val> columns;
    code.bind_lanes(row_, code(row_block_ * lanes_), lanes_, ragged_end(code, row_), [&] {
      for (int i = 0; i < lanes_; ++i) {
        const Expr exists = Expr(first + i) < column_.extent();
        columns.push_back(
            splat(code(substitute_where(store_.value, {{column_, first + i}}, exists)), lanes_));
      }
    });
    return columns;
  }

  void transpose(Translator& code, const Dim& first_column) const {
    const std::vector<Val> rows = transposed(load_columns(code, first_column));
    code.bind_lanes(column_, code(first_column), lanes_, ragged_end(code, column_), [&] {
      for (int i = 0; i < lanes_; ++i) {
        const Dim row = row_block_ * lanes_ + i;
        const Dim position = substitute(store_.offset(), {{row_, row}});
        const Store store{store_.target, {position}, load_at(store_.target, {position})};
        // Not a mask, since even an empty one is slow on a page that is not there.
        code.guarded(code(Expr(row) < row_.extent()), [&] {
          code.provide(store.value, rows[i]);
          code.store({store});
        });
      }
    });
  }

  Store store_;
  Dim row_;  // The axis that is contiguous in the source.
  Dim column_;
  int lanes_;
  Dim row_block_;
  std::vector<Dim> tasks_;
};

}  // namespace

Generator transpose_generator(const Compute& stage, const LoopPlan& plan) {
  const TransposeGenerator generator(stage, plan.vector_axis, plan.lanes);
  return {generator.tasks(), 0, std::bind_front(&TransposeGenerator::emit, generator)};
}

}  // namespace oj
