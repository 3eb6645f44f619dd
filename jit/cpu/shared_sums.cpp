// Sums whose neighbours read mostly the same operands, so that a tile of them is summed together
// and loads each once: the outputs along a row of a depthwise convolution, with the last range of
// taps unrolled, and the rows of a product of codes.
#include "jit/cpu/schedule.h"

namespace oj {
namespace {

constexpr int64_t kMostTaps = 15;

// A longer sum has to be blocked.
constexpr int64_t kMostTerms = 1024;

// Beside the sums, the registers hold a row of weights and the inputs in use.
constexpr int64_t kWidestTile = 8;

// Or else a block of unpacked codes.
constexpr int64_t kWidestTileOfCodes = 4;

struct SharedSum {
  Expr sum;
  std::vector<Dim> loops;
  std::vector<Expr> terms;  ///< Of one iteration of those.
  int64_t widest_tile;
};

std::optional<SharedSum> find_shared_sum(const Compute& stage) {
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
  const bool fits = combiner(sum->reduction) == Op::Add && sum[0].op() == Op::Mul &&
                    sum.depends_on(place) && std::ranges::all_of(sum->ranges, &Range::is_whole) &&
                    std::ranges::all_of(find_all({sum}, Op::Load), follows_channels);
  if (!fits) return std::nullopt;
  std::vector<Dim> loops =
      map_to_vector(sum->ranges, [](const Range& range) { return range.variable; });
  if (!find_all({sum}, Op::DotCodes).empty())
    return SharedSum{sum, loops, {sum[0]}, kWidestTileOfCodes};
  const int64_t taps = loops.back().extent().constant().value_or(kInt64Max);
  if (taps > kMostTaps || product(extents_of(loops)).range().high > kMostTerms) return std::nullopt;
  std::vector<Expr> terms;
  terms.reserve(taps);
  for (int64_t tap = 0; tap < taps; ++tap)
    terms.push_back(substitute(sum[0], {{loops.back(), tap}}));
  loops.pop_back();
  return SharedSum{sum, loops, terms, kWidestTile};
}

/// The widest tile that covers a row with the least overlap.
int64_t tile_width(const Dim& length, int64_t widest) {
  return length.is_constant() ? ceil_div(length.value(), ceil_div(length.value(), widest))
                              : kWidestTile / 2;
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

std::optional<Schedule> schedule_shared_sums(const Compute& stage, const Target& target) {
  const std::optional<SharedSum> shared = find_shared_sum(stage);
  if (!shared) return std::nullopt;
  const Dim& channel = stage.axes.back();
  const Dim length = stage.axes.rbegin()[1].extent();
  const std::vector<Dim> rows = subrange(stage.axes, 0, stage.axes.size() - 2);
  const int native = target.lanes(DType::F32);
  const int lanes = target.vector_registers >= 32 && is_contiguous({shared->sum}, channel) &&
                            exact_div(channel.extent(), 2 * native)
                        ? 2 * native
                        : native;

  const auto emit_tiles = [=](Translator& code, const Dim& begin, const Dim& end, int64_t width) {
    // The last tile moves back to fit, and computes a few outputs again.
    const Dim tile = Dim::variable(ceil_div(end - begin, width));
    const Dim first = begin + min(tile * width, end - begin - width);
    code.loop(tile, [&] {
      code.spend(width * channel.extent() * product(extents_of(shared->loops)));
      code.vector_loop(channel, 0, channel.extent(), lanes,
                       [&] { emit_tile(code, stage, *shared, first, width, code.lanes()); });
    });
  };
  return Schedule{product(extents_of(rows)), 0,
                  [=](Translator& code, const Val& begin, const Val& end, const Val&) {
                    const int64_t width = tile_width(length, shared->widest_tile);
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
