// A group computes one tile of a product's results, and each of its warps a register tile over a
// part of the depth. The sums lie as a tensor core holds them: of each block of 16×8, lane l has
// the rows l / 4 and l / 4 + 8, and the columns l % 4 * 2 and the next. Without tensor cores they
// lie the same way, and an item reads whole rows and columns rather than a quarter of each.
//
// The operands are whatever formulas they are. They are read straight into registers, or staged in
// local memory. The parts of the depth then meet in local memory, and are added in a fixed order.
// So the epilogue is spelled once, and writes along rows.
#include "jit/opencl/plans.h"
#include "jit/opencl/scalars.h"

namespace oj::opencl {
namespace {

// A long sum moves to totals of its own after this many steps. A very long one is compensated too.
constexpr int kStepsOfRun = 16;
constexpr int64_t kLongestUncompensated = 1 << 16;

class TileWriter {
 public:
  TileWriter(Compute compute, Product product)
      : compute_(std::move(compute)),
        product_(std::move(product)),
        plan_(*product_.sum->plan),
        tile_(plan_),
        type_(ring_name(plan_.sum)),
        piece_type_(tile_.uses_tensor_cores ? "uint4" : type_ + "4"),
        blocks_(plan_.tile.rows / kBlockRows * plan_.tile.vectors),
        steps_of_round_(plan_.group.is_staged ? kStagedSteps : plan_.group.deep()),
        rounds_(max(ceil_div(product_.depth.extent(), tile_.step * steps_of_round_), 1)),
        piece_(Dim::variable(rounds_ * steps_of_round_ * kStepPieces)) {
    rows_ = {product_.rows, where_taps_exist(product_.left),
             oj::product(extents_of(product_.rows))};
    rows_.tile = Dim::variable(ceil_div(rows_.count, tile_.rows));
    rows_.size = tile_.rows;
    columns_ = {{product_.column}, where_taps_exist(product_.right), product_.column.extent()};
    columns_.tile = Dim::variable(ceil_div(columns_.count, tile_.columns));
    columns_.size = tile_.columns;
    columns_.first_staged = tile_.rows;
  }

  void operator()(Writer& out, const std::string& group) const {
    const WorkGroup& warps = plan_.group;
    out.define(concatenated(product_.batch, {rows_.tile, columns_.tile}), group);
    out.line("const int lane = item % 32, part = item / 32 % {};", warps.deep());
    out.line("const int top = item / {} * {};", WorkGroup::kWarp * warps.deep() * warps.across,
             plan_.tile.rows);
    out.line("const int side = item / {} % {} * {};", WorkGroup::kWarp * warps.deep(), warps.across,
             plan_.panel_width);
    out.line("{0}4 sums[{1}], small[{1}], totals[{1}], lost[{1}];", type_, blocks_);
    out.unrolled("t", blocks_, [&] { out.line("sums[t] = small[t] = totals[t] = lost[t] = 0;"); });
    out.line("int steps = 0;");
    add_taps(out, 0);
    finish(out);
  }

 private:
  /// The rows or the columns.
  struct Side {
    std::vector<Dim> variables;
    Expr operand = 0;
    Dim count;
    Dim tile{};
    int size = 0;          ///< Of a group's tile.
    int first_staged = 0;  ///< Where it starts among the rows of local memory.
  };

  /// Loops with barriers run at least once, so an operand is zero if there are no taps.
  Expr where_taps_exist(const Expr& operand) const {
    const Expr exist = Expr(oj::product(extents_of(product_.taps))) > 0;
    return select(exist, substitute_where(operand, {}, exist), Expr::integer(operand.dtype(), 0));
  }

  void add_taps(Writer& out, size_t tap) const {
    const bool is_last = tap == product_.taps.size();
    const Dim loop = is_last ? Dim::variable(rounds_) : product_.taps[tap];
    out.repeat(loop, "0", out.index(loop.extent()), [&] {
      if (!is_last) return add_taps(out, tap + 1);
      const std::string first = out.index(loop * steps_of_round_);
      plan_.group.is_staged ? stage_and_multiply(out, first) : multiply(out, first + " + part");
      end_run(out);
    });
  }

  bool is_named(std::string_view name) const { return plan_.micro_kernel->name == name; }
  std::string workspace(Writer& out, const std::string& type) const {
    return out.workspace(type, tile_.local_bytes);
  }

