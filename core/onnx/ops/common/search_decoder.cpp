#include "core/onnx/ops/common/search_decoder.h"

#include "core/onnx/build/indices.h"
#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

using Arrays = std::vector<Array>;

/// The inputs of a decoder that go by name. The first is the tokens, and all others are caches.
bool is_named_input(const Port& port) {
  return contains(
      std::initializer_list<std::string_view>{
          "position_ids", "attention_mask", "encoder_input_ids", "encoder_attention_mask",
          "encoder_hidden_states", "past_sequence_length", "beam_width", "cache_indirection"},
      port.name);
}

std::vector<Port> cache_inputs(const Subgraph& graph) {
  std::vector<Port> ports = subrange(graph.declared_inputs, 1);
  std::erase_if(ports, is_named_input);
  return ports;
}

int64_t declared_size(const Port& port, size_t axis) {
  return port.shape && axis < port.shape->size() ? (*port.shape)[axis].size : -1;
}

Array token_input(OnnxNode& node) {
  const Array tokens = cast(ranked_input(node, 0, 2), DType::I32);
  node.builder().check(is_less(0, tokens.dim(1)), "the input must have at least one token");
  return tokens;
}

/// 1 for each token that is not padding, and otherwise 0.
Array real_tokens(const Array& tokens, int64_t padding) {
  return map([&](const Expr& token) { return cast(~equal(token, padding), DType::I32); }, tokens);
}

Array running_total(const Array& x) {
  return apply_operator("CumSum", {x, x.builder().constant(Tensor::scalar(int64_t{1}))}, {});
}

Array mask_or(const Array& given, const Array& fallback) {
  if (!given) return fallback;
  return cast(require_shape(given, fallback.shape(), "the attention mask"), DType::I32);
}

Array start_tokens(OnnxNode& node, const Dim& batch) {
  const int64_t start = node.integer("decoder_start_token_id", -1);
  if (start < 0) invalid_model("attribute 'decoder_start_token_id' must name a token");
  return filled(node.builder(), DType::I32, {batch, 1}, start);
}

Arrays lower_graph(Builder& builder, const Subgraph& graph, const Arrays& arguments) {
  if (arguments.size() != graph.declared_inputs.size()) {
    invalid_model("a sub-graph must have {} inputs, but has {}", arguments.size(),
                  graph.declared_inputs.size());
  }
  Arrays results = map_to_vector(graph.lower(builder, arguments), with_rank);
  for (const Array& result : results) {
    if (!result.type().is_tensor())
      invalid_model("a sub-graph must give tensors, but gives {}", result.type());
  }
  if (results.empty()) invalid_model("a sub-graph has no outputs");
  return results;
}

}  // namespace

SearchDecoder::SearchDecoder(OnnxNode& node, const Settings& settings)
    : settings_(settings),
      decoder_(node.graph("decoder")),
      padding_(node.integer("pad_token_id")),
      vocabulary_(node.integer("vocab_size", -1)),
      shares_buffer_(
          std::ranges::count(decoder_.declared_inputs, "past_sequence_length", &Port::name) > 0),
      batch_(node.input(0).dim(0)) {
  if (decoder_.declared_inputs.empty() || decoder_.declared_outputs.size() < 2)
    invalid_model("the decoder must take tokens, and give logits and a cache");
  node.ignore("decoder_start_token_id");
  switch (settings.family) {
    case Family::Gpt: start_gpt(node); break;
    case Family::T5: start_t5(node); break;
    case Family::Whisper: start_whisper(node); break;
  }
  prompt_ = for_each_beam(prompt_);
  for (auto& [name, value] : encoded_) value = for_each_beam(value);
  for (Array& value : cross_cache_) value = for_each_beam(value);
}

// Positions count the tokens that are not padding, whatever mask is given.
void SearchDecoder::start_gpt(OnnxNode& node) {
  Builder& builder = node.builder();
  prompt_ = token_input(node);
  const Array is_real = real_tokens(prompt_, padding_);
  const Array mask = mask_or(settings_.attention_mask, is_real);
  Feed named = buffer_inputs(builder, 1, 0);
  named["position_ids"] = (running_total(is_real) - 1) * is_real;
  named["attention_mask"] = mask;
  const Subgraph& graph = node.has("init_decoder") ? node.graph("init_decoder") : decoder_;
  keep_first_step(run(graph, prompt_, named, empty_cache(builder, graph, batch_)));
  prompt_mask_ = for_each_beam(mask);
  prompt_lengths_ = for_each_beam(reduce(Reduction::Sum, is_real, {1}));
}

