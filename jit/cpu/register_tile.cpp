#include "jit/cpu/register_tile.h"

#include "jit/cpu/packed_rows.h"
#include "jit/emit/micro_kernels.h"
#include "jit/emit/storage.h"

namespace oj {
namespace {

using emit::kAddress;
using emit::kIndex;
using emit::Pointer;
using emit::Val;
using emit::Variable;

// Two multiply-add units with a latency of four cycles.
constexpr int kSumsInFlight = 8;

// With fewer multiply-adds than this in an iteration, the loop's own instructions start to count.
constexpr int kLeastLoopBody = 24;

constexpr int kThinRows = 2;
constexpr int64_t kStreamingDistance = 3 << 10;

class TileGenerator {
 public:
  TileGenerator(emit::Function& function, const ProductPlan& plan, RegisterTile tile, int sets)
      : f_(function),
        plan_(plan),
        tile_(tile),
        in_(TileArguments::of(function, plan)),
        lanes_(function.target().lanes(plan.sum)),
        size_(tile.rows * tile.vectors),
        sets_(sets),
        panel_(in_.panel),
        upcoming_(in_.upcoming) {}

  void generate() {
    if (plan_.scaled_depth > 0) {
      f_.loop(f_.index(0), in_.taps, 1, [&](const Val& tap) { add_scaled_tap(tap); });
      return;
    }
    start_sums();
    f_.loop(f_.index(0), in_.taps, 1, [&](const Val& tap) {
      if (plan_.skips_padding) return add_or_skip_tap(tap);
      add_tap(tap);
    });
    join_sets();
    // Earlier sums are added last, so that a long sum is blocked.
    f_.when(in_.accumulates > 0, [&] {
      for (int i = 0; i < size_; ++i) sums_[i].set(sums_[i].get() + place_of(i).load(lanes_));
    });
    for (int i = 0; i < size_; ++i) place_of(i).store(sums_[i].get());
  }

 private:
  void start_sums() {
    sums_.reserve(static_cast<size_t>(sets_) * size_);
    for (int i = 0; i < sets_ * size_; ++i)
      sums_.emplace_back(splat(f_.integer(plan_.sum, 0), lanes_));
  }

  void join_sets() {
    for (int i = size_; i < sets_ * size_; ++i)
      sums_[i % size_].set(sums_[i % size_].get() + sums_[i].get());
  }

  Pointer place_of(int sum) const {
    return in_.sums_of(sum / tile_.vectors, plan_.scaled_depth > 0 ? DType::F32 : plan_.sum) +
           int64_t{sum % tile_.vectors} * lanes_;
  }

  /// Sums a segment in integers, and adds that to the floats in memory.
  void add_scaled_tap(const Val& tap) {
    start_sums();
    const std::vector<Pointer> rows = add_tap(tap);
    join_sets();
    const Val segment =
        divide_indices(in_.begin, f_.index(plan_.scaled_depth / plan_.micro_kernel->group));
    const Pointer scales = Pointer{in_.scales.value(), DType::F32} + tap * plan_.panel_width;
    const auto flush = [&](bool accumulates) {
      std::vector<Val> of_columns;
      of_columns.reserve(tile_.vectors);
      for (int64_t vector = 0; vector < tile_.vectors; ++vector)
        of_columns.push_back((scales + vector * lanes_).load(lanes_));
      for (int i = 0; i < size_;) {
        const Val of_row = PackedRows::scale_of(rows[i / tile_.vectors].address, segment).load();
        for (const Val& of_column : of_columns) {
          // With the scales multiplied first, nothing overflows unless the result does.
          const Val scale = of_column * of_row;
          const Val sum = cast(sums_[i].get(), DType::F32);
          const Pointer place = place_of(i++);
          place.store(accumulates ? multiply_add(sum, scale, place.load(lanes_)) : sum * scale);
        }
      }
    };
    f_.branch(in_.accumulates + tap > 0, [&] { flush(true); }, [&] { flush(false); });
  }

  DType panel_type() const { return plan_.micro_kernel->group > 1 ? plan_.sum : plan_.right; }

  void add_or_skip_tap(const Val& tap) {
    const Val first = (Pointer{in_.table, DType::I64} + tap * plan_.tile.rows).load();
    const Val skipped = (in_.end - in_.begin) * (plan_.tile.vectors * lanes_);
    f_.branch(
        equal(first, 0),
        [&] { panel_.set((Pointer{panel_.get(), panel_type()} + skipped).address); },
        [&] { add_tap(tap); });
  }

  /// Returns the rows.
  std::vector<Pointer> add_tap(const Val& tap) {
    std::vector<Pointer> rows = in_.rows_at(tap, tile_.rows, plan_);
    const bool is_light = size_ < kLeastLoopBody && lanes_ < 16 && is_float(plan_.sum);
    const bool is_common = tile_.rows + 1 >= plan_.tile.rows;
    const int unroll = std::max(sets_, is_common && is_light ? 4 : 1);
    const Val middle = in_.begin + divide_indices(in_.end - in_.begin, f_.index(unroll)) * unroll;
    f_.loop(in_.begin, middle, unroll, [&](const Val& k) { add_steps(rows, k, unroll); });
    if (unroll > 1) f_.loop(middle, in_.end, 1, [&](const Val& k) { add_steps(rows, k, 1); });
    return rows;
  }

