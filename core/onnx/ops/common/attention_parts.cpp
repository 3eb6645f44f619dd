#include "core/onnx/ops/common/attention_parts.h"

#include <cmath>
#include <limits>

#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

/// How many of the `heads` of the queries share each head of `x`.
Dim group_size(const Dim& heads, const Array& x) {
  if (x.builder().are_equal(heads, x.dim(1))) return 1;
  return divide_evenly(x.builder(), heads, x.dim(1), "the number of query heads");
}

double lowest_finite(DType dtype) {
  return dtype == DType::F64 ? std::numeric_limits<double>::lowest()
                             : std::numeric_limits<float>::lowest();
}

}  // namespace

Array split_heads(const Array& x, const Dim& heads) {
  if (x.rank() != 3) invalid_model("expected a tensor of rank 3, but got {}", x.type());
  const Dim channels = divide_evenly(x.builder(), x.dim(2), heads, "the hidden size");
  return x.builder().compute(
      x.dtype(), {x.dim(0), heads, x.dim(1), channels},
      [&](const Coordinates& i) { return x.at({i[0], i[2], i[1] * channels + i[3]}); });
}

Array merge_heads(const Array& x) {
  return reshape(transpose(x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

Array append_to_past(const Array& past, const Array& x) {
  if (!past) return x;
  return concat({require_shape(past, {x.dim(0), x.dim(1), past.dim(2), x.dim(3)}, "the past"), x},
                2);
}

std::optional<double> nonzero_scale(OnnxNode& node) {
  const double scale = node.real("scale", 0);
  return scale == 0 ? std::nullopt : std::optional(scale);
}

Expr scale_or_default(std::optional<double> scale, const Dim& channels, DType dtype) {
  return cast(scale ? *scale : 1 / sqrt(cast(channels, DType::F64)), dtype);
}

Array attention_scores(const Array& query, const Array& key, std::optional<double> scale) {
  const Dim& channels = query.dim(3);
  require_shape(key, {query.dim(0), key.dim(1), key.dim(2), channels}, "the keys");
  const Dim group = group_size(query.dim(1), key);
  const DType wide = arithmetic_type(query.dtype());
  const Expr factor = scale_or_default(scale, channels, wide);
  const Shape shape{query.dim(0), query.dim(1), query.dim(2), key.dim(2)};
  return query.builder().compute(wide, shape, [&](const Coordinates& i) {
    const Coordinates k = make_coordinates({channels});
    return dot(k, query.at({i[0], i[1], i[2], k[0]}),
               key.at({i[0], floor_div(i[1], group), i[3], k[0]})) *
           factor;
  });
}

Array soft_cap(const Array& scores, double cap) {
  if (cap <= 0) return scores;
  return map([&](const Expr& score) { return cap * tanh(score / cap); }, scores);
}

Array adjust_scores(const Array& scores,
                    FunctionRef<Expr(const Expr& score, const ScorePosition&)> formula) {
  return scores.builder().compute(scores.dtype(), scores.shape(), [&](const Coordinates& i) {
    return formula(scores.at(i), {i[0], i[1], i[2], i[3]});
  });
}

Expr hide_unless(const Expr& is_visible, const Expr& score) {
  return select(is_visible, score, -INFINITY);
}

Expr is_in_window(const Expr& position, const Dim& key, int64_t left, int64_t right) {
  Expr inside = true;
  if (left >= 0) inside = inside & (position - std::min(left, kMaxExtent) <= key);
  if (right >= 0) inside = inside & (position + std::min(right, kMaxExtent) >= key);
  return inside;
}

// The largest score adds 1 to the total. So raising the total to 1 changes it only for a query that
// sees no key, all of whose powers are zero.
Array attention_weights(const Array& scores, const Array& sink) {
  const Array largest = reduce(Reduction::Max, scores, {3});
  const Array peak = sink ? combine(Op::Max, largest, sink)
                          : combine(Op::Max, largest, lowest_finite(scores.dtype()));
  const Array powers = exp(scores - peak);
  const Array total = reduce(Reduction::Sum, powers, {3});
  return powers * (1 / (sink ? total + exp(sink - peak) : combine(Op::Max, total, 1)));
}

Array weigh_values(const Array& weights, const Array& value, DType dtype) {
  require_shape(value, {weights.dim(0), value.dim(1), weights.dim(3), value.dim(3)}, "the values");
  const Dim group = group_size(weights.dim(1), value);
  const DType wide = arithmetic_type(dtype);
  const Shape shape{weights.dim(0), weights.dim(1), weights.dim(2), value.dim(3)};
  return weights.builder().compute(dtype, shape, [&](const Coordinates& i) {
    const Coordinates k = make_coordinates({weights.dim(3)});
    return dot(k, cast(weights.at({i[0], i[1], i[2], k[0]}), wide),
               cast(value.at({i[0], floor_div(i[1], group), k[0], i[3]}), wide));
  });
}

Array count_from(const Array& first, const Dim& count) {
  const Array starts = reshape(first, {first.size()});
  return first.builder().compute(DType::I64, {first.size(), count}, [&](const Coordinates& i) {
    return cast(starts.at({i[0]}), DType::I64) + i[1];
  });
}

Array count_unmasked(const Array& tokens, const Array& mask) {
  return tokens.builder().compute(DType::I32, {tokens.dim(0)}, [&](const Coordinates& i) -> Expr {
    if (!mask) return 0;
    const Coordinates k = make_coordinates({tokens.dim(1)});
    return reduce(Reduction::Sum, whole_ranges(k),
                  cast(equal(mask.at({i[0], k[0]}), 1), DType::I32));
  });
}

Array rows_at(const Array& table, const Array& positions) {
  const Shape shape{positions.dim(0), positions.dim(1), table.dim(1)};
  return table.builder().compute(table.dtype(), shape, [&](const Coordinates& i) {
    return table.gather({positions.at({i[0], i[1]}), i[2]});
  });
}

Array rotate_pairs(const Array& x, const Array& cosines, const Array& sines, bool interleaved) {
  Builder& builder = x.builder();
  const Dim& pairs = cosines.dim(2);
  builder.check(is_less_equal(2 * pairs, x.dim(3)), "cannot rotate {} channels of {}",
                {2 * pairs, x.dim(3)});
  const Array cosine = expand(cosines, {x.dim(0), x.dim(2), pairs});
  const Array sine = expand(require_shape(sines, cosines.shape(), "the sines"), cosine.shape());
  const Shape outer = subrange(x.shape(), 0, 3);
  const Shape shape = concatenated(outer, interleaved ? Shape{pairs, 2} : Shape{2, pairs});
  const Array rotated = builder.compute(x.dtype(), shape, [&](const Coordinates& i) {
    const Dim& pair = i[interleaved ? 3 : 4];
    const Dim& side = i[interleaved ? 4 : 3];
    const auto member = [&](const Dim& which) {
      return x.at({i[0], i[1], i[2], interleaved ? 2 * pair + which : which * pairs + pair});
    };
    const Expr turn = sine.at({i[0], i[2], pair});
    return member(side) * cosine.at({i[0], i[2], pair}) +
           member(1 - side) * select(equal(side, 0), -turn, turn);
  });
  return concat({reshape(rotated, concatenated(outer, {2 * pairs})),
                 slice(x, 3, 2 * pairs, x.dim(3) - 2 * pairs)},
                3);
}

}  // namespace oj
