#pragma once

#include "core/generation/batch_cache.h"
#include "core/generation/sampling.h"
#include "core/session/session.h"

namespace oj {

/// The logits of the last positions of each sequence of a step, as f32.
class Logits {
 public:
  Logits() = default;

  /// `all` is [batch, position, vocabulary], and may have more than `positions`.
  Logits(Tensor all, int64_t positions);

  std::span<const float> at(size_t sequence, size_t position) const;

 private:
  Tensor all_;
  int64_t skipped_ = 0;
};

/// A session as a language model. It serves one caller at a time.
class Decoder {
 public:
  explicit Decoder(const Session& session);

  const DecoderPorts& ports() const { return ports_; }

  /// Feeds each sequence of `cache` its `tokens`, of which all have as many, and returns the logits
  /// of the last `positions`. If it fails, the cache is as it was.
  Logits step(BatchCache& cache, const std::vector<Tokens>& tokens, int64_t positions,
              const StopConditions& stop) const;

  /// Whether a cache can be cut back to any length at no cost.
  bool rewinds_freely() const;

  // A model does not say these two, so the first call of each tries them on a few tokens.

  /// How sequences of different lengths can share a step, if they can.
  std::optional<Alignment> batch_alignment(const StopConditions& stop);

  /// Whether a step may add several tokens to a past. A merged decoder may be traced for just one.
  bool extends_by_many(const StopConditions& stop);

 private:
  Tensor feed(const DecoderPorts::Input& input, const BatchCache& cache,
              const std::vector<Tokens>& tokens, int64_t positions) const;
  BatchCache after(const Tokens& tokens, const StopConditions& stop) const;
  std::optional<Alignment> try_batches(const StopConditions& stop) const;

  const Session& session_;
  DecoderPorts ports_;
  bool has_tried_batches_ = false;
  std::optional<Alignment> alignment_;
  std::optional<bool> extends_by_many_;
};

}  // namespace oj