  /// Prefetches weights. A tile of one or two rows is bound by memory, so it prefetches its own
  /// panel; a taller one prefetches the next.
  void prefetch_weights(const Pointer& panel) {
    if (tile_.rows <= kThinRows) {
      // At one cache line an iteration the hardware prefetcher keeps up, and software prefetches
      // slow it.
      if (f_.target().vector_bytes < kAlignment) return;
      const Pointer ahead = Pointer{panel.address, DType::U8} + kStreamingDistance;
      const int64_t bytes = int64_t{tile_.vectors} * lanes_ * byte_size(panel.element);
      for (int64_t line = 0; line < bytes; line += kAlignment)
        (ahead + line).prefetch(/*into_first_level=*/true);
      return;
    }
    const Pointer upcoming{upcoming_.get(), DType::U8};
    upcoming.prefetch();
    upcoming_.set((upcoming + in_.upcoming_step).address);
  }

  void add_steps(const std::vector<Pointer>& rows, const Val& k, int steps) {
    const DType stored = panel_type();
    Pointer panel{panel_.get(), stored};
    for (int step = 0; step < steps; ++step) {
      prefetch_weights(panel);
      std::vector<Val> right;
      right.reserve(tile_.vectors);
      for (int64_t vector = 0; vector < tile_.vectors; ++vector) {
        right.push_back(from_storage((panel + vector * lanes_).load(lanes_), stored));
      }
      panel = panel + int64_t{plan_.tile.vectors} * lanes_;
      const Variable* sum = &sums_[static_cast<size_t>(step % sets_) * size_];
      for (const Pointer& row : rows) {
        const Val left = splat((row + k + step).load(), lanes_);
        for (const Val& column : right) {
          sum->set(add_products(*plan_.micro_kernel, sum->get(), left, column));
          ++sum;
        }
      }
    }
    panel_.set(panel.address);
  }

  emit::Function& f_;
  const ProductPlan& plan_;
  RegisterTile tile_;
  TileArguments in_;
  int lanes_;
  int size_;
  int sets_;
  Variable panel_;
  Variable upcoming_;
  std::vector<Variable> sums_;
};

}  // namespace

std::vector<emit::Type> TileArguments::types(const ProductPlan& plan) {
  std::vector types{kAddress, kIndex, kIndex, kIndex,   kAddress,
                    kAddress, kIndex, kIndex, kAddress, kIndex};
  if (plan.packs_rows()) types.push_back(plan.scaled_depth > 0 ? kAddress : kIndex);
  return types;
}

TileArguments TileArguments::of(emit::Function& f, const ProductPlan& plan) {
  TileArguments in{f.parameter(0), f.parameter(1), f.parameter(2), f.parameter(3), f.parameter(4),
                   f.parameter(5), f.parameter(6), f.parameter(7), f.parameter(8), f.parameter(9)};
  if (plan.packs_rows()) (plan.scaled_depth > 0 ? in.scales : in.row_pitch) = f.parameter(10);
  return in;
}

std::vector<Val> TileArguments::list() const {
  std::vector all{table, taps,        begin,       end,      panel,
                  sums,  sums_stride, accumulates, upcoming, upcoming_step};
  if (const std::optional<Val>& last = scales ? scales : row_pitch) all.push_back(*last);
  return all;
}

std::vector<Pointer> TileArguments::rows_at(const Val& tap, int rows,
                                            const ProductPlan& plan) const {
  const Pointer entries = Pointer{table, DType::Undefined} + tap * plan.tile.rows;
  std::vector<Pointer> addresses;
  addresses.reserve(rows);
  for (int row = 0; row < rows; ++row) addresses.push_back({(entries + row).load(), plan.sum});
  return addresses;
}

std::string tile_function(emit::Module& module, const ProductPlan& plan, RegisterTile tile,
                          bool adds_in_order) {
  const MicroKernel& kernel = *plan.micro_kernel;
  if (kernel.is_amx()) tile.rows = static_cast<int>(round_up(tile.rows, kAmxSide));
  // A thin tile keeps several sets of sums, for consecutive k, to hide the latency of a
  // multiply-add.
  const int sets = adds_in_order && is_float(plan.sum)
                       ? 1
                       : std::min<int>(ceil_div(kSumsInFlight, tile.rows * tile.vectors), 4);
  std::string name =
      format("tile_{}_{}_{}_{}x{}_of_{}_in_{}{}{}", kernel.name, plan.left, plan.right, tile.rows,
             tile.vectors, plan.tile.vectors, sets, plan.skips_padding ? "_skipping" : "",
             plan.scaled_depth > 0 ? "_scaled" : "");
  if (!module.claim(name)) return name;
  emit::Function function(module, name, TileArguments::types(plan),
                          /*is_exported=*/module.shares_functions());
  function.mark_tight_loops();
  switch (kernel.rows) {
    case MicroKernel::Rows::AnyAddress: TileGenerator(function, plan, tile, sets).generate(); break;
    case MicroKernel::Rows::Pairs: generate_pair_tile(function, plan, tile); break;
    case MicroKernel::Rows::OneStride: generate_amx_tile(function, plan, tile); break;
  }
  function.finish(function.index(0));
  return name;
}

}  // namespace oj
