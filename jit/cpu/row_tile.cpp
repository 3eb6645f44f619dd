// A few neighbouring sums at a time, which load their common operands once: the outputs along a row
// of a window, or the few rows or columns of a thin product.
#include "jit/cpu/generators.h"

namespace oj {
namespace {

constexpr int64_t kNarrowTile = 4;

class RowTileGenerator {
 public:
  RowTileGenerator(Compute stage, const LoopPlan& plan)
      : stage_(std::move(stage)),
        plan_(plan),
        sum_(find_all(stage_.expressions(), Op::Reduce).front()),
        ranges_(sum_->ranges),
        terms_{sum_[0]},
        tasks_(stage_.axes) {
    if (plan.unrolls_taps) unroll_last_range();
    std::erase(tasks_, plan.tile_axis);
    std::erase(tasks_, plan.vector_axis);
    // A task has one tile, unless there are too few to be worth tasks of their own.
    const Dim tiles = ceil_div(length(), plan.tile);
    if (tiles.range().high > 2) tile_ = tasks_.emplace_back(Dim::variable(tiles));
    if (plan.vector_axis == 0) return;
    end_ = plan.vector_axis.extent();
    if (plan.chunk == 0) return;
    begin_ = tasks_.emplace_back(Dim::variable(ceil_div(end_, plan.chunk))) * plan.chunk;
    end_ = min(begin_ + plan.chunk, end_);
  }

  Dim tasks() const { return product(extents_of(tasks_)); }

  void emit(Translator& code, const Val& begin, const Val& end, const Val&) const {
    code.loop_tasks(tasks_, begin, end, [&] {
      if (tile_) return emit_tile(code, *tile_);
      const Dim tile = Dim::variable(ceil_div(length(), plan_.tile));
      code.loop(tile, [&] { emit_tile(code, tile); });
    });
  }

 private:
  const Dim& length() const { return plan_.tile_axis.extent(); }

  void unroll_last_range() {
    const Dim tap = ranges_.back().variable;
    ranges_.pop_back();
    terms_.clear();
    for (int64_t i = 0; i < tap.extent().value(); ++i)
      terms_.push_back(substitute(sum_[0], {{tap, i}}));
  }

  /// The loads that all the outputs of a tile share, but for a block's small scales.
  std::vector<Expr> streams() const {
    if (plan_.prefetch_distance == 0) return {};
    const std::vector<Expr> dots = find_all(terms_, Op::DotBytes);
    std::vector<Expr> loads = find_all(dots.empty() ? terms_ : dots, Op::Load);
    std::erase_if(loads, [&](const Expr& load) { return load.depends_on(plan_.tile_axis); });
    return loads;
  }

  /// The last tile moves back to fit, and computes a few outputs again. Where it cannot, or is
  /// narrow, that of an unknown length takes its outputs one by one.
  void emit_tile(Translator& code, const Dim& tile) const {
    const Dim first = tile * plan_.tile;
    const Dim moved = min(first, length() - plan_.tile);
    if (length().is_constant()) return emit_outputs(code, moved, plan_.tile);
    const bool moves_back = plan_.tile > kNarrowTile;
    const Val is_whole = code(Expr((moves_back ? 0 : first) + plan_.tile) <= length());
    code.guarded(is_whole,
                 [&] { emit_outputs(code, moves_back ? max(moved, 0) : first, plan_.tile); });
    code.guarded(~is_whole, [&] {
      const Dim single = Dim::variable(length());
      code.loop(single, first, length(), [&] { emit_outputs(code, single, 1); });
    });
  }

  /// Emits `count` outputs from `first` on, for the task's part of the vector axis.
  void emit_outputs(Translator& code, const Dim& first, int64_t count) const {
    Translator::Jam jam{sum_, ranges_, {}, streams(), plan_.prefetch_distance};
    std::vector<std::pair<Expr, Compute>> outputs;
    for (int64_t i = 0; i < count; ++i) {
      Substitution at_output(DimMap<Dim>{{plan_.tile_axis, first + i}});
      jam.terms.push_back(map_to_vector(terms_, [&](const Expr& term) { return at_output(term); }));
      outputs.emplace_back(at_output(sum_), stage_.rewritten(at_output));
    }
    const auto emit_all = [&] {
      const std::vector<Val> totals = code.reduce_together(jam);
      for (int64_t i = 0; i < count; ++i) {
        code.provide(outputs[i].first, totals[i]);
        code.store(outputs[i].second.stores);
      }
    };
    code.spend(count * max(end_ - begin_, 1) * std::min<int64_t>(plan_.terms, kMostCountedTerms));
    if (plan_.vector_axis == 0) return code.guarded(code(Expr(true)), emit_all);
    code.vector_loop(plan_.vector_axis, begin_, end_, plan_.lanes, emit_all);
  }

  Compute stage_;
  LoopPlan plan_;
  Expr sum_;
  std::vector<Range> ranges_;  // Those that stay loops.
  std::vector<Expr> terms_;    // Of one iteration of those.
  std::vector<Dim> tasks_;
  std::optional<Dim> tile_;  // Among the tasks.
  Dim begin_;                // The task's part of the vector axis.
  Dim end_;
};

}  // namespace

StageCode row_tile_generator(const Compute& stage, const LoopPlan& plan) {
  const RowTileGenerator generator(stage, plan);
  return {generator.tasks(), 0, std::bind_front(&RowTileGenerator::emit, generator)};
}

}  // namespace oj
