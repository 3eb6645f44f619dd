// ONNX Runtime's mixtures of experts. A token costs the work of the experts that it is routed to,
// and no weights of the others are read.
#include <array>
#include <cmath>

#include "core/onnx/build/control_flow.h"
#include "core/onnx/build/indices.h"
#include "core/onnx/ops/common/activations.h"
#include "core/onnx/ops/common/operands.h"
#include "core/onnx/ops/common/packed_matrices.h"

namespace oj {
namespace {

constexpr int kByteBits = 8;

// From this many tokens for each expert on, they go through it together. Codes must be decoded for
// that, and are quick to read again for each token.
constexpr int64_t kTokensWorthTiles = 3;
constexpr int64_t kTokensWorthDecoding = 12;

enum class Activation : uint8_t { Relu, Gelu, Silu, Identity, SwiGlu, GeGlu };

bool is_gated(Activation activation) { return activation >= Activation::SwiGlu; }

/// One of the two layers of all the experts. The bias may be absent.
struct Layer {
  PackedMatrices weights;
  Array bias;
};

/// Both are [token, choice].
struct Routes {
  Array experts;
  Array weights;
};

struct LayerSizes {
  Dim experts, columns, depth;
};

Activation read_activation(OnnxNode& node) {
  const auto activation = static_cast<Activation>(
      node.choice("activation_type", {"relu", "gelu", "silu", "identity", "swiglu", "geglu"}));
  if (node.integer("swiglu_fusion", 0) != 1 && is_gated(activation))
    unsupported("a gated activation is not supported unless attribute 'swiglu_fusion' is 1");
  refuse_flags(node, {"swiglu_limit_after_activation"});
  return activation;
}

Array activate(OnnxNode& node, const Array& x) {
  const double alpha = node.real("activation_alpha", 1);
  const double beta = node.real("activation_beta", 0);
  const double limit = node.real("swiglu_limit", INFINITY);
  const Activation activation = read_activation(node);
  switch (activation) {
    case Activation::Relu: return map(relu, x);
    case Activation::Gelu: return map(tanh_gelu, x);
    case Activation::Silu: return map([](const Expr& element) { return swish(element, 1); }, x);
    case Activation::Identity: return x;
    default: break;
  }
  const Dim width = floor_div(x.dim(1), 2);
  return map(
      [&](const Expr& gate, const Expr& linear) {
        if (activation == Activation::GeGlu) return tanh_gelu(gate) * linear;
        return swish(min(gate, limit), alpha) * (clamp(linear, -limit, limit) + beta);
      },
      slice(x, 1, 0, width, 2), slice(x, 1, 1, width, 2));
}

/// The experts with the `k` highest scores. Of equal ones ONNX Runtime takes the last.
Array choose_experts(OnnxNode& node, const Array& scores) {
  Builder& builder = node.builder();
  node.ignore("use_sparse_mixer");  // As ONNX Runtime does on a CPU.
  const int64_t k = count_attribute(node, "k", 1);
  const Dim& experts = scores.dim(1);
  builder.check(is_less_equal(k, experts), "cannot choose {} experts of {}", {k, experts});
  const Array keys = apply(Op::Not, order_keys(slice(scores, 1, experts - 1, experts, -1)));
  return (experts - 1) - builder.call("smallest", {}, {keys, builder.from_dims({k})},
                                      {Type::tensor(DType::I64, {scores.dim(0), k})})[0];
}

Array of_chosen(const Array& scores, const Array& experts) {
  return scores.builder().compute(scores.dtype(), experts.shape(), [&](const Coordinates& i) {
    return load(scores.value(), {i[0], experts.at(i)});
  });
}

Array normalize_if_asked(OnnxNode& node, const Array& weights) {
  if (!node.flag("normalize_routing_weights")) return weights;
  const auto share = [](const Expr& x, const Expr& sum) {
    return select(equal(sum, 0), 0, x / sum);
  };
  return map(share, weights, reduce(Reduction::Sum, weights, {1}));
}

class Mixture {
 public:
  Mixture(OnnxNode& node, Layer first, Layer second, Routes routes)
      : node_(node),
        first_(std::move(first)),
        second_(std::move(second)),
        routes_(std::move(routes)) {}

  /// For a few tokens: each choice of each is a row of its own.
  Array token_by_token(const Array& x) const {
    Builder& builder = x.builder();
    const Dim k = routes_.experts.dim(1);
    const auto expert = [&](const Dim& row) {
      return routes_.experts.at({floor_div(row, k), mod(row, k)});
    };
    const auto project = [&](const Array& rows, const Layer& layer) {
      return add_bias(multiply_row_by_row(rows, layer.weights, expert), layer, expert);
    };
    const Shape choices{x.dim(0), k, x.dim(1)};
    const Array rows =
        reshape(expand(reshape(x, {x.dim(0), 1, x.dim(1)}), choices), {x.dim(0) * k, x.dim(1)});
    const Array y = reshape(project(activate(node_, project(rows, first_)), second_), choices);
    const Array weights = reshape(builder.refine(routes_.weights.value()), {x.dim(0), k, 1});
    return reduce(Reduction::Sum, y * weights, {1}, false);
  }

