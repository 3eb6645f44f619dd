#include "core/onnx/ops/common/kv_buffer.h"

#include "core/onnx/build/indices.h"
#include "core/onnx/ops/common/attention_parts.h"
#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

/// The first `length` positions of each row's history, which lie in the rows of its ancestors.
Array follow_beams(const Array& past, const Array& indirection, const Dim& length) {
  Builder& builder = past.builder();
  if (indirection.rank() != 3)
    invalid_model("cache_indirection must have rank 3, but is {}", indirection.type());
  const Dim beams = at_least(builder, indirection.dim(1), 1, "the number of beams");
  require_shape(indirection,
                {divide_evenly(builder, past.dim(0), beams, "the batch size"), beams, past.dim(2)},
                "cache_indirection");
  return builder.compute(
      past.dtype(), replaced(past.shape(), 2, length), [&](const Coordinates& i) {
        const Dim prompt = floor_div(i[0], beams);
        const Expr beam = cast(indirection.at({prompt, mod(i[0], beams), i[2]}), DType::I64);
        const Expr is_known = in_range(beam, beams);
        const Expr checked = builder.require(is_known, beam, "cache_indirection names no beam");
        return load(past.value(), with_index(i, 0, checked + prompt * beams), is_known);
      });
}

}  // namespace

ExtendedCache extend_cache(const Array& past, const Array& x, const Array& past_length,
                           const Array& indirection) {
  if (!past || !past_length) {
    const Array all = append_to_past(past, x);
    return {all, all};
  }
  Builder& builder = x.builder();
  require_shape(past, {x.dim(0), x.dim(1), past.dim(2), x.dim(3)}, "the past");
  const Dim length =
      at_least(builder, builder.read(reshape(past_length, {})).front(), 0, "past_sequence_length");
  builder.check(is_less_equal(length + x.dim(2), past.dim(2)),
                "the cache has room for {} positions, but needs {}",
                {past.dim(2), length + x.dim(2)});
  const Array present = builder.compute(past.dtype(), past.shape(), [&](const Coordinates& i) {
    const Expr is_new = in_range(i[2] - length, x.dim(2));
    return select(is_new, x.at(replaced(i, 2, i[2] - length), is_new), past.at(i));
  });
  if (!indirection) return {slice(present, 2, 0, length + x.dim(2)), present};
  return {append_to_past(follow_beams(past, indirection, length), x), present};
}

}  // namespace oj
