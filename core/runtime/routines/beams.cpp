// The bookkeeping of a beam search, as ONNX Runtime's scorer does it.
#include <array>
#include <cmath>

#include "core/runtime/routine_support.h"

namespace oj {
namespace {

/// The inputs of both routines. Those up to kCounts are the state, which `advance_beams` gives
/// back.
enum Input : uint8_t {
  kSequences,       // int32 [prompt * beam, position]: the open beams.
  kIsDone,          // bool [prompt].
  kParents,         // int64 [prompt * beam]: the row that each open beam came from.
  kScores,          // float32 [prompt * beam]: their sums of log-probabilities.
  kFinished,        // int32 [prompt, beam, max_length]: the best hypotheses so far, padded.
  kFinishedScores,  // float32 [prompt, beam], in descending order.
  kCounts,          // int64 [prompt]: how many hypotheses there are.
  kLengthPenalty,   // May be absent.
  kCandidates,      // float32 [prompt, beam * token]: the score of each continuation.
  kBest,            // int64 [prompt, 2 * beam]: the best of those, in order.
};

std::span<const int32_t> row_of(const Tensor& sequences, int64_t row) {
  const int64_t length = sequences.shape()[1];
  return {sequences.data<int32_t>() + row * length, static_cast<size_t>(length)};
}

/// A copy of the finished hypotheses, to add more to.
struct Hypotheses {
  Tensor tokens, scores, counts;
  int64_t beams;
  float divisor;  ///< Of the score of a sequence of the current length.

  explicit Hypotheses(std::span<const Datum> inputs)
      : tokens(inputs[kFinished].tensor.clone()),
        scores(inputs[kFinishedScores].tensor.clone()),
        counts(inputs[kCounts].tensor.clone()),
        beams(scores.shape()[1]) {
    const Datum& penalty = inputs[kLengthPenalty];
    divisor = std::pow(static_cast<float>(inputs[kSequences].tensor.shape()[1]),
                       is_given(penalty) ? static_cast<float>(penalty.tensor.real_at(0)) : 1.0F);
  }

  bool is_full(int64_t prompt) const { return counts.data<int64_t>()[prompt] == beams; }
  float worst(int64_t prompt) const { return scores.data<float>()[(prompt + 1) * beams - 1]; }

  // Sequences only grow, so a new one covers whatever was in its place.
  void add(int64_t prompt, std::span<const int32_t> sequence, float sum) const {
    const float score = sum / divisor;
    if (is_full(prompt) && score <= worst(prompt)) return;
    const int64_t width = tokens.shape()[2];
    auto* kept = scores.data<float>() + prompt * beams;
    auto* rows = tokens.data<int32_t>() + prompt * beams * width;
    int64_t place = is_full(prompt) ? beams - 1 : counts.data<int64_t>()[prompt]++;
    for (; place > 0 && score > kept[place - 1]; --place) {
      kept[place] = kept[place - 1];
      std::copy_n(rows + (place - 1) * width, width, rows + place * width);
    }
    kept[place] = score;
    std::ranges::copy(sequence, rows + place * width);
  }
};

/// Extends each prompt's beams by its best candidates. One that ends the text becomes a hypothesis.
class AdvanceBeams {
 public:
  explicit AdvanceBeams(const Attributes& attributes)
      : end_(attributes.at("eos_token_id").integer_at(0)),
        padding_(attributes.at("pad_token_id").integer_at(0)),
        stops_early_(attributes.at("early_stopping").integer_at(0) != 0) {}

  std::vector<Datum> operator()(std::span<Datum> inputs, const RoutineContext&) const {
    const Tensor& sequences = inputs[kSequences].tensor;
    const Hypotheses finished(inputs);
    const int64_t beams = finished.beams;
    const int64_t rows = sequences.shape()[0];
    const int64_t length = sequences.shape()[1];
    const int64_t vocabulary = inputs[kCandidates].tensor.shape()[1] / beams;
    const Tensor extended = Tensor::uninitialized(DType::I32, {rows, length + 1});
    const Tensor is_done = inputs[kIsDone].tensor.clone();
    const Tensor parents = Tensor::uninitialized(DType::I64, {rows});
    const Tensor scores = Tensor::uninitialized(DType::F32, {rows});
    const auto extend = [&](int64_t row, int64_t parent, int64_t token, float score) {
      *std::ranges::copy(row_of(sequences, parent), extended.data<int32_t>() + row * (length + 1))
           .out = static_cast<int32_t>(token);
      parents.data<int64_t>()[row] = parent;
      scores.data<float>()[row] = score;
    };

    const std::vector<float> best_scores = scores_of_best(inputs);
    for (int64_t prompt = 0; prompt < is_done.size(); ++prompt) {
      int64_t row = prompt * beams;
      const int64_t end_row = row + beams;
      if (is_done.data<bool>()[prompt]) {
        for (; row < end_row; ++row) extend(row, 0, padding_, 0);
        continue;
      }
      // Each beam has one candidate that ends, so half of those at hand are enough to go on.
      for (int64_t rank = 0; row < end_row; ++rank) {
        const int64_t place = prompt * 2 * beams + rank;
        const int64_t candidate = inputs[kBest].tensor.data<int64_t>()[place];
        const int64_t parent = prompt * beams + candidate / vocabulary;
        if (candidate % vocabulary != end_) {
          extend(row++, parent, candidate % vocabulary, best_scores[place]);
        } else if (rank < beams) {
          finished.add(prompt, row_of(sequences, parent), best_scores[place]);
        }
      }
      // ONNX Runtime's offset, although a prompt's own candidates begin at twice it. It decides
      // when a search stops, and so which text comes out.
      const auto rivals = std::span(best_scores).subspan(prompt * beams, 2 * beams);
      const bool can_improve = finished.worst(prompt) < std::ranges::max(rivals) / finished.divisor;
      is_done.data<bool>()[prompt] = finished.is_full(prompt) && (stops_early_ || !can_improve);
    }
    return {extended, is_done, parents, scores, finished.tokens, finished.scores, finished.counts};
  }

 private:
  static std::vector<float> scores_of_best(std::span<const Datum> inputs) {
    const Tensor& candidates = inputs[kCandidates].tensor;
    const Tensor& best = inputs[kBest].tensor;
    std::vector<float> scores(static_cast<size_t>(best.size()));
    for (int64_t place = 0; place < best.size(); ++place) {
      const int64_t first = place / best.shape()[1] * candidates.shape()[1];
      scores[place] = candidates.data<float>()[first + best.data<int64_t>()[place]];
    }
    return scores;
  }

  int64_t end_;
  int64_t padding_;
  bool stops_early_;
};

/// The hypotheses and their scores, once the beams that are still open have joined them.
std::vector<Datum> finish_beams(std::span<Datum> inputs) {
  const Tensor& scores = inputs[kScores].tensor;
  const Hypotheses finished(inputs);
  for (int64_t row = 0; row < scores.size(); ++row) {
    const int64_t prompt = row / finished.beams;
    if (!inputs[kIsDone].tensor.data<bool>()[prompt])
      finished.add(prompt, row_of(inputs[kSequences].tensor, row), scores.data<float>()[row]);
  }
  return {finished.tokens, finished.scores};
}

constexpr std::array kRoutines{
    prepared_routine<AdvanceBeams>("advance_beams"),
    plain_routine<finish_beams>("finish_beams"),
};

}  // namespace

std::span<const RoutineEntry> beams_routines() { return kRoutines; }

}  // namespace oj
