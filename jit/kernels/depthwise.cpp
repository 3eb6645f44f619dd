// Depthwise convolutions. Neighbouring outputs of a row read mostly the same inputs, so a tile of
// them is summed together, with the last range of taps unrolled and each input loaded once.
#include "jit/kernels/schedule.h"

namespace oj {
namespace {

constexpr int64_t kMostTaps = 15;

// Beside the sums, the registers hold a row of weights and the inputs in use.
constexpr int64_t kWidestTile = 8;

/// The sum, if the stage is a depthwise convolution.
std::optional<Expr> find_window(const Compute& stage) {
  const std::vector<Expr> sums = find_all(stage.expressions(), Op::Reduce);
  if (sums.size() != 1 || stage.axes.size() < 2) return std::nullopt;
  const Expr& sum = sums.front();
  const Dim& channel = stage.axes.back();
  const Dim& place = stage.axes.rbegin()[1];
  // In a narrow group, neighbouring channels read the same inputs.
  const auto follows_channels = [&](const Expr& load) {
    const Offset offset = offset_of(load);
    return !offset.dynamic && offset.stride(channel).value_or(1) == 1;
  };
  const bool fits = sum->reduction == Reduction::Sum && sum[0].op() == Op::Mul &&
                    sum.depends_on(place) && std::ranges::all_of(sum->ranges, &Range::is_whole) &&
                    sum->ranges.back().end.constant().value_or(kInt64Max) <= kMostTaps &&
                    std::ranges::all_of(find_all({sum}, Op::Load), follows_channels);
  return fits ? std::optional(sum) : std::nullopt;
}

/// The widest tile that covers a row with the least overlap.
int64_t tile_width(const Dim& length) {
  return length.is_constant() ? ceil_div(length.value(), ceil_div(length.value(), kWidestTile))
                              : kWidestTile / 2;
}

/// Emits the outputs from `first` on, for the channels that are bound.
void emit_tile(Translator& code, const Compute& stage, const Expr& sum, const Dim& first,
               int64_t width, int lanes) {
  const Dim& place = stage.axes.rbegin()[1];
  const Range& unrolled = sum->ranges.back();
  std::vector<emit::Variable> totals;
  totals.reserve(width);
  for (int64_t i = 0; i < width; ++i)
    totals.emplace_back(splat(code.function().integer(sum.dtype(), 0), lanes));
  const auto outer = map_to_vector(subrange(sum->ranges, 0, sum->ranges.size() - 1),
                                   [](const Range& range) { return range.variable; });
  code.loops(outer, [&] {
    for (int64_t i = 0; i < width; ++i) {
      for (int64_t tap = 0; tap < unrolled.end.value(); ++tap) {
        totals[i].set(totals[i].get() +
                      code(substitute(sum[0], {{place, first + i}, {unrolled.variable, tap}})));
      }
    }
  });

  for (int64_t i = 0; i < width; ++i) {
    Substitution at_output(DimMap<Dim>{{place, first + i}});
    code.provide(at_output(sum), totals[i].get());
    code.store(stage.rewritten(at_output).stores);
  }
}

}  // namespace

std::optional<Schedule> schedule_depthwise(const Compute& stage, const Target& target) {
  const std::optional<Expr> sum = find_window(stage);
  if (!sum) return std::nullopt;
  const Dim& channel = stage.axes.back();
  const Dim length = stage.axes.rbegin()[1].extent();
  const std::vector<Dim> rows = subrange(stage.axes, 0, stage.axes.size() - 2);
  const int native = target.lanes(DType::F32);
  const int lanes = target.vector_registers >= 32 && is_contiguous({*sum}, channel) &&
                            exact_div(channel.extent(), 2 * native)
                        ? 2 * native
                        : native;

  const auto emit_tiles = [=](Translator& code, const Dim& begin, const Dim& end, int64_t width) {
    // The last tile moves back to fit, and computes a few outputs again.
    const Dim tile = Dim::variable(ceil_div(end - begin, width));
    const Dim first = begin + min(tile * width, end - begin - width);
    code.loop(tile, [&] {
      code.vector_loop(channel, 0, channel.extent(), lanes,
                       [&] { emit_tile(code, stage, *sum, first, width, code.lanes()); });
    });
  };
  return Schedule{product(extents_of(rows)), 0,
                  [=](Translator& code, const Val& begin, const Val& end, const Val&) {
                    const int64_t width = tile_width(length);
                    const Dim tiled =
                        length.is_constant() ? length : floor_div(length, width) * width;
                    code.function().loop(begin, end, 1, [&](const Val& row) {
                      code.bind_all(rows, row, [&] {
                        emit_tiles(code, 0, tiled, width);
                        if (tiled != length) emit_tiles(code, tiled, length, 1);
                      });
                    });
                  }};
}

}  // namespace oj
