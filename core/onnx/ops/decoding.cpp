// ONNX Runtime's operators for one step of a decoder.
#include <array>
#include <cmath>

#include "core/onnx/build/complex.h"
#include "core/onnx/build/indices.h"
#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

/// MultiHeadAttention with its inputs in another order, and a cache that is always a shared buffer.
Results decoder_masked_attention(OnnxNode& node) {
  Builder& builder = node.builder();
  Array query = ranked_input(node, 0, 3);
  Array key = node.optional_input(1);
  Array value = node.optional_input(2);
  if (!key) {
    const Dim width = divide_evenly(builder, query.dim(2), 3, "the width of the packed input");
    key = slice(query, 2, width, width);
    value = slice(query, 2, 2 * width, width);
    query = slice(query, 2, 0, width);
  }
  const bool shares_buffer = node.flag("past_present_share_buffer");
  if (node.has_input(5) && !(shares_buffer && node.has_input(7)))
    invalid_model("a past needs 'past_present_share_buffer' and past_sequence_length");
  node.ignore("output_qk");
  if (node.has_input(8) && node.has_input(5)) {
    const Dim beams = node.has_input(9) ? ranked_input(node, 9, 3).dim(1) : 1;
    builder.require_equal(builder.read(reshape(node.input(8), {})).front(), beams,
                          "beam_width, going by cache_indirection,");
  }
  OnnxNode::Description attention{
      .type = "MultiHeadAttention",
      .opset = 1,
      .inputs = {query, key, value},
      .wanted_outputs = {true, true, true, node.wants_output(3)},
      .attributes = copy_attributes(node, {"num_heads", "scale", "mask_filter_value"})};
  for (const size_t input : {10, 3, 4, 5, 6, 7, 9})
    attention.inputs.push_back(node.optional_input(input));
  return lower_operator(*operator_table().at("com.microsoft.MultiHeadAttention"), builder,
                        std::move(attention));
}

Results ngram_repeat_block(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array sequences = cast(ranked_input(node, 0, 2), DType::I64);
  const Array scores = ranked_input(node, 1, 2);
  builder.require_equal(scores.dim(0), sequences.dim(0), "the batch size of the scores");
  const Array sizes = builder.from_dims({count_attribute(node, "ngram_size"), scores.dim(1)});
  const Array repeats = builder.call("repeating_tokens", {}, {sequences, sizes},
                                     {Type::tensor(DType::Bool, scores.shape())})[0];
  return map([](const Expr& score, const Expr& repeat) { return select(repeat, -INFINITY, score); },
             scores, repeats);
}

/// The predicted tokens up to and including the first that differs from the source after `matched`.
Array accepted_tokens(const Array& source, const Array& predicted, const Array& matched) {
  Builder& builder = source.builder();
  const Dim begin = at_least(builder, builder.read(matched).front(), 0, "prev_suffix_match_idx");
  const Dim rest = at_least(builder, source.size() - begin, 0, "the rest of the source");
  builder.require_equal(predicted.size(), rest + 1, "the number of predicted tokens");
  const Array forks = builder.compute(DType::I64, {rest + 1}, [&](const Coordinates& i) {
    const Expr in_source = Expr(i[0]) < rest;
    return select(in_source & equal(predicted.at(i), source.at({begin + i[0]}, in_source)), rest,
                  i[0]);
  });
  const Dim fork = builder.read(reduce(Reduction::Min, forks, {0})).front();
  return slice(predicted, 0, 0, max(fork, 0) + 1);
}

/// For speculative decoding with the source as the draft.
Results bifurcation_detector(OnnxNode& node) {
  Builder& builder = node.builder();
  const auto tokens_input = [&](size_t index) {
    return cast(ranked_input(node, index, 1), DType::I64);
  };
  const Array source = tokens_input(0);
  const Array matched = reshape(node.input(2), {});
  const Array tokens =
      node.has_input(3)
          ? concat({tokens_input(1), accepted_tokens(source, tokens_input(3), matched)}, 0)
          : tokens_input(1);
  const int64_t shortest = count_attribute(node, "min_ngram_size", 1);
  const int64_t longest = count_attribute(node, "max_ngram_size", 3);
  if (longest < shortest) invalid_model("'max_ngram_size' must be at least 'min_ngram_size'");
  const Array position =
      builder.call("match_suffix", {}, {source, tokens, builder.from_dims({shortest, longest})},
                   {Type::tensor(DType::I64, {})})[0];
  return {tokens, reshape(position, node.input(2).shape())};
}

constexpr auto kOperators = std::to_array<Operator>({
    {"com.microsoft.BifurcationDetector", bifurcation_detector},
    {"com.microsoft.DecoderMaskedMultiHeadAttention", decoder_masked_attention},
    {"com.microsoft.NGramRepeatBlock", ngram_repeat_block},
});

}  // namespace

std::span<const Operator> decoding_operators() { return kOperators; }

}  // namespace oj
