#pragma once

#include <atomic>

#include "core/generation/batcher.h"

namespace oj {

/// One conversation with a language model, in token ids. It serves one caller at a time, and
/// refuses a second. Generators with the same batcher share their steps.
class Generator {
 public:
  explicit Generator(std::shared_ptr<Batcher> batcher);

  /// An independent generator with the same tokens and a copy of the KV cache, which has stopped.
  Generator(const Generator& other);
  Generator& operator=(const Generator&) = delete;

  /// Makes `prompt` the whole text, and sets out to continue it. What it shares with the text so
  /// far is not computed again. An empty prompt stands for that text.
  void start(Tokens prompt, Generation generation);

  /// The next token, or none at the end. After a failure, it can be asked again.
  std::optional<Token> next(const StopConditions& stop);

  /// Ends the generation, and keeps at most `length` of the tokens that its user has seen.
  void rewind(size_t length);

  /// Makes `tokens` the whole text, and returns the logits of its last `positions`.
  Tensor logits(Tokens tokens, int64_t positions, const StopConditions& stop);

  /// The prompt, and what `next` has returned.
  Tokens tokens() const;
  GenerationStats stats() const;

 private:
  class Caller;

  void set_text(Tokens tokens, Generation generation, Finish end);

  std::shared_ptr<Batcher> batcher_;
  Batcher::Handle conversation_;
  mutable std::atomic<int64_t> user_ = 0;  // The generation of the process that is using it.
};

}  // namespace oj
