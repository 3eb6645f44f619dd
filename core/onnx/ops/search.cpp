// ONNX Runtime's text generation: beam search, greedy search and sampling. Each is a Loop that runs
// a decoder and picks a token, after a first step on the prompt.
#include <array>

#include "core/onnx/build/control_flow.h"
#include "core/onnx/build/indices.h"
#include "core/onnx/ops/common/operands.h"
#include "core/onnx/ops/common/search_decoder.h"

namespace oj {
namespace {

using Arrays = std::vector<Array>;
using Family = SearchDecoder::Family;

// All beams but the first begin with this score, or they would all pick the same tokens.
constexpr double kUnusedBeamScore = -1e9;

Array number_input(OnnxNode& node, size_t index) {
  return node.has_input(index) ? reshape(node.input(index), {}) : Array();
}

Array mask_input(OnnxNode& node, size_t index, const Shape& shape) {
  return node.has_input(index) ? cast(shaped_input(node, index, shape), DType::I32) : Array();
}

Dim count_input(OnnxNode& node, size_t index, std::string_view what) {
  const Array count = reshape(node.input(index), {});
  return at_least(node.builder(), node.builder().read(count).front(), 1, what);
}

Family read_family(OnnxNode& node, Family fallback) {
  const int64_t number = node.integer("model_type", static_cast<int64_t>(fallback));
  if (number < 0 || number > static_cast<int64_t>(Family::Whisper))
    invalid_model("attribute 'model_type' must be 0, 1 or 2, but is {}", number);
  return static_cast<Family>(number);
}

/// The indices of the `count` highest scores of each row, best first.
Array best_indices(const Array& scores, const Dim& count) {
  Builder& builder = scores.builder();
  return builder.call("smallest", {},
                      {apply(Op::Not, order_keys(scores)), builder.from_dims({count})},
                      {Type::tensor(DType::I64, {scores.dim(0), count})})[0];
}

/// The penalties and bans that apply to the next token's scores. Any of the arrays may be absent.
struct LogitsProcessors {
  Array min_length, repetition_penalty, vocabulary_mask, first_token_mask;
  Array temperature, presence_mask, uses_timestamps;
  Attributes attributes;

  /// `masks` is the input that holds the vocabulary's mask, before that of the first token.
  LogitsProcessors(OnnxNode& node, const SearchDecoder& decoder, size_t penalty, size_t masks)
      : min_length(number_input(node, 2)), repetition_penalty(number_input(node, penalty)) {
    const Dim& vocabulary = decoder.first_step().logits.dim(1);
    vocabulary_mask = mask_input(node, masks, {vocabulary});
    first_token_mask = mask_input(node, masks + 1, {node.input(0).dim(0), vocabulary});
    for (const char* name : {"eos_token_id", "no_repeat_ngram_size"})
      attributes[name] = Tensor::scalar(node.integer(name, 0));
  }

  Array operator()(const Array& scores, const Array& sequences, bool is_first) const {
    return scores.builder().call(
        "process_logits", attributes,
        {scores, sequences, min_length, repetition_penalty, vocabulary_mask,
         is_first ? first_token_mask : Array(), temperature, presence_mask, uses_timestamps},
        {scores.type()})[0];
  }
};

/// What a search has after each token. The sequences are int32 [row, position].
struct SearchState {
  Array sequences;
  Array is_done;  ///< For each prompt.
  Array parents;  ///< The row that each beam came from; absent without beams.
  Arrays rest;
  Array scores;  ///< Of every candidate for the latest token, if they are to be kept.

  Arrays carried() const {
    return concatenated(parents ? Arrays{sequences, is_done, parents} : Arrays{sequences, is_done},
                        rest);
  }

  /// The converse of `carried`, for a state like this one.
  SearchState like(const Arrays& values) const {
    return {values[0], values[1], parents ? values[2] : Array(),
            subrange(values, parents ? 3 : 2, carried().size())};
  }

