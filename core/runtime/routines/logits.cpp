// What text generation does with the scores of the next token: penalties, bans and sampling.
#include <array>
#include <cmath>
#include <numeric>
#include <random>

#include "core/runtime/routine_support.h"

namespace oj {
namespace {

using Scores = std::span<float>;

// The score of a token that a search may not pick.
constexpr float kBanned = std::numeric_limits<float>::lowest();

// Whisper's first timestamp is at most a second into the audio.
constexpr int64_t kLatestFirstTimestamp = 50;

template <class T>
std::span<T> row_of(const Tensor& matrix, int64_t row) {
  const int64_t length = matrix.shape().back();
  return {matrix.data<T>() + row * length, static_cast<size_t>(length)};
}

double number_or(const Datum& input, double fallback) {
  return is_given(input) ? input.tensor.real_at(0) : fallback;
}

/// Bans the tokens from `begin` to `end` - 1, as far as there are such.
void ban(Scores scores, int64_t begin, int64_t end) {
  for (int64_t token = std::max<int64_t>(begin, 0); token < std::min(end, std::ssize(scores));
       ++token)
    scores[token] = kBanned;
}

void ban(Scores scores, int64_t token) {
  if (token >= 0 && token < std::ssize(scores)) scores[token] = kBanned;
}

/// Calls `function` on each token that would complete an n-gram that `sequence` has already.
template <class Token>
void for_each_repeat(std::span<Token> sequence, int64_t size, FunctionRef<void(int64_t)> function) {
  if (size < 1 || size > std::ssize(sequence)) return;
  const std::span<Token> tail = sequence.last(size - 1);
  for (int64_t begin = 0; begin + size <= std::ssize(sequence); ++begin) {
    if (std::ranges::equal(sequence.subspan(begin, size - 1), tail))
      function(sequence[begin + size - 1]);
  }
}

void penalize_repeats(Scores scores, std::span<int32_t> sequence, float penalty) {
  std::vector<int32_t> seen(sequence.begin(), sequence.end());
  std::ranges::sort(seen);
  seen.erase(std::ranges::unique(seen).begin(), seen.end());
  for (const int32_t token : seen) {
    if (token < 0 || token >= std::ssize(scores)) continue;
    scores[token] = scores[token] < 0 ? scores[token] * penalty : scores[token] / penalty;
  }
}

/// The logits processors of the search operators, in ONNX Runtime's order.
class ProcessLogits {
 public:
  explicit ProcessLogits(Attributes attributes) : attributes_(std::move(attributes)) {}

  std::vector<Datum> operator()(std::span<Datum> inputs, const RoutineContext&) const {
    const Tensor all_scores = inputs[kScores].tensor.clone();
    const int64_t rows = all_scores.shape()[0];
    const auto penalty = static_cast<float>(number_or(inputs[kRepetitionPenalty], 1));
    if (!(penalty > 0)) run_failure("repetition_penalty must be positive, but is {}", penalty);
    const auto temperature = static_cast<float>(number_or(inputs[kTemperature], 1));
    for (int64_t row = 0; row < rows; ++row) {
      const Scores scores = row_of<float>(all_scores, row);
      const auto sequence = row_of<int32_t>(inputs[kSequences].tensor, row);
      if (penalty != 1) penalize_repeats(scores, sequence, penalty);
      for_each_repeat(sequence, integer("no_repeat_ngram_size"),
                      [&](int64_t token) { ban(scores, token); });
      for (const Datum* mask : {&inputs[kVocabularyMask], &inputs[kFirstTokenMask]}) {
        if (is_given(*mask)) apply_mask(scores, mask->tensor, row, rows);
      }
      if (static_cast<double>(sequence.size()) < number_or(inputs[kMinLength], 0))
        ban(scores, integer("eos_token_id"));
      if (temperature > 0 && temperature != 1) {
        for (float& score : scores) score /= temperature;
      }
      if (is_given(inputs[kPresenceMask]))
        penalize_presence(scores, inputs[kPresenceMask].tensor, row);
      if (number_or(inputs[kUsesTimestamps], 0) == 1) apply_timestamp_rules(scores, sequence);
    }
    return {all_scores};
  }

