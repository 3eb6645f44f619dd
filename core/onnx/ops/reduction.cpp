// Reductions along axes, and running ones.
#include <array>
#include <cmath>

#include "core/onnx/build/indices.h"
#include "core/onnx/build/node.h"
#include "core/onnx/ops/common/statistics.h"

namespace oj {
namespace {

/// What a node reduces along, and the reductions that its formula is written in.
class Reducer {
 public:
  explicit Reducer(OnnxNode& node) : keeps_dims_(node.flag("keepdims")) {
    const size_t rank = node.input(0).rank();
    const bool none_means_none = node.flag("noop_with_empty_axes");
    // As in PyTorch and ONNX Runtime, an axis may be repeated, and a scalar has axes 0 and -1.
    for (const int64_t listed : node.constant_list("axes", 1).value_or(std::vector<int64_t>{})) {
      if (rank == 0 && (listed == 0 || listed == -1)) continue;
      const size_t axis = normalize_axes({listed}, rank).front();
      if (!contains(axes_, axis)) axes_.push_back(axis);
    }
    if (axes_.empty() && !none_means_none) axes_ = axis_range(0, rank);
  }

  const Axes& axes() const { return axes_; }
  Array operator()(Reduction reduction, const Array& x) const {
    return reduce(reduction, x, axes_, keeps_dims_);
  }
  Array sum(const Array& x) const { return (*this)(Reduction::Sum, x); }
  Array average(const Array& x) const { return mean(x, axes_, keeps_dims_); }

 private:
  bool keeps_dims_;
  Axes axes_;
};

/// Roots and logarithms of integers are taken in f64, and truncated.
Array as_real(const Array& x) { return is_float(x.dtype()) ? x : cast(x, DType::F64); }

Expr is_finite(const Expr& x) { return abs(x) < INFINITY; }

Array l1_norm(const Array& x, const Reducer& over) { return over.sum(apply(Op::Abs, x)); }
Array sum_square(const Array& x, const Reducer& over) { return over.sum(x * x); }
Array l2_norm(const Array& x, const Reducer& over) { return sqrt(sum_square(as_real(x), over)); }
Array log_sum(const Array& x, const Reducer& over) { return log(over.sum(as_real(x))); }
Array average(const Array& x, const Reducer& over) { return over.average(x); }

Array log_sum_exp(const Array& numbers, const Reducer& over) {
  const Array x = as_real(numbers);
  const Array shift =
      map([](const Expr& largest) { return select(is_finite(largest), largest, 0); },
          reduce(Reduction::Max, x, over.axes()));
  const Array sum = over.sum(exp(x - shift));
  return log(sum) + reshape(shift, sum.shape());
}

template <Array (*kFormula)(const Array& x, const Reducer& over)>
Results composite(OnnxNode& node) {
  return cast(kFormula(widen(node.input(0)), Reducer(node)), node.input(0).dtype());
}

template <Reduction kReduction>
Results plain(OnnxNode& node) {
  return Reducer(node)(kReduction, node.input(0));
}

template <Reduction kExtreme>
Results position(OnnxNode& node) {
  const Array x = node.input(0);
  const size_t axis = x.axis(node.integer("axis"));
  Shape others = x.shape();
  others.erase(others.begin() + static_cast<ptrdiff_t>(axis));
  node.builder().check(max(is_less(0, x.shape()[axis]), is_equal(product(others), 0)),
                       "the axis has no elements to choose from");
  const Array found = position_of(kExtreme, x, axis, node.flag("select_last_index"));
  return node.flag("keepdims") ? found : reshape(found, others);
}

/// A running reduction, which steps along one axis and keeps its totals from step to step.
struct Accumulation {
  Expr start;  ///< Also gives the type that the totals have.
  FunctionRef<Expr(const Expr&, const Expr&)> combine;
  bool is_exclusive = false;
  bool is_reversed = false;
};

Array accumulate(const Array& x, size_t axis, const Accumulation& how) {
  const DType dtype = how.start.dtype();
  const Value results(arithmetic_type(x.dtype()), x.shape());
  const Value totals(dtype, replaced(x.shape(), axis, 1));
  const Coordinates loops = make_coordinates(x.shape());
  const Dim& step = loops[axis];
  const auto at_step = [&](const Dim& number) {
    return replaced(loops, axis, how.is_reversed ? x.shape()[axis] - 1 - number : number);
  };
  const Coordinates place = replaced(loops, axis, 0);
  const Expr has_begun = Expr(step) > 0;
  const Expr before = select(has_begun, load_at(totals, place, has_begun), how.start);
  const Expr after = how.combine(before, cast(x.at(at_step(step)), dtype));
  const Store result{results, at_step(step),
                     cast(how.is_exclusive ? before : after, results.dtype())};
  Strip strip{
      .tasks = variables_in(subrange(loops, 0, axis)),
      .stages = {{variables_in(subrange(loops, axis + 1)), {result, {totals, place, after}}}}};
  if (!step.is_constant()) strip.step = step;
  return cast(x.builder().add(Node{.operation = std::move(strip)}).front(), x.dtype());
}

template <Reduction kReduction>
Results cumulative(OnnxNode& node) {
  const Array x = node.input(0);
  const Tensor axis = node.builder().demand(node.input(1));
  if (axis.size() != 1) invalid_model("the axis must be one number, but is {}", axis);
  const auto combine = [](const Expr& a, const Expr& b) {
    return binary(combiner(kReduction), a, b);
  };
  // A running sum cannot be blocked, so a long one is kept in double precision.
  constexpr int64_t kLongestSingle = 256;
  const bool is_long = kReduction == Reduction::Sum && is_float(x.dtype()) &&
                       x.dim(axis.integer_at(0)).range().high > kLongestSingle;
  return accumulate(x, x.axis(axis.integer_at(0)),
                    {identity(kReduction, is_long ? DType::F64 : arithmetic_type(x.dtype())),
                     combine, node.flag("exclusive"), node.flag("reverse")});
}

/// In f64, since each step adds less and less to a total that keeps its size.
Results cumulative_log_sum_exp(OnnxNode& node) {
  const Array x = node.input(0);
  const auto combine = [](const Expr& a, const Expr& b) {
    const Expr larger = max(a, b);
    return select(is_finite(larger), larger + unary(Op::Log1p, exp(-abs(a - b))), larger);
  };
  return accumulate(x, x.axis(node.integer("axis")), {-INFINITY, combine});
}

constexpr auto kOperators = std::to_array<Operator>({
    {"ArgMax", position<Reduction::Max>},
    {"ArgMin", position<Reduction::Min>},
    {"CumProd", cumulative<Reduction::Product>},
    {"CumSum", cumulative<Reduction::Sum>},
    {"LogCumSumExp", cumulative_log_sum_exp},
    {"ReduceL1", composite<l1_norm>},
    {"ReduceL2", composite<l2_norm>},
    {"ReduceLogSum", composite<log_sum>},
    {"ReduceLogSumExp", composite<log_sum_exp>},
    {"ReduceMax", plain<Reduction::Max>},
    {"ReduceMean", composite<average>},
    {"ReduceMin", plain<Reduction::Min>},
    {"ReduceProd", plain<Reduction::Product>},
    {"ReduceSum", plain<Reduction::Sum>},
    {"ReduceSumSquare", composite<sum_square>},
});

}  // namespace

std::span<const Operator> reduction_operators() { return kOperators; }

}  // namespace oj
