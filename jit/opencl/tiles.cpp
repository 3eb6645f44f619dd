// A group computes one tile of a product's results. For each tap and each slice of the depth it
// copies both operands' parts into local memory, through whatever formulas they are, and each item
// multiplies its share of them in registers. The sums then pass through local memory too, so that
// the epilogue is spelled once and writes along rows.
#include "core/ir/product.h"
#include "jit/opencl/plans.h"
#include "jit/opencl/scalars.h"

namespace oj::opencl {
namespace {

// An item copies one row of the left operand, and so works out its address and padding only once.
constexpr int64_t kRows = kGroupSize;
constexpr int64_t kColumns = 32;
constexpr int64_t kSlice = 16;
constexpr int64_t kSlicesOfRun = 16;

// An item's sums: this many vectors, one below the other.
constexpr int64_t kItemRows = 8;
constexpr int64_t kItemColumns = 4;

static_assert(kRows / kItemRows * (kColumns / kItemColumns) == kGroupSize);
static_assert(kSlice * (kRows + kColumns) <= kRows * kColumns,
              "the operands fit where the sums go");

// With fewer rows or columns than this, a tile would be nearly all padding.
constexpr int64_t kNarrowest = 4;

class TileWriter {
 public:
  TileWriter(const Compute& compute, Product product)
      : compute_(compute),
        product_(std::move(product)),
        type_(ring_name(product_.sum.dtype())),
        rows_(oj::product(extents_of(product_.rows))),
        columns_(product_.column.extent()),
        tiles_(concatenated(product_.batch, {down_, across_})) {}

  Dim groups() const { return product(extents_of(tiles_)); }

  bool is_worthwhile() const {
    VariableSet loops;
    for (const Dim& axis : compute_.axes) loops = unite(loops, axis.variables());
    return std::ranges::includes(loops, product_.sum->variables) &&
           byte_size(product_.sum.dtype()) >= 4 &&
           std::min(estimate(rows_), estimate(columns_)) >= kNarrowest;
  }

  void operator()(Writer& out) const {
    out.line("local {} tile[{}];", type_, kRows * kColumns);
    out.line("local {0}* const left = tile + item / {1} * {2};", type_, kColumns / kItemColumns,
             kItemRows);
    out.line("local {0}* const right = tile + {1} + item % {2} * {3};", type_, kSlice * kRows,
             kColumns / kItemColumns, kItemColumns);
    out.define(tiles_, "group");
    // Past the edge an item copies the last row or column again, and its sums are dropped.
    out.define(product_.rows,
               format("min({} + item, {})", out.index(down_ * kRows), out.index(rows_ - 1)));
    out.define({product_.column}, format("min({} + item % {}, {})", out.index(across_ * kColumns),
                                         kColumns, out.index(columns_ - 1)));
    for (int64_t row = 0; row < kItemRows; ++row)
      out.line("{0}{1} sum{2} = 0, total{2} = 0, lost{2} = 0;", type_, kItemColumns, row);
    out.line("int slices = 0;");
    out.for_all(concatenated(product_.taps, {slice_}), [&] {
      copy(out, product_.left, kRows, 0);
      copy(out, product_.right, kColumns, kSlice * kRows);
      out.barrier();
      multiply(out);
      out.barrier();
      if (is_long()) end_run(out);
    });
    finish(out);
  }

 private:
  /// Puts a slice of `operand` at `start`, with `width` elements for each step of the depth.
  void copy(Writer& out, const Expr& operand, int64_t width, int64_t start) const {
    const Dim depth = product_.depth.extent();
    out.block(
        format("for (int k = item / {}; k < {}; k += {})", width, kSlice, kGroupSize / width), [&] {
          out.line("const long depth = {} + k;", out.index(slice_ * kSlice));
          out.line("{} element = 0;", type_);
          out.block(mod(depth, kSlice) == 0 ? "" : format("if (depth < {})", out.index(depth)),
                    [&] {
                      out.define({product_.depth}, "depth");
                      out.line("element = {};", out.value(operand));
                    });
          out.line("tile[{} + k * {} + item % {}] = element;", start, width, width);
        });
  }

  void multiply(Writer& out) const {
    out.block(format("for (int k = 0; k < {}; ++k)", kSlice), [&] {
      out.line("#pragma OPENCL FP_CONTRACT ON");
      out.line("const {0}{1} columns = vload{1}(0, right + k * {2});", type_, kItemColumns,
               kColumns);
      for (int64_t row = 0; row < kItemRows; ++row)
        out.line("sum{0} += left[k * {1} + {0}] * columns;", row, kRows);
    });
  }

  bool is_long() const {
    const Dim terms = product(extents_of(product_.taps)) * product_.depth.extent();
    return is_float(product_.sum.dtype()) && terms.range().high > kLongestRun;
  }

  /// Every so many slices, moves the sums to the totals.
  void end_run(Writer& out) const {
    out.block(format("if (++slices == {})", kSlicesOfRun), [&] {
      for (int64_t row = 0; row < kItemRows; ++row) {
        out.line("ADD_COMPENSATED({0}{1}, total{2}, lost{2}, sum{2})", type_, kItemColumns, row);
        out.line("sum{} = 0;", row);
      }
      out.line("slices = 0;");
    });
  }

  void finish(Writer& out) const {
    out.line("const int corner = item / {0} * {1} + item % {0} * {2};", kColumns / kItemColumns,
             kItemRows * kColumns, kItemColumns);
    for (int64_t row = 0; row < kItemRows; ++row)
      out.line("vstore{0}(total{1} + sum{1}, 0, tile + corner + {2});", kItemColumns, row,
               row * kColumns);
    out.barrier();
    out.block(
        format("for (int place = item; place < {}; place += {})", kRows * kColumns, kGroupSize),
        [&] {
          out.line("const long row = {} + place / {};", out.index(down_ * kRows), kColumns);
          out.line("const long column = {} + place % {};", out.index(across_ * kColumns), kColumns);
          out.block(format("if (row < {} && column < {})", out.index(rows_), out.index(columns_)),
                    [&] {
                      out.define(product_.rows, "row");
                      out.define({product_.column}, "column");
                      out.assume(product_.sum,
                                 format("(({})tile[place])", type_name(product_.sum.dtype())));
                      out.store(compute_);
                    });
        });
  }

  Compute compute_;
  Product product_;
  std::string type_;
  Dim rows_;
  Dim columns_;
  Dim down_ = Dim::variable(ceil_div(rows_, kRows));
  Dim across_ = Dim::variable(ceil_div(columns_, kColumns));
  Dim slice_ = Dim::variable(ceil_div(product_.depth.extent(), kSlice));
  std::vector<Dim> tiles_;
};

}  // namespace

std::optional<GroupPlan> plan_tiles(const Compute& compute) {
  const std::optional<Product> product = find_product(compute);
  if (!product) return std::nullopt;
  const TileWriter writer(compute, *product);
  if (!writer.is_worthwhile()) return std::nullopt;
  return GroupPlan{
      format("{} in local memory, tile {}x{} for each work item, blocking {}x{} x depth {}",
             product->taps.empty() ? "GEMM" : "direct convolution", kItemRows, kItemColumns, kRows,
             kColumns, kSlice),
      writer.groups(), writer};
}

}  // namespace oj::opencl