 private:
  /// All but the first two may be absent.
  enum Input : uint8_t {
    kScores,
    kSequences,
    kMinLength,
    kRepetitionPenalty,
    kVocabularyMask,
    kFirstTokenMask,
    kTemperature,
    kPresenceMask,
    kUsesTimestamps,
  };

  int64_t integer(const char* name) const { return attributes_.at(name).integer_at(0); }

  /// A row of `mask` serves as many rows of scores as it takes to cover them all.
  static void apply_mask(Scores scores, const Tensor& mask, int64_t row, int64_t rows) {
    const auto allowed = row_of<int32_t>(mask, row / (rows / (mask.size() / std::ssize(scores))));
    for (size_t token = 0; token < scores.size(); ++token) {
      if (allowed[token] == 0) scores[token] = kBanned;
    }
  }

  void penalize_presence(Scores scores, const Tensor& mask, int64_t row) const {
    const auto penalty = static_cast<float>(attributes_.at("presence_penalty").real_at(0));
    const auto is_present = row_of<int32_t>(mask, row);
    for (size_t token = 0; token < scores.size(); ++token)
      scores[token] -= static_cast<float>(is_present[token]) * penalty;
  }

  /// Whisper's: timestamps come in pairs, never go back, and win if they outweigh any one word.
  void apply_timestamp_rules(Scores scores, std::span<int32_t> sequence) const {
    const int64_t first = integer("beginning_timestamp_token_id");
    const int64_t vocabulary = std::ssize(scores);
    if (first < 1 || first >= vocabulary)
      run_failure("timestamps need the attribute 'beginning_timestamp_token_id' to name a token");
    const auto is_timestamp = [&](int32_t token) { return token >= first; };
    ban(scores, integer("no_timestamps_token_id"));
    ban(scores, integer("start_of_lm_token_id"));
    const bool has_begun = std::any_of(sequence.begin(), sequence.end() - 1, is_timestamp);
    if (has_begun) {
      for (const char* name :
           {"decoder_start_token_id", "translate_token_id", "transcribe_token_id"})
        ban(scores, integer(name));
    } else {
      ban(scores, first + kLatestFirstTimestamp + 1, vocabulary);
    }
    const bool ends_in_timestamp = is_timestamp(sequence.back());
    const bool is_unpaired = ends_in_timestamp && has_begun && !is_timestamp(sequence.end()[-2]);
    if (is_unpaired) ban(scores, 0, integer("eos_token_id"));
    if (ends_in_timestamp && !is_unpaired) ban(scores, first, vocabulary);
    const auto latest = std::find_if(sequence.rbegin(), sequence.rend(), is_timestamp);
    if (latest != sequence.rend()) ban(scores, first, int64_t{*latest} + (is_unpaired ? 0 : 1));

    const Scores timestamps = scores.subspan(first);
    const float peak = std::ranges::max(timestamps);
    float total = 0;
    for (const float score : timestamps) total += score > kBanned ? std::exp(score - peak) : 0;
    if (total > 0 && std::log(total) + peak > std::ranges::max(scores.first(first)))
      ban(scores, 0, first);
  }

  Attributes attributes_;
};

/// Nucleus sampling. Inputs: rows of scores, the number of the step, and perhaps a seed.
class SampleTopP {
 public:
  explicit SampleTopP(const Attributes& attributes)
      : top_p_(static_cast<float>(attributes.at("top_p").real_at(0))),
        filter_value_(static_cast<float>(attributes.at("filter_value").real_at(0))),
        least_kept_(attributes.at("min_tokens_to_keep").integer_at(0)),
        counts_from_best_(attributes.at("custom").integer_at(0) != 0) {}

  // The numbers are those of ONNX Runtime on Linux, so that a seed gives the same text.
  std::vector<Datum> operator()(std::span<Datum> inputs, const RoutineContext&) const {
    const Tensor scores = inputs[0].tensor.clone();
    const int64_t rows = scores.shape()[0];
    const int64_t seed = is_given(inputs[2]) ? inputs[2].tensor.integer_at(0) : 0;
    if (seed < 0) run_failure("the seed must not be negative, but is {}", seed);
    std::minstd_rand0 engine(static_cast<uint32_t>(seed));
    engine.discard(2 * rows * inputs[1].tensor.integer_at(0));
    const Tensor tokens = Tensor::uninitialized(DType::I64, {rows});
    for (int64_t row = 0; row < rows; ++row) {
      constexpr auto kRange = static_cast<double>(std::minstd_rand0::max());
      const auto low = static_cast<double>(engine() - 1);
      const double uniform = (low + static_cast<double>(engine() - 1) * kRange) / (kRange * kRange);
      keep_nucleus(row_of<float>(scores, row));
      tokens.data<int64_t>()[row] = draw(row_of<float>(scores, row), uniform);
    }
    return {tokens};
  }

