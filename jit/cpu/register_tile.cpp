#include "jit/cpu/register_tile.h"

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
        in_{f_.parameter(0), f_.parameter(1), f_.parameter(2), f_.parameter(3), f_.parameter(4),
            f_.parameter(5), f_.parameter(6), f_.parameter(7), f_.parameter(8), f_.parameter(9)},
        lanes_(function.target().lanes(plan.sum)),
        size_(tile.rows * tile.vectors),
        sets_(sets),
        panel_(in_.panel),
        upcoming_(in_.upcoming) {}

  void generate() {
    sums_.reserve(static_cast<size_t>(sets_) * size_);
    for (int i = 0; i < sets_ * size_; ++i)
      sums_.emplace_back(splat(f_.integer(plan_.sum, 0), lanes_));
    f_.loop(f_.index(0), in_.taps, 1,
            [&](const Val& tap) { plan_.skips_padding ? add_or_skip_tap(tap) : add_tap(tap); });
    for (int i = size_; i < sets_ * size_; ++i)
      sums_[i % size_].set(sums_[i % size_].get() + sums_[i].get());
    // Earlier sums are added last, so that a long sum is blocked.
    f_.when(in_.accumulates > 0, [&] {
      for (int i = 0; i < size_; ++i) sums_[i].set(sums_[i].get() + place_of(i).load(lanes_));
    });
    for (int i = 0; i < size_; ++i) place_of(i).store(sums_[i].get());
    f_.finish(f_.index(0));
  }

 private:
  Pointer place_of(int sum) const {
    return Pointer{in_.sums, plan_.sum} + in_.sums_stride * (sum / tile_.vectors) +
           int64_t{sum % tile_.vectors} * lanes_;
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

  void add_tap(const Val& tap) {
    const Pointer entries = Pointer{in_.table, DType::Undefined} + tap * plan_.tile.rows;
    std::vector<Pointer> rows;
    rows.reserve(tile_.rows);
    for (int row = 0; row < tile_.rows; ++row) rows.push_back({(entries + row).load(), plan_.sum});
    const bool is_light = size_ < kLeastLoopBody && lanes_ < 16 && is_float(plan_.sum);
    const bool is_common = tile_.rows + 1 >= plan_.tile.rows;
    const int unroll = std::max(sets_, is_common && is_light ? 4 : 1);
    const Val middle = in_.begin + divide_indices(in_.end - in_.begin, f_.index(unroll)) * unroll;
    f_.loop(in_.begin, middle, unroll, [&](const Val& k) { add_steps(rows, k, unroll); });
    if (unroll > 1) f_.loop(middle, in_.end, 1, [&](const Val& k) { add_steps(rows, k, 1); });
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
    // A group of narrow elements is loaded as one element of the sums' type.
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

std::string tile_function(emit::Module& module, const ProductPlan& plan, RegisterTile tile,
                          bool adds_in_order) {
  // A thin tile keeps several sets of sums, for consecutive k, to hide the latency of a
  // multiply-add.
  const int sets =
      adds_in_order ? 1 : std::min<int>(ceil_div(kSumsInFlight, tile.rows * tile.vectors), 4);
  std::string name = format("tile_{}_{}_{}_{}x{}_of_{}_in_{}{}", plan.micro_kernel->name, plan.left,
                            plan.right, tile.rows, tile.vectors, plan.tile.vectors, sets,
                            plan.skips_padding ? "_skipping" : "");
  if (module.claim(name)) {
    emit::Function function(
        module, name,
        {kAddress, kIndex, kIndex, kIndex, kAddress, kAddress, kIndex, kIndex, kAddress, kIndex},
        /*is_exported=*/module.shares_functions());
    function.mark_tight_loops();
    TileGenerator(function, plan, tile, sets).generate();
  }
  return name;
}

}  // namespace oj
