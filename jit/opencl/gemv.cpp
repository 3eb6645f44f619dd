// A group takes a few columns of one row. Its items share out the depth in short runs, which
// neighbouring items load from neighbouring addresses, and their sums meet in local memory.
#include "jit/opencl/plans.h"
#include "jit/opencl/scalars.h"

namespace oj::opencl {
namespace {

class GemvWriter {
 public:
  GemvWriter(Compute compute, Product product)
      : compute_(std::move(compute)),
        product_(std::move(product)),
        plan_(*product_.sum->plan),
        type_(ring_name(plan_.sum)),
        length_(plan_.weight_bits > 0 ? kStep : kStep / kStepPieces),
        sharers_(plan_.group.items / plan_.panel_width),
        run_(Dim::variable(ceil_div(product_.depth.extent(), length_))),
        panel_(Dim::variable(ceil_div(product_.column.extent(), plan_.panel_width))),
        tiles_(concatenated(concatenated(product_.batch, {panel_}), product_.rows)) {}

  Dim groups() const { return product(extents_of(tiles_)); }

  void operator()(Writer& out, const std::string& group) const {
    const std::string parts = out.workspace(type_, plan_.group.items * byte_size(plan_.sum));
    const int neighbours = std::min<int>(kStep / length_, static_cast<int>(sharers_));
    out.define(tiles_, group);
    out.line("const int own = item / {} % {};", neighbours, plan_.panel_width);
    out.line("const int part = item / {} * {} + item % {};", neighbours * plan_.panel_width,
             neighbours, neighbours);
    out.line("{} sum = 0, lost = 0;", type_);
    out.line("const idx first = {};", out.index(panel_ * plan_.panel_width));
    const std::string columns = out.index(product_.column.extent());
    out.block(format("if (first + own < {})", columns), [&] { add_own_part(out); });
    out.line("{}[part * {} + own] = sum;", parts, plan_.panel_width);
    out.barrier();
    out.block(format("if (item < {} && first + item < {})", plan_.panel_width, columns), [&] {
      out.line("sum = 0;");
      out.line("for (int i = 0; i < {}; ++i) sum += {}[i * {} + item];", sharers_, parts,
               plan_.panel_width);
      out.define({product_.column}, "first + item");
      out.assume(product_.sum, format("(({})sum)", type_name(plan_.sum)));
      out.store(compute_.stores);
    });
  }

 private:
  static constexpr int kStep = 16;

  void add_own_part(Writer& out) const {
    const Dim own_runs = product(extents_of(product_.taps)) * ceil_div(run_.extent(), sharers_);
    const bool is_long = is_float(plan_.sum) && own_runs.range().high > kLongestRun / length_;
    out.define({product_.column}, "first + own");
    out.for_all(product_.taps, [&] {
      out.block(
          format("for (idx run = part; run < {}; run += {})", out.index(run_.extent()), sharers_),
          [&] {
            out.define({run_}, "run");
            const auto left = out.values(run_of(product_.left, product_.depth, run_, length_));
            const auto right = out.values(run_of(product_.right, product_.depth, run_, length_));
            std::vector<std::string> products(length_);
            for (int i = 0; i < length_; ++i)
              products[i] = format("({0}){1} * ({0}){2}", type_, left[i], right[i]);
            out.block("", [&] {
              out.line("#pragma OPENCL FP_CONTRACT ON");
              out.line(is_long ? "ADD_COMPENSATED({0}, sum, lost, {1})" : "sum += {1};", type_,
                       join(products, " + "));
            });
          });
    });
  }

  Compute compute_;
  Product product_;
  ProductPlan plan_;
  std::string type_;
  int length_;       // Of a run.
  int64_t sharers_;  // The items of one column.
  Dim run_;
  Dim panel_;
  std::vector<Dim> tiles_;
};

}  // namespace

GroupPlan plan_gemv(const Compute& compute, const Product& product) {
  const GemvWriter writer(compute, product);
  const ProductPlan& plan = *product.sum->plan;
  return {to_string(plan), writer.groups(), plan.group.items, writer};
}

}  // namespace oj::opencl
