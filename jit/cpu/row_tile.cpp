// A row of neighbouring sums at a time, which load their common operands once.
#include "core/ir/product_plan.h"
#include "jit/cpu/generators.h"

namespace oj {
namespace {

struct SharedSum {
  Expr sum;
  std::vector<Dim> loops;
  std::vector<Expr> terms;  ///< Of one iteration of those.
};

/// Neighbours in a window share their inputs only once its last range is unrolled.
SharedSum unroll_sum(const Compute& stage) {
  const Expr sum = find_all(stage.expressions(), Op::Reduce).front();
  SharedSum shared{sum,
                   map_to_vector(sum->ranges, [](const Range& range) { return range.variable; })};
  if (sum->plan && sum->plan->algorithm == ProductPlan::Algorithm::BlockwiseInteger) {
    shared.terms = {sum[0]};
    return shared;
  }
  for (int64_t tap = 0; tap < shared.loops.back().extent().value(); ++tap)
    shared.terms.push_back(substitute(sum[0], {{shared.loops.back(), tap}}));
  shared.loops.pop_back();
  return shared;
}

/// Emits the outputs from `first` on, for the channels that are bound.
void emit_tile(Translator& code, const Compute& stage, const SharedSum& shared, const Dim& first,
               int64_t width, int lanes) {
  const Dim& place = stage.axes.rbegin()[1];
  const Expr& sum = shared.sum;
  const bool fuses = sum->reduction == Reduction::FusedSum;
  std::vector<emit::Variable> totals;
  totals.reserve(width);
  for (int64_t i = 0; i < width; ++i)
    totals.emplace_back(splat(code.function().integer(sum.dtype(), 0), lanes));
  code.loops(shared.loops, [&] {
    for (int64_t i = 0; i < width; ++i) {
      for (const Expr& term : shared.terms)
        totals[i].set(
            code.add_term(totals[i].get(), substitute(term, {{place, first + i}}), fuses));
    }
  });

  for (int64_t i = 0; i < width; ++i) {
    Substitution at_output(DimMap<Dim>{{place, first + i}});
    code.provide(at_output(sum), totals[i].get());
    code.store(stage.rewritten(at_output).stores);
  }
}

}  // namespace

Generator row_tile_generator(const Compute& stage, const LoopPlan& plan) {
  const SharedSum shared = unroll_sum(stage);
  const Dim& channel = plan.vector_axis;
  const Dim length = stage.axes.rbegin()[1].extent();
  const std::vector<Dim> rows = subrange(stage.axes, 0, plan.task_axes);

  const auto emit_tiles = [=](Translator& code, const Dim& begin, const Dim& end, int64_t width) {
    // The last tile moves back to fit, and computes a few outputs again.
    const Dim tile = Dim::variable(ceil_div(end - begin, width));
    const Dim first = begin + min(tile * width, end - begin - width);
    code.loop(tile, [&] {
      code.spend(width * channel.extent() * product(extents_of(shared.loops)));
      code.vector_loop(channel, 0, channel.extent(), plan.lanes,
                       [&] { emit_tile(code, stage, shared, first, width, code.lanes()); });
    });
  };
  return {product(extents_of(rows)), 0,
          [=](Translator& code, const Val& begin, const Val& end, const Val&) {
            const int64_t width = plan.tile;
            const Dim tiled = length.is_constant() ? length : floor_div(length, width) * width;
            code.function().loop(begin, end, 1, [&](const Val& row) {
              code.bind_all(rows, row, [&] {
                emit_tiles(code, 0, tiled, width);
                if (tiled != length) emit_tiles(code, tiled, length, 1);
              });
            });
          }};
}

}  // namespace oj