  /// Past the edge it reads the last row or column again, whose sums are dropped.
  void read(Writer& out, const Side& side, const std::string& place, const std::string& piece,
            const std::string& destination) const {
    out.define(side.variables,
               format("min((idx)({} + {}), (idx){})", out.index(side.tile * side.size), place,
                      out.index(side.count - 1)));
    out.define({piece_}, piece);
    const std::vector<Expr> run = run_of(side.operand, product_.depth, piece_, tile_.piece);
    if (const auto halves =
            is_named("mma_f16") ? out.raw_run(run, DType::F16, "uint4") : std::nullopt)
      return out.line("{} = {};", destination, *halves);
    const std::string vector = format("({}{})({})", type_, tile_.piece, join(out.values(run)));
    if (!tile_.uses_tensor_cores) return out.line("{} = {};", destination, vector);
    out.line("{} = for_{}({});", destination, plan_.micro_kernel->name, vector);
  }

  std::string staged(Writer& out, const Side& side, const std::string& step,
                     const std::string& place, const std::string& piece) const {
    return format("{}[(({}) * {} + {} + {}) * {} + {}]", workspace(out, piece_type_), step,
                  tile_.rows + tile_.columns, side.first_staged, place, tile_.staged_pitch, piece);
  }

  void stage_and_multiply(Writer& out, const std::string& first_step) const {
    constexpr int kPieces = kStagedSteps * kStepPieces;
    for (const Side* side : {&rows_, &columns_}) {
      out.unrolled("pass", static_cast<int>(ceil_div(side->size * kPieces, out.items())), [&] {
        out.line("const int place = (pass * {} + item) / {}, piece = item % {};", out.items(),
                 kPieces, kPieces);
        out.block(format("if (place < {})", side->size), [&] {
          read(out, *side, "place", format("{} * {} + piece", first_step, kStepPieces),
               staged(out, *side, format("piece / {}", kStepPieces), "place",
                      format("piece % {}", kStepPieces)));
        });
      });
    }
    out.barrier();
    out.block(format("for (int slice = 0; slice < {}; ++slice)", kStagedSteps),
              [&] { multiply(out, "slice"); });
    out.barrier();
  }

  /// Adds the products of one step to the sums.
  void multiply(Writer& out, const std::string& step) const {
    const auto fetch = [&](const Side& side, const char* array, int count, const char* place,
                           const std::string& piece) {
      out.line("{} {}[{}];", piece_type_, array, count);
      out.unrolled("i", count, [&] {
        const std::string element = format("{}[i]", array);
        if (plan_.group.is_staged)
          return out.line("{} = {};", element, staged(out, side, step, place, piece));
        read(out, side, place, format("({}) * {} + {}", step, kStepPieces, piece), element);
      });
    };
    const int rows = plan_.tile.rows / kBlockRows * 2;
    const int vectors = plan_.tile.vectors;
    if (tile_.uses_tensor_cores) {
      fetch(rows_, "a", rows, "top + i * 8 + lane / 4", "lane % 4");
      fetch(columns_, "b", vectors, "side + i * 8 + lane / 4", "lane % 4");
      return multiply_on_tensor_cores(out);
    }
    out.block(format("for (int piece = 0; piece < {}; ++piece)", kStepPieces), [&] {
      fetch(rows_, "a", rows, "top + i * 8 + lane / 4", "piece");
      fetch(columns_, "b", 2 * vectors, "side + i / 2 * 8 + lane % 4 * 2 + i % 2", "piece");
      out.unrolled("t", blocks_, [&] {
        out.line("#pragma OPENCL FP_CONTRACT ON");
        out.line("const int i = t / {0} * 2, j = t % {0} * 2;", vectors);
        for (const char k : {'x', 'y', 'z', 'w'}) {
          out.line(
              "sums[t] += ({0}4)(a[i].{1}{1}, a[i + 1].{1}{1}) * "
              "({0}4)(b[j].{1}, b[j + 1].{1}, b[j].{1}, b[j + 1].{1});",
              type_, k);
        }
      });
    });
  }

  /// Three TF32 products make up f32: the operands' leading bits, and each one's rest with those of
  /// the other. Weights that are stored as f16 have no rest.
  void multiply_on_tensor_cores(Writer& out) const {
    const std::string function = format("{}_{}", plan_.group.is_emulated ? "portable" : "native",
                                        is_named("mma_f16") ? "f16" : "tf32");
    const std::string exchange =
        plan_.group.is_emulated
            ? format("{} + {}, ", workspace(out, "uint4"), tile_.staged_bytes / 16)
            : "";
    const auto add = [&](const char* sums, const char* left, const char* right) {
      out.line("{0}[t] = {1}({2}{0}[t], {3}(a[i]), {3}(a[i + 1]), {4}(b[j]));", sums, function,
               exchange, left, right);
    };
    out.block(
        format("{}for (int t = 0; t < {}; ++t)", plan_.group.is_emulated ? "" : "UNROLL ", blocks_),
        [&] {
          out.line("const int i = t / {0} * 2, j = t % {0};", plan_.tile.vectors);
          add("sums", "", "");
          if (!is_named("mma_3xtf32")) return;
          add("small", "rest_of", "");
          if (plan_.right != DType::F16 || plan_.weight_bits > 0) add("small", "", "rest_of");
        });
  }

