// Register tiles for the instructions that multiply a block of rows by a block of columns: Arm's
// smmla and bfmmla, and AMX.
#include "jit/cpu/register_tile.h"
#include "jit/emit/amx.h"
#include "jit/emit/micro_kernels.h"

namespace oj {
namespace {

using emit::Pointer;
using emit::Val;
using emit::Variable;

/// Prefetches the share of the upcoming weights that falls to `steps` steps.
void prefetch_upcoming(const TileArguments& in, const Variable& upcoming, int steps) {
  for (int step = 0; step < steps; ++step) {
    const Pointer next{upcoming.get(), DType::U8};
    next.prefetch();
    upcoming.set((next + in.upcoming_step).address);
  }
}

}  // namespace

// A vector of an operand holds a group of two rows, or of two columns. A vector of sums holds two
// columns of one row, and then of the next.
void generate_pair_tile(emit::Function& f, const ProductPlan& plan, RegisterTile tile) {
  constexpr int kLanes = 4;
  const TileArguments in = TileArguments::of(f, plan);
  const int column_pairs = 2 * tile.vectors;
  std::vector<std::vector<Variable>> sums(ceil_div(tile.rows, 2));
  for (std::vector<Variable>& of_pair : sums) {
    for (int i = 0; i < column_pairs; ++i)
      of_pair.emplace_back(splat(f.integer(plan.sum, 0), kLanes));
  }
  const Variable panel(in.panel);
  const Variable upcoming(in.upcoming);
  f.loop(f.index(0), in.taps, 1, [&](const Val& tap) {
    const std::vector<Pointer> rows = in.rows_at(tap, tile.rows, plan);
    f.loop(in.begin, in.end, 1, [&](const Val& k) {
      prefetch_upcoming(in, upcoming, 1);
      const auto group_of = [&](int row) {
        return (rows[std::min(row, tile.rows - 1)] + k * 2).load(2);
      };
      std::vector<Val> left;
      for (int row = 0; row < tile.rows; row += 2)
        left.push_back(emit::join_lanes({group_of(row), group_of(row + 1)}));
      // The rows stay in registers, since there are fewer of them than of columns.
      const Pointer columns{panel.get(), plan.sum};
      for (int64_t i = 0; i < column_pairs; ++i) {
        const Val right = (columns + i * kLanes).load(kLanes);
        for (size_t pair = 0; pair < left.size(); ++pair) {
          const Variable& sum = sums[pair][i];
          sum.set(in_order(add_products(*plan.micro_kernel, sum.get(), left[pair], right)));
        }
      }
      panel.set((columns + 2 * plan.panel_width).address);
    });
  });
  const auto store = [&](bool accumulates) {
    for (int row = 0; row < tile.rows; ++row) {
      const int first = row % 2 * 2;
      for (int64_t i = 0; i < column_pairs; i += 2) {
        const Val sum = pick_lanes(sums[row / 2][i].get(), sums[row / 2][i + 1].get(),
                                   {first, first + 1, first + kLanes, first + kLanes + 1});
        const Pointer place = in.sums_of(row, plan.sum) + 2 * i;
        place.store(accumulates ? sum + place.load(kLanes) : sum);
      }
    }
  };
  f.branch(in.accumulates > 0, [&] { store(true); }, [&] { store(false); });
}

// Registers 0 to 3 hold the sums, 4 and 5 the rows, and 6 and 7 the columns. Rows past the end of a
// product are whatever the scratch memory holds, and nothing reads their sums.
void generate_amx_tile(emit::Function& f, const ProductPlan& plan, RegisterTile tile) {
  constexpr int kLeft = 4;
  constexpr int kRight = 6;
  const TileArguments in = TileArguments::of(f, plan);
  const auto amx = emit::AmxRegisters::of(f, *plan.micro_kernel);
  const auto for_each_sum = [&](FunctionRef<void(int row, int column, int sum)> body) {
    for (int row = 0; row < tile.rows / kAmxSide; ++row) {
      for (int column = 0; column < tile.vectors; ++column) body(row, column, 2 * row + column);
    }
  };
  const auto place_of = [&](int row, int64_t column) {
    return (in.sums_of(row * kAmxSide, plan.sum) + column * kAmxSide).address;
  };
  const Val sums_pitch = in.sums_stride * byte_size(plan.sum);
  const Val& row_pitch = in.row_pitch.value();
  f.branch(
      in.accumulates > 0,
      [&] {
        for_each_sum([&](int r, int c, int sum) { amx->load(sum, place_of(r, c), sums_pitch); });
      },
      [&] { for_each_sum([&](int, int, int sum) { amx->zero(sum); }); });
  const Variable panel(in.panel);
  const Variable upcoming(in.upcoming);
  f.loop(f.index(0), in.taps, 1, [&](const Val& tap) {
    const Pointer first_row = in.rows_at(tap, 1, plan).front();
    f.loop(in.begin, in.end, kAmxSide, [&](const Val& k) {
      prefetch_upcoming(in, upcoming, kAmxSide);
      const Pointer rows{(first_row + k).address, DType::U8};
      const Pointer columns{panel.get(), plan.sum};
      for_each_sum([&](int row, int column, int sum) {
        if (column == 0)
          amx->load(kLeft + row, (rows + row_pitch * (row * kAmxSide)).address, row_pitch);
        if (row == 0) {
          amx->load(kRight + column, (columns + int64_t{column} * kAmxSide).address,
                    f.index(plan.panel_width * byte_size(plan.sum)));
        }
        amx->add_products(sum, kLeft + row, kRight + column);
      });
      panel.set((columns + kAmxSide * plan.panel_width).address);
    });
  });
  for_each_sum([&](int r, int c, int sum) { amx->store(sum, place_of(r, c), sums_pitch); });
}

}  // namespace oj
