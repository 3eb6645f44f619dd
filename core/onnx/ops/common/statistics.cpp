#include "core/onnx/ops/common/statistics.h"

namespace oj {

Moments moments(const Array& x, const Axes& axes) {
  const Array wide = widen(x);
  const Array average = mean(wide, axes);
  const Array centred = wide - average;
  return {average, centred, mean(centred * centred, axes)};
}

Array position_of(Reduction extreme, const Array& x, size_t axis, bool last) {
  const Array best = reduce(extreme, x, {axis});
  const Dim& extent = x.shape()[axis];
  // Narrow positions fill a vector as the elements do.
  const DType counter = extent.range().high <= INT32_MAX ? DType::I32 : DType::I64;
  return x.builder().compute(DType::I64, best.shape(), [&](const Coordinates& i) {
    Coordinates source = i;
    const Dim& position = source[axis] = make_coordinates({extent}).front();
    const Expr element = x.at(source);
    const Expr is_best = equal(element, best.at(i)) | is_nan(element);
    const Reduction choice = last ? Reduction::Max : Reduction::Min;
    return reduce(choice, whole_ranges({position}),
                  select(is_best, cast(position, counter), identity(choice, counter)));
  });
}

Array log_softmax(const Array& x, const Axes& axes) {
  const Array wide = widen(x);
  const Array shifted = wide - reduce(Reduction::Max, wide, axes);
  // Each maximum adds exactly 1 to the sum. It is counted separately, so that small terms are not
  // rounded away.
  const Array maxima = map([](const Expr& y) { return cast(equal(y, 0), y.dtype()); }, shifted);
  const Array others = map([](const Expr& y) { return select(equal(y, 0), 0, exp(y)); }, shifted);
  const Array count = reduce(Reduction::Sum, maxima, axes);
  return shifted - apply(Op::Log1p, reduce(Reduction::Sum, others, axes) + (count - 1));
}

}  // namespace oj