  /// For many: a loop over the experts that have tokens, with a matrix product for each layer.
  Array expert_by_expert(const Array& x) const {
    Builder& builder = x.builder();
    const Array chosen = apply_operator("Unique", {builder.refine(routes_.experts.value())},
                                        {{"sorted", Tensor::scalar(true)}});
    const Subgraph body{.lower = [&](Builder& inner, const std::vector<Array>& arguments) {
      const Array expert = take(inner.refine(chosen.value()), 0, arguments[0]);
      return std::vector{arguments[1], add_expert(arguments[2], inner.refine(x.value()), expert)};
    }};
    const Array zeros = builder.compute(x.dtype(), x.shape(), [](const Coordinates&) { return 0; });
    return build_loop(builder, builder.from_dims({chosen.size()}), {}, {zeros}, body).front();
  }

 private:
  static Array add_bias(const Array& y, const Layer& layer, FunctionRef<Expr(const Dim&)> expert) {
    if (!layer.bias) return y;
    return y.builder().compute(y.dtype(), y.shape(), [&](const Coordinates& i) {
      return y.at(i) + cast(load(layer.bias.value(), {expert(i[0]), i[1]}), y.dtype());
    });
  }

  /// `sum` with what one expert gives the tokens that chose it.
  Array add_expert(const Array& sum, const Array& x, const Array& number) const {
    Builder& builder = x.builder();
    const Dim k = routes_.experts.dim(1);
    const auto flat = [&](const Array& a) {
      return reshape(builder.refine(a.value()), {a.size()});
    };
    const Expr expert = builder.read(number).front();
    const Array is_own =
        map([&](const Expr& chosen) { return equal(chosen, expert); }, flat(routes_.experts));
    const Array found = apply_operator("NonZero", {is_own}, {});
    const Array choices = reshape(found, {found.size()});
    const Array tokens = choices / k;
    const auto project = [&](const Array& rows, const Layer& layer) {
      return add_bias(multiply_tiled(rows, layer.weights, expert), layer,
                      [&](const Dim&) { return Expr(expert); });
    };
    const Array y = project(activate(node_, project(take(x, 0, tokens), first_)), second_);
    const Array weights = along_axis(take(flat(routes_.weights), 0, choices), 0, 2);
    return scatter(sum, tokens * x.dim(1), y * weights, "add");
  }