  Array goes_on() const {
    return combine(Op::Equal, reduce(Reduction::Min, cast(is_done, DType::I32), {0}, false), 0);
  }
};

using PickToken = FunctionRef<SearchState(const SearchState&, const Array& logits, bool is_first)>;

/// Picks tokens until every prompt is done or the sequences are full. The final state has the
/// scores of all the steps, and zeros for those that were not taken.
SearchState generate(const SearchDecoder& decoder, const Dim& max_length, const SearchState& start,
                     PickToken pick) {
  Builder& builder = start.sequences.builder();
  const Dim& given = decoder.prompt().dim(1);
  builder.check(is_less(given, max_length),
                "max_length is {}, but the prompt has {} tokens already", {max_length, given});
  const SearchState first = pick(start, decoder.first_step().logits, true);
  const Arrays initial = concatenated(first.carried(), decoder.first_step().cache);
  const size_t count = first.carried().size();

  Subgraph body{.declared_outputs = {Type::tensor(DType::Bool, {})}};
  for (const Array& value : initial) body.declared_outputs.push_back(value.type());
  if (first.scores) body.declared_outputs.push_back(first.scores.type());
  body.lower = [&](Builder&, const Arrays& arguments) {
    const SearchState before = first.like(subrange(arguments, 2));
    const SearchDecoder::Step step =
        decoder.next_step(before.sequences, subrange(arguments, 2 + count), before.parents);
    const SearchState after = pick(before, step.logits, false);
    Arrays results = concatenated(concatenated({after.goes_on()}, after.carried()), step.cache);
    if (after.scores) results.push_back(after.scores);
    return results;
  };
  const Array trips = builder.from_elements(DType::I64, {}, {max_length - given - 1});
  const Arrays results = build_loop(builder, trips, first.goes_on(), initial, body);

  SearchState last = first.like(results);
  if (!first.scores) return last;
  const Array& later = results.back();
  const auto score = [&](const Coordinates& i) {
    const Expr is_later = in_range(i[0] - 1, later.dim(0));
    return select(equal(i[0], 0), first.scores.at(subrange(i, 1)),
                  later.at(replaced(i, 0, i[0] - 1), is_later));
  };
  last.scores =
      builder.compute(DType::F32, concatenated({max_length - given}, first.scores.shape()), score);
  return last;
}

/// A search with one sequence for each prompt. `choose` gives a token for each row of scores.
Array single_sequences(OnnxNode& node, const SearchDecoder& decoder, const Dim& max_length,
                       const LogitsProcessors& process,
                       FunctionRef<Array(const Array& scores, const Array& sequences)> choose) {
  Builder& builder = node.builder();
  const int64_t end = node.integer("eos_token_id");
  const int64_t padding = node.integer("pad_token_id");
  const Dim& rows = decoder.prompt().dim(0);
  const auto pick = [&](const SearchState& state, const Array& logits, bool is_first) {
    const Array scores = process(logits, state.sequences, is_first);
    const Array chosen = cast(reshape(choose(scores, state.sequences), {rows}), DType::I32);
    const Array is_done = combine(Op::Or, state.is_done, combine(Op::Equal, chosen, end));
    const Array tokens =
        map([&](const Expr& token, const Expr& done) { return select(done, padding, token); },
            chosen, is_done);
    return SearchState{concat({state.sequences, reshape(tokens, {rows, 1})}, 1), is_done};
  };
  const SearchState start{decoder.prompt(), filled(builder, DType::Bool, {rows}, false)};
  const Array sequences = generate(decoder, max_length, start, pick).sequences;
  return builder.compute(DType::I32, {rows, max_length}, [&](const Coordinates& i) {
    const Expr is_there = Expr(i[1]) < sequences.dim(1);
    return select(is_there, sequences.at(i, is_there), padding);
  });
}

SearchDecoder::Settings single_beam(OnnxNode& node) {
  return {read_family(node, Family::Gpt), 1, count_input(node, 1, "max_length"),
          node.optional_input(6)};
}

Results greedy_search(OnnxNode& node) {
  const SearchDecoder::Settings settings = single_beam(node);
  const SearchDecoder decoder(node, settings);
  return single_sequences(
      node, decoder, settings.max_length, {node, decoder, 3, 4},
      [](const Array& scores, const Array&) { return best_indices(scores, 1); });
}

Results sampling(OnnxNode& node) {
  const SearchDecoder::Settings settings = single_beam(node);
  const SearchDecoder decoder(node, settings);
  LogitsProcessors process(node, decoder, 3, 4);
  process.temperature = node.builder().constant(Tensor::scalar(node.real("temperature", 1)));
  process.presence_mask = mask_input(node, 7, decoder.first_step().logits.shape());
  process.attributes["presence_penalty"] = Tensor::scalar(node.real("presence_penalty", 0));
  const Attributes attributes{
      {"top_p", Tensor::scalar(node.real("top_p", 0))},
      {"filter_value", Tensor::scalar(node.real("filter_value", -1e20))},
      {"min_tokens_to_keep", Tensor::scalar(node.integer("min_tokens_to_keep", 0))},
      {"custom", Tensor::scalar(node.flag("custom"))}};
  const Array seed = number_input(node, 8);
  const auto draw = [&](const Array& scores, const Array& sequences) {
    Builder& builder = scores.builder();
    const Array step = builder.from_dims({sequences.dim(1) - decoder.prompt().dim(1)});
    return builder.call("sample_top_p", attributes, {scores, step, seed},
                        {Type::tensor(DType::I64, {scores.dim(0)})})[0];
  };
  return single_sequences(node, decoder, settings.max_length, process, draw);
}

// Input 13, extra_decoding_ids, has no effect in ONNX Runtime on a CPU, and so none here.
void read_whisper_options(OnnxNode& node, LogitsProcessors& process) {
  process.uses_timestamps = number_input(node, 11);
  process.temperature = number_input(node, 14);
  for (const char* name :
       {"decoder_start_token_id", "translate_token_id", "transcribe_token_id",
        "start_of_lm_token_id", "no_timestamps_token_id", "beginning_timestamp_token_id"}) {
    process.attributes[name] = Tensor::scalar(node.integer(name, -1));
  }
  node.ignore("no_speech_token_id");
  refuse_flags(node, {"decoder_output_cross_qk"});
}

/// For each prompt, the probability that the first token says that there is no speech.
Array no_speech_probability(OnnxNode& node, const Array& logits, const Dim& beams) {
  const Array probabilities = softmax(logits, {1});
  const int64_t token = node.integer("no_speech_token_id");
  return node.builder().compute(DType::F32, {node.input(0).dim(0)}, [&](const Coordinates& i) {
    return probabilities.gather({i[0] * beams, token});
  });
}

Results beam_search_of(OnnxNode& node, Family fallback) {
  Builder& builder = node.builder();
  const Family family = read_family(node, fallback);
  const Dim max_length = count_input(node, 1, "max_length");
  const Dim beams = count_input(node, 3, "num_beams");
  const Dim returned = count_input(node, 4, "num_return_sequences");
  builder.check(is_less_equal(returned, beams), "num_return_sequences is {}, but num_beams only {}",
                {returned, beams});
  const SearchDecoder decoder(
      node, {family, beams, max_length, node.optional_input(9), node.optional_input(10)});
  LogitsProcessors process(node, decoder, 6, 7);
  if (family == Family::Whisper) read_whisper_options(node, process);
  const Dim batch = node.input(0).dim(0);
  const Dim rows = decoder.prompt().dim(0);
  const Dim vocabulary = decoder.first_step().logits.dim(1);
  builder.check(is_less(1, vocabulary), "a beam search needs at least two tokens to choose from");
  const Array length_penalty = number_input(node, 5);
  const int64_t padding = node.integer("pad_token_id");
  const Attributes attributes{{"eos_token_id", Tensor::scalar(node.integer("eos_token_id"))},
                              {"pad_token_id", Tensor::scalar(padding)},
                              {"early_stopping", Tensor::scalar(node.flag("early_stopping"))}};

  // The routines' state; routines/beams.cpp has what it means.
  const auto first_score = [&](const Coordinates& i) {
    return select(equal(mod(i[0], beams), 0), 0.0, kUnusedBeamScore);
  };
  const SearchState start{
      decoder.prompt(),
      filled(builder, DType::Bool, {batch}, false),
      filled(builder, DType::I64, {rows}, 0),
      {builder.compute(DType::F32, {rows}, first_score),
       filled(builder, DType::I32, {batch, beams, max_length}, padding),
       filled(builder, DType::F32, {batch, beams}, 0), filled(builder, DType::I64, {batch}, 0)}};
  const auto pick = [&](const SearchState& state, const Array& logits, bool is_first) {
    const Array log_probabilities =
        apply_operator("LogSoftmax", {logits}, {{"axis", Tensor::scalar(int64_t{1})}});
    const Array scores =
        process(log_probabilities, state.sequences, is_first) + reshape(state.rest[0], {rows, 1});
    const Array candidates = reshape(scores, {batch, beams * vocabulary});
    auto types = map_to_vector(start.carried(), [](const Array& x) { return x.type(); });
    types[0].shape[1] = state.sequences.dim(1) + 1;
    const Arrays inputs{length_penalty, candidates, best_indices(candidates, 2 * beams)};
    SearchState next = state.like(logits.builder().call(
        "advance_beams", attributes, concatenated(state.carried(), inputs), types));
    if (node.wants_output(2)) next.scores = reshape(scores, {batch, beams, vocabulary});
    return next;
  };
  const SearchState last = generate(decoder, max_length, start, pick);

  const Arrays best =
      builder.call("finish_beams", {}, concatenated(last.carried(), {length_penalty}),
                   {start.rest[1].type(), start.rest[2].type()});
  const DType dtype = length_penalty ? length_penalty.dtype() : DType::F32;
  Arrays results{
      slice(best[0], 1, 0, returned), cast(slice(best[1], 1, 0, returned), dtype), {}, {}, {}};
  if (last.scores) results[2] = cast(last.scores, dtype);
  if (node.wants_output(4))
    results[4] = cast(no_speech_probability(node, decoder.first_step().logits, beams), dtype);
  return results;
}

Results beam_search(OnnxNode& node) { return beam_search_of(node, Family::Gpt); }
Results whisper_beam_search(OnnxNode& node) { return beam_search_of(node, Family::Whisper); }

constexpr auto kOperators = std::to_array<Operator>({
    {"com.microsoft.BeamSearch", beam_search},
    {"com.microsoft.GreedySearch", greedy_search},
    {"com.microsoft.Sampling", sampling},
    {"com.microsoft.WhisperBeamSearch", whisper_beam_search},
});

}  // namespace

std::span<const Operator> search_operators() { return kOperators; }

}  // namespace oj