  void end_run(Writer& out) const {
    const Dim rounds = product(extents_of(product_.taps)) * rounds_;
    const int64_t own_terms = saturating_mul(
        rounds.range().high, int64_t{tile_.step} * steps_of_round_ / plan_.group.deep());
    if (!is_float(plan_.sum) || own_terms <= kLongestRun) return;
    out.block(format("if (++steps == {})", kStepsOfRun), [&] {
      out.unrolled("t", blocks_, [&] {
        out.line(own_terms > kLongestUncompensated
                     ? "ADD_COMPENSATED({0}4, totals[t], lost[t], sums[t])"
                     : "totals[t] += sums[t];",
                 type_);
        out.line("sums[t] = 0;");
      });
      out.line("steps = 0;");
    });
  }

  void finish(Writer& out) const {
    const std::string parts = workspace(out, type_);
    const int pitch = tile_.sums_pitch;
    if (plan_.group.is_emulated) out.barrier();
    out.unrolled("t", blocks_, [&] {
      out.line("{}4 sum = totals[t] + sums[t];", type_);
      // The rest of an infinity is NaN.
      if (is_named("mma_3xtf32")) out.line("sum = isfinite(sum) ? sum + small[t] : sum;");
      out.line("const int row = part * {} + top + t / {} * 16 + lane / 4;", tile_.rows,
               plan_.tile.vectors);
      out.line("local {0}* const corner = {1} + row * {2} + side + t % {3} * 8 + lane % 4 * 2;",
               type_, parts, pitch, plan_.tile.vectors);
      out.line("*(local {0}2*)corner = sum.xy, *(local {0}2*)(corner + {1}) = sum.zw;", type_,
               8 * pitch);
    });
    out.barrier();
    out.block(format("for (int place = item; place < {}; place += {})", tile_.rows * tile_.columns,
                     out.items()),
              [&] {
                out.line("const int down = place / {0}, across = place % {0};", tile_.columns);
                out.line("const idx row = {} + down, column = {} + across;",
                         out.index(rows_.tile * tile_.rows),
                         out.index(columns_.tile * tile_.columns));
                out.block(format("if (row < {} && column < {})", out.index(rows_.count),
                                 out.index(columns_.count)),
                          [&] {
                            out.line("{} sum = 0;", type_);
                            out.unrolled("i", plan_.group.deep(), [&] {
                              out.line("sum += {}[(i * {} + down) * {} + across];", parts,
                                       tile_.rows, pitch);
                            });
                            out.define(product_.rows, "row");
                            out.define({product_.column}, "column");
                            out.assume(product_.sum, format("(({})sum)", type_name(plan_.sum)));
                            out.store(compute_.stores);
                          });
              });
  }

  Compute compute_;
  Product product_;
  ProductPlan plan_;
  GroupTile tile_;
  std::string type_;
  std::string piece_type_;
  int blocks_;  // Of a warp's register tile.
  int steps_of_round_;
  Dim rounds_;
  Dim piece_;
  Side rows_;
  Side columns_;
};

}  // namespace

std::vector<Expr> run_of(const Expr& operand, const Dim& depth, const Dim& run, int length) {
  const bool is_whole = is_multiple(depth.extent(), length);
  std::vector<Expr> elements;
  for (int i = 0; i < length; ++i) {
    const Dim k = run * length + i;
    const Expr exists =
        is_whole ? Expr(run) < floor_div(depth.extent(), length) : Expr(k) < depth.extent();
    elements.push_back(select(exists, substitute_where(operand, {{depth, k}}, exists),
                              Expr::integer(operand.dtype(), 0)));
  }
  return elements;
}

GroupPlan plan_tiles(const Compute& compute, const Product& product) {
  const ProductPlan& plan = *product.sum->plan;
  const GroupTile tile(plan);
  return {to_string(plan), tile.groups_for(product), plan.group.items, TileWriter(compute, product),
          tile.local_bytes};
}

std::optional<GroupPlan> plan_product(const Compute& compute) {
  const std::optional<Product> product = find_product(compute);
  if (!product || !product->sum->plan) return std::nullopt;
  const bool is_gemv = product->sum->plan->algorithm == ProductPlan::Algorithm::Gemv;
  return is_gemv ? plan_gemv(compute, *product) : plan_tiles(compute, *product);
}

}  // namespace oj::opencl