  OnnxNode& node_;
  Layer first_, second_;
  Routes routes_;
};

/// The sizes of both layers. `second` holds `fields` weights in an element. Early files give the
/// weights' last two sizes in the other order, for the same bytes.
std::array<LayerSizes, 2> read_sizes(OnnxNode& node, const Array& second, int fields) {
  const Dim experts = ranked_input(node, 1, 2).dim(1);
  const Dim hidden = node.input(0).dim(-1);
  const bool is_early =
      hidden.is_constant() && second.dim(1).is_constant() && second.dim(1) != hidden;
  const Dim inner = is_early ? second.dim(1) : second.dim(2) * fields;
  const int parts = is_gated(read_activation(node)) ? 2 : 1;
  return {{{experts, parts * inner, hidden}, {experts, hidden, inner}}};
}

Array read_logits(OnnxNode& node) {
  const Dim tokens = product(subrange(node.input(0).shape(), 0, node.input(0).axis(-1)));
  return widen(shaped_input(node, 1, {tokens, ranked_input(node, 1, 2).dim(1)}));
}

Array mix(OnnxNode& node, const Layer& first, const Layer& second, const Routes& routes) {
  const Array given = node.input(0);
  const int64_t enough = is_float(node.input(2).dtype()) ? kTokensWorthTiles : kTokensWorthDecoding;
  const Mixture mixture(node, first, second, routes);
  const Array y = choose_by_rows(
      reshape(widen(given), {routes.experts.dim(0), given.dim(-1)}),
      ceil_div(enough * node.input(1).dim(1), routes.experts.dim(1)),
      [&](const Array& x) { return mixture.token_by_token(x); },
      [&](const Array& x) { return mixture.expert_by_expert(x); });
  return cast(reshape(y, given.shape()), given.dtype());
}

Layer float_layer(OnnxNode& node, size_t input, const LayerSizes& sizes) {
  const Array weights = reshape(node.input(input), {sizes.experts, sizes.columns, sizes.depth});
  const auto weight = [weights](const PackedMatrices::Block& at, const Dim& word, int) {
    return load(weights.value(), {at.matrix, at.column, word});
  };
  const auto one = [](const PackedMatrices::Block&) { return Expr(1); };
  return {{sizes.columns, 1, sizes.depth, 1, weight, one},
          shaped_input(node, input + 1, {sizes.experts, sizes.columns})};
}

Results mixture_of_experts(OnnxNode& node) {
  refuse_inputs(node, {6, 7});
  const auto [first, second] = read_sizes(node, ranked_input(node, 4, 3), 1);
  const Array logits = read_logits(node);
  const Array experts = choose_experts(node, logits);
  return mix(node, float_layer(node, 2, first), float_layer(node, 4, second),
             {experts, normalize_if_asked(node, of_chosen(softmax(logits, {1}), experts))});
}

int read_bits(OnnxNode& node, std::string_view own_attribute) {
  const int64_t bits = node.integer(own_attribute, node.integer("expert_weight_bits", 4));
  if (bits != 2 && bits != 4 && bits != kByteBits)
    unsupported("weights of {} bits are not supported", bits);
  return static_cast<int>(bits);
}

/// [expert, column, block]. They are packed along the blocks, or with one scale for a column, along
/// the columns.
Array unpack_zero_points(const Array& packed, const Shape& shape, int bits) {
  const int fields = kByteBits / bits;
  const bool by_block = packed.rank() == 3;
  if (!by_block) packed.builder().require_equal(shape[2], 1, "the number of scales of a column");
  Shape stored = subrange(shape, 0, by_block ? 3 : 2);
  stored.back() = ceil_div(stored.back(), fields);
  require_shape(packed, stored, "the zero points");
  return packed.builder().compute(DType::U8, shape, [&](const Coordinates& i) {
    Coordinates byte = subrange(i, 0, stored.size());
    const Dim field = mod(byte.back(), fields);
    byte.back() = floor_div(byte.back(), fields);
    return (packed.at(byte) >> (field * bits)) & ((1 << bits) - 1);
  });
}

/// The codes are at `input`, with the scales and the bias after them.
Layer quantized_layer(OnnxNode& node, size_t input, const Array& packed_zeros,
                      const LayerSizes& sizes, int bits) {
  Builder& builder = node.builder();
  if (node.input(input).dtype() != DType::U8)
    invalid_model("expected packed bytes, but got {}", node.input(input).type());
  const int fields = kByteBits / bits;
  const Dim bytes = divide_evenly(builder, sizes.depth, fields, "the depth of an expert's layer");
  const Dim blocks = node.input(input + 1).rank() == 3 ? node.input(input + 1).dim(2) : 1;
  const Dim words = divide_evenly(builder, bytes, blocks, "the number of bytes in a column");
  const Shape shape{sizes.experts, sizes.columns, blocks};
  const Array codes = reshape(node.input(input), concatenated(shape, {words}));
  const Array scales = reshape(node.input(input + 1), shape);
  const Array zeros = packed_zeros ? unpack_zero_points(packed_zeros, shape, bits) : Array();
  const auto of_block = [](const Array& table, const PackedMatrices::Block& at) {
    return cast(load(table.value(), {at.matrix, at.column, at.block}), DType::F32);
  };
  const auto centred = [=](const PackedMatrices::Block& at, const Dim& word, int field) {
    const Expr byte = cast(load(codes.value(), {at.matrix, at.column, at.block, word}), DType::I32);
    const Expr zero = zeros ? of_block(zeros, at) : 1 << (bits - 1);
    return cast((byte >> (field * bits)) & ((1 << bits) - 1), DType::F32) - zero;
  };
  const auto scale = [=](const PackedMatrices::Block& at) { return of_block(scales, at); };
  return {{sizes.columns, blocks, words, fields, centred, scale},
          shaped_input(node, input + 2, {sizes.experts, sizes.columns})};
}

// Unlike MoE, it always takes the softmax over the chosen experts alone.
Results quantized_mixture_of_experts(OnnxNode& node) {
  refuse_inputs(node, {8, 9, 10, 13, 15, 16, 17, 18, 19, 20});
  if (const std::string type = node.string("quant_type", "int"); type != "int")
    unsupported("weights of the type '{}' are not supported", type);
  if (node.integer("weights_prepacked", -1) == 1)
    unsupported("weights that are packed for a GPU are not supported");
  // The scales' shape tells the size of a block, and products are in f32 at every level.
  for (const char* name :
       {"block_size", "accuracy_level", "fc3_expert_weight_bits", "normalize_routing_weights"})
    node.ignore(name);
  const int first_bits = read_bits(node, "fc1_expert_weight_bits");
  const int second_bits = read_bits(node, "fc2_expert_weight_bits");
  const auto [first, second] = read_sizes(node, ranked_input(node, 5, 3), kByteBits / second_bits);
  const Array logits = read_logits(node);
  const Array experts = choose_experts(node, logits);
  const Array given = shaped_input(node, 14, logits.shape());
  const Array weights = given ? normalize_if_asked(node, of_chosen(widen(given), experts))
                              : softmax(of_chosen(logits, experts), {1});
  return mix(node, quantized_layer(node, 2, node.optional_input(11), first, first_bits),
             quantized_layer(node, 5, node.optional_input(12), second, second_bits),
             {experts, weights});
}

constexpr auto kOperators = std::to_array<Operator>({
    {"com.microsoft.MoE", mixture_of_experts},
    {"com.microsoft.QMoE", quantized_mixture_of_experts},
});

}  // namespace

std::span<const Operator> microsoft_experts_operators() { return kOperators; }

}  // namespace oj
