// The gates and norms that ONNX Runtime fuses for recent language models, taken apart again.
#include <array>
#include <cmath>

#include "core/onnx/build/indices.h"
#include "core/onnx/ops/common/activations.h"
#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

Shape leading(const Array& x) { return subrange(x.shape(), 0, x.axis(-1)); }

/// The wide `x` over the root of the mean of its squares along the last axis.
Array rms_normalize(OnnxNode& node, const Array& x) {
  return x * (1 / sqrt(mean(x * x, {x.axis(-1)}) + node.real("epsilon", 1e-5)));
}

Array wide_input(OnnxNode& node, size_t index, const Shape& shape) {
  return widen(require_shape(node.input(index), shape, format("input {}", index)));
}

Results gated_add(OnnxNode& node) {
  refuse_inputs(node, {3});
  const Array x = node.input(0);
  const Array gate = wide_input(node, 2, concatenated(leading(x), {1}));
  return x + cast(wide_input(node, 1, x.shape()) * gate, x.dtype());
}

Results gated_rms_norm(OnnxNode& node) {
  const Array x = node.input(0);
  const Array scale = widen(ranked_input(node, 1, 1));
  const Dim groups = divide_evenly(node.builder(), x.dim(-1), scale.size(), "the last size");
  const Array grouped = reshape(widen(x), concatenated(leading(x), {groups, scale.size()}));
  const bool is_sigmoid = node.choice("activation", {"silu", "swish", "sigmoid"}) == 2;
  const Array gate = map([&](const Expr& z) { return is_sigmoid ? sigmoid(z) : swish(z, 1); },
                         wide_input(node, 2, x.shape()));
  return cast(reshape(rms_normalize(node, grouped) * scale, x.shape()) * gate, x.dtype());
}

Results linear_attention_gate(OnnxNode& node) {
  const Array a = node.input(0);
  const Array decay =
      map(softplus, widen(a) + wide_input(node, 1, {a.dim(-1)})) * wide_input(node, 2, {a.dim(-1)});
  const Array b = shaped_input(node, 3, a.shape());
  return {cast(decay, a.dtype()), b ? map(sigmoid, b) : Array()};
}

Results scaled_silu(OnnxNode& node) {
  const Array x = node.input(0);
  const double alpha = node.real("alpha", 1);
  const Array z = x * (node.has_input(1) ? node.input(1).item() : Expr(alpha));
  return z * map(sigmoid, z);
}

/// Input 0 as [..., branch, channel], widened.
Array read_branches(OnnxNode& node) {
  Array x = widen(node.input(0));
  if (!node.flag("num_branches")) return x;
  const int64_t branches = count_attribute(node, "num_branches");
  const Dim channels = divide_evenly(node.builder(), x.dim(-1), branches, "the last size");
  return reshape(x, concatenated(leading(x), {branches, channels}));
}

/// Weights for each branch of `x`, or for each channel of each, in the shape of `x`.
Array read_mix(OnnxNode& node, size_t index, const Array& x) {
  Array mix = widen(node.input(index));
  if (mix.rank() != x.rank()) {
    const Dim width = divide_evenly(node.builder(), mix.dim(-1), x.dim(-2), "the number of gates");
    mix = reshape(mix, concatenated(leading(mix), {x.dim(-2), width}));
  }
  return expand(mix, x.shape());
}

Results branchwise_rms_norm(OnnxNode& node) {
  const Array x = read_branches(node);
  Array y = rms_normalize(node, x);
  if (const Array scale = node.optional_input(1)) {
    const Dim rows = divide_evenly(node.builder(), scale.size(), x.dim(-1), "the number of scales");
    y = y * expand(reshape(widen(scale), {rows, x.dim(-1)}), x.shape());
  }
  return cast(reshape(y, node.input(0).shape()), node.input(0).dtype());
}

Results hyper_connection_pre_mix(OnnxNode& node) {
  const Array x = read_branches(node);
  const Array sum = reduce(Reduction::Sum, x * read_mix(node, 1, x), {x.axis(-2)}, false);
  return cast(sum * node.real("reduction_scale", 1), node.input(0).dtype());
}

Results hyper_connection_post_mix(OnnxNode& node) {
  const Array x = read_branches(node);
  const Shape outer = subrange(x.shape(), 0, x.axis(-2));
  Array mixed = x;
  if (node.has_input(3)) {
    const Array matrix = wide_input(node, 3, concatenated(outer, {x.dim(-2), x.dim(-2)}));
    mixed = matmul(move_axis(matrix, x.axis(-1), x.axis(-2)), x);
  }
  const Array injected = reshape(wide_input(node, 1, concatenated(outer, {x.dim(-1)})),
                                 replaced(x.shape(), x.axis(-2), 1));
  const Array y = mixed + read_mix(node, 2, x) * injected;
  return cast(reshape(y, node.input(0).shape()), node.input(0).dtype());
}