// Without a mask, only padding on the left is hidden: the final token may be the same as padding.
void SearchDecoder::start_t5(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array source = token_input(node);
  const Array mask = mask_or(settings_.attention_mask,
                             combine(Op::Min, running_total(real_tokens(source, padding_)), 1));
  prompt_ = start_tokens(node, batch_);
  encoded_ = {{"encoder_input_ids", source}, {"encoder_attention_mask", mask}};
  const Subgraph& encoder = node.graph("encoder");
  if (encoder.declared_inputs.size() != 2)
    return start_from_encoder(lower_graph(builder, encoder, {source, mask, prompt_}));

  // This encoder gives just the cache of cross-attention, and leaves the first step to the decoder.
  cross_cache_ = lower_graph(builder, encoder, {source, mask});
  Feed named = buffer_inputs(builder, 1, 0);
  named.insert(encoded_.begin(), encoded_.end());
  const Arrays caches = concatenated(empty_cache(builder, decoder_, batch_), cross_cache_);
  keep_first_step(run(decoder_, prompt_, named, caches));
}

void SearchDecoder::start_whisper(OnnxNode& node) {
  const Array& given = settings_.decoder_input_ids;
  prompt_ =
      given ? cast(require_shape(given, {batch_, given.dim(-1)}, "decoder_input_ids"), DType::I32)
            : start_tokens(node, batch_);
  start_from_encoder(
      lower_graph(node.builder(), node.graph("encoder"), {ranked_input(node, 0, 3), prompt_}));
}

/// From an encoder that also takes the first step. It gives the logits, its hidden states, the
/// cache of self-attention and that of cross-attention.
void SearchDecoder::start_from_encoder(const Arrays& results) {
  const size_t first_cross = 1 + decoder_.declared_outputs.size();
  if (results.size() < first_cross) {
    invalid_model("the encoder must have at least {} outputs, but has {}", first_cross,
                  results.size());
  }
  encoded_["encoder_hidden_states"] = results[1];
  cross_cache_ = subrange(results, first_cross);
  keep_first_step({last_logits(results[0], batch_), subrange(results, 2, first_cross)});
}

// The beams of a prompt are all alike so far, so the first step has run on just one of them.
void SearchDecoder::keep_first_step(const Step& step) {
  first_.logits = for_each_beam(step.logits);
  const std::vector<Port> ports = cache_inputs(decoder_);
  if (step.cache.size() + 1 != decoder_.declared_outputs.size() || step.cache.size() > ports.size())
    invalid_model("the sub-graphs do not agree on the number of layers");
  for (size_t layer = 0; layer < step.cache.size(); ++layer) {
    const Array& x = step.cache[layer];
    if (x.rank() != position_axis() + 2) invalid_model("a cache cannot be {}", x.type());
    const Dim& length = x.shape()[position_axis()];
    Shape shape = x.shape();
    for (const size_t axis : {position_axis() - 1, position_axis() + 1}) {
      if (const int64_t size = declared_size(ports[layer], axis); size > 0) shape[axis] = size;
    }
    require_shape(x, shape, "a cache");
    if (shares_buffer_) shape[position_axis()] = settings_.max_length;
    const Array padded = x.builder().compute(x.dtype(), shape, [&](const Coordinates& i) {
      return x.at(i, Expr(i[position_axis()]) < length);
    });
    first_.cache.push_back(for_each_beam(padded, row_axis()));
  }
}

Arrays SearchDecoder::empty_cache(Builder& builder, const Subgraph& graph, const Dim& rows) const {
  const size_t count = decoder_.declared_outputs.size() - 1;
  return map_to_vector(subrange(cache_inputs(graph), 0, count), [&](const Port& port) {
    const int64_t heads = declared_size(port, position_axis() - 1);
    const int64_t channels = declared_size(port, position_axis() + 1);
    if (std::min(heads, channels) < 1 || std::max(heads, channels) > kMaxExtent ||
        !is_float(port.dtype)) {
      invalid_model("the decoder's input '{}' must declare its heads and their size, but is {}",
                    port.name, describe_type(port));
    }
    const Shape shape{rows, heads, shares_buffer_ ? settings_.max_length : 0, channels};
    return filled(builder, port.dtype, concatenated(Shape(row_axis(), 2), shape), 0);
  });
}

// The cache itself is reordered at each step, so every beam finds its past in its own row.
SearchDecoder::Feed SearchDecoder::buffer_inputs(Builder& builder, const Dim& beams,
                                                 const Dim& past_length) const {
  if (!shares_buffer_) return {};
  const auto own_beam = [](const Coordinates& i) { return Expr(i[1]); };
  return {{"past_sequence_length", builder.from_elements(DType::I32, {1}, {past_length})},
          {"beam_width", builder.from_elements(DType::I32, {1}, {beams})},
          {"cache_indirection",
           builder.compute(DType::I32, {batch_, beams, settings_.max_length}, own_beam)}};
}