 private:
  void keep_nucleus(Scores scores) const {
    if (std::ranges::any_of(scores, [](float score) { return std::isnan(score); }))
      run_failure("a token's score is NaN");
    const int64_t count = std::ssize(scores);
    std::vector<int64_t> order(scores.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int64_t token) {
      return std::pair(counts_from_best_ ? -scores[token] : scores[token], token);
    });
    const float peak = std::ranges::max(scores);
    std::vector<double> totals = map_to_vector(
        order, [&](int64_t token) -> double { return std::exp(scores[token] - peak); });
    std::partial_sum(totals.begin(), totals.end(), totals.begin());
    for (int64_t place = 0; place < count; ++place) {
      const bool is_dropped = counts_from_best_
                                  ? place > 0 && totals[place - 1] > top_p_ * totals.back()
                                  : (place == 0 || count - place > least_kept_) &&
                                        totals[place] <= (1 - top_p_) * totals.back();
      if (is_dropped) scores[order[place]] = filter_value_;
    }
  }

  static int64_t draw(Scores scores, double uniform) {
    const double peak = std::ranges::max(scores);
    std::vector<double> bounds = map_to_vector(
        scores, [&](float score) { return std::isfinite(score) ? std::exp(score - peak) : 0; });
    std::partial_sum(bounds.begin(), bounds.end(), bounds.begin());
    if (!(bounds.back() > 0)) run_failure("no token is left to sample from");
    return std::upper_bound(bounds.begin(), bounds.end() - 1, uniform * bounds.back()) -
           bounds.begin();
  }

  float top_p_;
  float filter_value_;
  int64_t least_kept_;
  bool counts_from_best_;
};

/// Which tokens would repeat an n-gram. Inputs: int64 sequences, and the n-gram's and vocabulary's
/// sizes.
std::vector<Datum> repeating_tokens(std::span<Datum> inputs) {
  const Tensor& sequences = inputs[0].tensor;
  const int64_t vocabulary = inputs[1].tensor.integer_at(1);
  const Tensor repeats = Tensor::zeros(DType::Bool, {sequences.shape()[0], vocabulary});
  for (int64_t row = 0; row < sequences.shape()[0]; ++row) {
    for_each_repeat(row_of<int64_t>(sequences, row), inputs[1].tensor.integer_at(0),
                    [&](int64_t token) {
                      if (token < 0 || token >= vocabulary)
                        run_failure("token {} is not in a vocabulary of {}", token, vocabulary);
                      row_of<bool>(repeats, row)[token] = true;
                    });
  }
  return {repeats};
}

/// Where the source goes on after the last n-gram of the tokens, or -1 if that is not in one place.
/// Inputs, all int64: the source, the tokens, and the shortest and longest n to try.
std::vector<Datum> match_suffix(std::span<Datum> inputs) {
  const auto source = inputs[0].tensor.elements<int64_t>();
  const auto tokens = inputs[1].tensor.elements<int64_t>();
  const int64_t longest = std::min(inputs[2].tensor.integer_at(1), std::ssize(tokens));
  int64_t position = -1;
  for (int64_t size = inputs[2].tensor.integer_at(0); size <= longest; ++size) {
    const auto match = std::ranges::search(source, tokens.last(size));
    if (match.empty()) break;
    position = match.end() - source.begin();
    if (position == std::ssize(source)) break;
    if (!std::ranges::search(source.subspan(position - size + 1), match).empty()) position = -1;
  }
  return {Tensor::scalar(position)};
}

constexpr std::array kRoutines{
    plain_routine<match_suffix>("match_suffix"),
    prepared_routine<ProcessLogits>("process_logits"),
    plain_routine<repeating_tokens>("repeating_tokens"),
    prepared_routine<SampleTopP>("sample_top_p"),
};

}  // namespace

std::span<const RoutineEntry> logits_routines() { return kRoutines; }

}  // namespace oj