Results engram_gate(OnnxNode& node) {
  constexpr double kLeastMagnitude = 1e-6;
  const Array key = widen(ranked_input(node, 0, 4));
  const auto normalize = [&](const Array& x, size_t scale) {
    return rms_normalize(node, x) * wide_input(node, scale, subrange(key.shape(), 2));
  };
  const Array products = normalize(key, 3) * normalize(wide_input(node, 1, key.shape()), 4);
  const Array gate = map(
      [&](const Expr& sum) {
        const Expr score = sum / sqrt(cast(key.dim(3), sum.dtype()));
        const Expr root = sqrt(max(abs(score), kLeastMagnitude));
        return sigmoid(select(score < 0, -root, select(equal(score, 0), 0, root)));
      },
      reduce(Reduction::Sum, products, {3}));
  const Array value = wide_input(node, 2, {key.dim(0), key.dim(1), key.dim(3)});
  const Array y = gate * reshape(value, replaced(key.shape(), 2, 1));
  const DType dtype = node.input(0).dtype();
  return {cast(y, dtype), node.wants_output(1) ? cast(normalize(y, 5), dtype) : Array()};
}

/// Whether each element is among the `count` largest of the last axis. The first of equals wins.
Array is_among_largest(const Array& x, int64_t count) {
  return x.builder().compute(DType::Bool, x.shape(), [&](const Coordinates& i) {
    const Coordinates k = make_coordinates({x.dim(-1)});
    const Expr other = x.at(replaced(i, x.axis(-1), k[0]));
    const Expr is_ahead = (other > x.at(i)) | (equal(other, x.at(i)) & (Expr(k[0]) < i.back()));
    return reduce(Reduction::Sum, whole_ranges(k), cast(is_ahead, DType::I64)) < count;
  });
}

Array where(const Array& condition, const Array& x, double otherwise) {
  return map([&](const Expr& holds, const Expr& kept) { return select(holds, kept, otherwise); },
             condition, x);
}

/// DeepSeek-V3's router, which takes the best experts of the best groups.
Results group_router(OnnxNode& node) {
  constexpr double kLeastWeight = 1e-20;
  const Array given = node.input(0);
  Array logits = reshape(widen(given), {product(leading(given)), given.dim(-1)});
  if (node.has_input(2))
    logits = matmul(logits, transpose(widen(ranked_input(node, 2, 2)), {1, 0}));
  const Array weights = map(sigmoid, logits);
  const Array scores = weights + wide_input(node, 1, {logits.dim(1)});

  const int64_t groups = count_attribute(node, "n_group", 1);
  const Dim size = divide_evenly(node.builder(), logits.dim(1), groups, "the number of experts");
  const Array grouped = reshape(scores, {logits.dim(0), groups, size});
  const Array counted = is_among_largest(grouped, count_attribute(node, "group_topk", 2));
  const Array group_scores = reduce(Reduction::Sum, where(counted, grouped, 0), {2}, false);
  const Array is_open =
      reshape(is_among_largest(group_scores, count_attribute(node, "topk_group", 1)),
              {logits.dim(0), groups, 1});
  const Array candidates = reshape(where(is_open, grouped, -INFINITY), logits.shape());
  const Array routed =
      where(is_among_largest(candidates, count_attribute(node, "top_k")),
            log(combine(Op::Max, weights, kLeastWeight)), node.real("router_sentinel", -10000));
  return {cast(routed, given.dtype()), scores, weights};
}

constexpr auto kOperators = std::to_array<Operator>({
    {"com.microsoft.BranchwiseRMSNorm", branchwise_rms_norm},
    {"com.microsoft.EngramGate", engram_gate},
    {"com.microsoft.GatedAdd", gated_add},
    {"com.microsoft.GatedRMSNorm", gated_rms_norm},
    {"com.microsoft.HyperConnectionPostMix", hyper_connection_post_mix},
    {"com.microsoft.HyperConnectionPreMix", hyper_connection_pre_mix},
    {"com.microsoft.LinearAttentionGate", linear_attention_gate},
    {"com.microsoft.MoEGroupRouter", group_router},
    {"com.microsoft.ScaledSiLU", scaled_silu},
});

}  // namespace

std::span<const Operator> microsoft_gates_operators() { return kOperators; }

}  // namespace oj
