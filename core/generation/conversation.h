#pragma once

#include <memory>

#include "core/generation/batch_cache.h"
#include "core/generation/sampling.h"

namespace oj {

/// What one call of `Generator::start` asks for.
struct Generation {
  Sampling sampling;
  int64_t max_tokens = 0;  ///< Zero sets no limit.
  Tokens stop_tokens;
  int64_t context_length =
      0;  ///< The most tokens that the model can take in all, if that is known.
  bool speculates = true;
};

enum class Finish : uint8_t { NotYet, StopToken, Length, Stopped };

/// Of the latest generation.
struct GenerationStats {
  Finish finish = Finish::Stopped;
  int64_t prompt_tokens = 0;
  int64_t reused_tokens = 0;  ///< Those of the prompt that were in the KV cache already.
  int64_t generated_tokens = 0;
  int64_t drafted_tokens = 0;
  int64_t accepted_tokens = 0;
  int64_t steps = 0;
  int64_t largest_batch = 0;
  double prompt_seconds = 0;  ///< Up to the first token.
  double decode_seconds = 0;
};

struct Conversation;

/// Conversations whose KV caches lie in the same tensors. One that is alone has a batch to itself.
struct Batch {
  BatchCache cache;
  std::vector<std::weak_ptr<Conversation>> rows;
};

/// One generator, as the Batcher sees it.
struct Conversation {
  /// What its user sees and changes, under the batcher's mutex.
  struct Text {
    Tokens tokens;
    size_t delivered = 0;  ///< The later tokens were made while it ran ahead of its user.
    Generation generation;
    Finish end = Finish::Stopped;  ///< What comes after the last of `tokens`.
    uint64_t version = 0;          ///< Changes when a step that is under way becomes useless.
    bool runs_alone = false;       ///< A batch with it has failed.
    size_t misses = 0;             ///< Drafts in a row of which nothing was accepted.
    GenerationStats stats;

    bool has_token() const { return delivered < tokens.size(); }
    bool is_full() const {
      return generation.context_length > 0 && std::ssize(tokens) >= generation.context_length;
    }
  };

  /// What the model has seen of it. Only the thread that has the turn touches this.
  struct Memory {
    Tokens tokens;
    std::shared_ptr<Batch> batch;  ///< Null before the first step.
    size_t row = 0;
    BatchCache checkpoint;
  };

  Text text;
  Memory memory;
};

}  // namespace oj