SearchDecoder::Step SearchDecoder::run(const Subgraph& graph, const Array& tokens,
                                       const Feed& named, const Arrays& caches) const {
  if (const size_t taken = cache_inputs(graph).size(); taken != caches.size())
    invalid_model("the decoder must take {} caches, but takes {}", caches.size(), taken);
  Arrays arguments{tokens};
  auto cache = caches.begin();
  for (const Port& port : subrange(graph.declared_inputs, 1)) {
    if (is_named_input(port) && !named.contains(port.name))
      invalid_model("there is nothing to give to the decoder's input '{}'", port.name);
    arguments.push_back(is_named_input(port) ? named.at(port.name) : *cache++);
  }
  const Arrays results = lower_graph(tokens.builder(), graph, arguments);
  return {last_logits(results[0], tokens.dim(0)), subrange(results, 1)};
}

Array SearchDecoder::last_logits(const Array& logits, const Dim& rows) const {
  Builder& builder = logits.builder();
  if (logits.rank() != 3) invalid_model("the logits must have rank 3, but are {}", logits.type());
  const Dim vocabulary = first_.logits     ? first_.logits.dim(1)
                         : vocabulary_ > 0 ? Dim(vocabulary_)
                                           : logits.dim(2);
  builder.require_equal(logits.dim(0), rows, "the number of rows of the logits");
  builder.check(is_less(0, logits.dim(1)) * is_less(0, vocabulary), "the logits are empty");
  builder.check(is_less_equal(vocabulary, logits.dim(2)),
                "the vocabulary has {} tokens, but there are logits for {}",
                {vocabulary, logits.dim(2)});
  return builder.compute(DType::F32, {rows, vocabulary}, [&](const Coordinates& i) {
    return logits.at({i[0], logits.dim(1) - 1, i[1]});
  });
}

Array SearchDecoder::for_each_beam(const Array& x, size_t axis) const {
  x.builder().require_equal(x.dim(static_cast<int64_t>(axis)), batch_, "the batch size");
  const Shape shape = replaced(x.shape(), axis, batch_ * settings_.beams);
  return x.builder().compute(x.dtype(), shape, [&](const Coordinates& i) {
    return x.at(replaced(i, axis, floor_div(i[axis], settings_.beams)));
  });
}

SearchDecoder::Step SearchDecoder::next_step(const Array& sequences, const Arrays& cache,
                                             const Array& parents) const {
  Builder& builder = sequences.builder();
  const auto inside = [&](const Array& x) { return builder.refine(x.value()); };
  const Dim& rows = prompt_.dim(0);
  const Dim last = max(sequences.dim(1) - 1, 0);

  // Each carried value has sizes of its own. Spelling them alike lets the decoder's shapes fold.
  const Dim length = shares_buffer_ ? settings_.max_length
                                    : cache.front().dim(static_cast<int64_t>(position_axis()));
  Arrays caches;
  for (size_t layer = 0; layer < cache.size(); ++layer) {
    const Shape shape = replaced(first_.cache[layer].shape(), position_axis(), length);
    const Array past = require_shape(with_rank(cache[layer]), shape, "a cache");
    caches.push_back(builder.compute(past.dtype(), shape, [&](const Coordinates& i) {
      if (!parents) return past.at(i);
      return load(past.value(), with_index(i, row_axis(), parents.at({i[row_axis()]})));
    }));
  }
  append(caches, map_to_vector(cross_cache_, inside));

  Feed named = buffer_inputs(builder, settings_.beams, last);
  for (const auto& [name, value] : encoded_) named[name] = inside(value);
  if (settings_.family == Family::Gpt) {
    const Dim& given = prompt_.dim(1);
    named["position_ids"] = inside(prompt_lengths_) + Expr(last - given);
    const Shape shape{rows, (shares_buffer_ ? last : length) + 1};
    named["attention_mask"] = builder.compute(DType::I32, shape, [&](const Coordinates& i) {
      const Expr in_prompt = Expr(i[1]) < given;
      return select(in_prompt, prompt_mask_.at(i, in_prompt), 1);
    });
  }
  // An encoder-decoder takes the whole sequence, unless it declares that it takes one token.
  const bool takes_one =
      settings_.family == Family::Gpt || declared_size(decoder_.declared_inputs[0], 1) == 1;
  return run(decoder_, takes_one ? slice(sequences, 1, last, 1) : sequences, named, caches);
}

}  // namespace oj
