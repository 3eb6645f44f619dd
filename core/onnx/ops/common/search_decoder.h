#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/onnx/build/node.h"

namespace oj {

inline Array filled(Builder& builder, DType dtype, const Shape& shape, const Expr& value) {
  return builder.compute(dtype, shape, [&](const Coordinates&) { return value; });
}

/// The sub-graphs of ONNX Runtime's search operators as one autoregressive model: GPT-2's decoder,
/// or the encoder and decoder of T5 or Whisper. Rows are the beams of each prompt in turn.
class SearchDecoder {
 public:
  /// The values of the attribute "model_type".
  enum class Family : uint8_t { Gpt, T5, Whisper };

  struct Settings {
    Family family;
    Dim beams;
    Dim max_length;
    Array attention_mask;     ///< May be absent.
    Array decoder_input_ids;  ///< Whisper's prompt, which may be absent.
  };

  struct Step {
    Array logits;              ///< Of the next token: float32 [row, vocabulary].
    std::vector<Array> cache;  ///< The KV cache of self-attention.
  };

  /// Runs the encoder, if there is one, and the decoder on the prompt.
  SearchDecoder(OnnxNode& node, const Settings& settings);

  /// The tokens that each row begins with: int32 [row, position].
  const Array& prompt() const { return prompt_; }
  const Step& first_step() const { return first_; }

  /// Runs the decoder on the last token of `sequences`. If there are `parents`, each row goes on
  /// from that row of `cache`.
  Step next_step(const Array& sequences, const std::vector<Array>& cache,
                 const Array& parents) const;

 private:
  using Feed = std::map<std::string, Array>;

  void start_gpt(OnnxNode& node);
  void start_t5(OnnxNode& node);
  void start_whisper(OnnxNode& node);
  void start_from_encoder(const std::vector<Array>& results);
  void keep_first_step(const Step& step);

  std::vector<Array> empty_cache(Builder& builder, const Subgraph& graph, const Dim& rows) const;
  Feed buffer_inputs(Builder& builder, const Dim& beams, const Dim& past_length) const;
  Step run(const Subgraph& graph, const Array& tokens, const Feed& named,
           const std::vector<Array>& caches) const;
  Array last_logits(const Array& logits, const Dim& rows) const;
  Array for_each_beam(const Array& x, size_t axis = 0) const;

  // GPT-2 has a layer's keys and values in one tensor, whose first axis tells them apart.
  size_t row_axis() const { return settings_.family == Family::Gpt ? 1 : 0; }
  size_t position_axis() const { return row_axis() + 2; }

  Settings settings_;
  const Subgraph& decoder_;
  int64_t padding_;
  int64_t vocabulary_;  ///< Negative unless the logits have padding after it.
  bool shares_buffer_;  ///< Whether the cache is a buffer of `max_length` positions.
  Dim batch_;
  Array prompt_;
  Array prompt_mask_, prompt_lengths_;  ///< GPT-2's; the lengths leave out padding.
  Feed encoded_;
  std::vector<Array> cross_cache_;
  Step first_;
};

}  // namespace oj
