// Text generation, for onnxjit.hpp.
#pragma once

#include "onnxjit.hpp"

namespace onnxjit {

using Tokens = std::vector<int32_t>;
using GenerationStats = oj_generation_stats;

/// How a text is continued, as in oj_generation.
struct Generation {
  int64_t max_tokens = 0;
  double temperature = 0;
  int64_t top_k = 0;
  double top_p = 1;
  std::optional<uint64_t> seed;
  Tokens stop_tokens;
  int64_t context_length = 0;
  bool speculates = true;
};

/// One conversation with a language model, in token ids. It serves one caller at a time. Those of
/// one session that are decoding at the same time share their steps.
class Generator {
 public:
  /// Throws Unsupported if the model is no decoder. The session need not outlive it.
  explicit Generator(const ExecutionSession& session)
      : handle_(detail::create<oj_generator>(oj_generator_create, session.get())) {}

  /// An independent generator with the same tokens, and a copy of their KV cache.
  Generator copy() const {
    return Generator(detail::create<oj_generator>(oj_generator_copy, get()));
  }

  /// Makes `prompt` the whole text. What it shares with the text so far is not computed again.
  void start(const Tokens& prompt, const Generation& how = {}) {
    if (how.top_p == 0) throw InvalidInput("top-p must be above 0 and at most 1, but is 0");
    const oj_generation generation{sizeof generation,
                                   how.max_tokens,
                                   how.temperature,
                                   how.top_k,
                                   how.top_p,
                                   how.seed.value_or(0),
                                   how.seed.has_value(),
                                   how.stop_tokens.data(),
                                   how.stop_tokens.size(),
                                   how.context_length,
                                   !how.speculates};
    check(oj_generator_start(get(), prompt.data(), prompt.size(), &generation));
  }

  /// The next token, or none at the end. It throws Cancelled once `cancel` is, or after so many
  /// seconds unless that is 0.
  std::optional<int32_t> next(const CancelToken* cancel = nullptr, double timeout_seconds = 0) {
    oj_run_options options{};
    options.struct_size = sizeof options;
    options.cancel_token = cancel != nullptr ? cancel->get() : nullptr;
    options.timeout_seconds = timeout_seconds;
    int32_t token = -1;
    check(oj_generator_next(get(), &options, &token));
    return token < 0 ? std::nullopt : std::optional(token);
  }

  /// `start`, and then all that `next` gives.
  Tokens generate(const Tokens& prompt, const Generation& how,
                  const CancelToken* cancel = nullptr) {
    start(prompt, how);
    Tokens added;
    while (const std::optional<int32_t> token = next(cancel)) added.push_back(*token);
    return added;
  }

  /// Ends the generation, and keeps at most `length` tokens of the text.
  void rewind(size_t length) { check(oj_generator_rewind(get(), length)); }

  /// The prompt, and the tokens that were given since.
  Tokens tokens() const {
    const Value text = Value::make(oj_generator_tokens, get());
    const auto* first = static_cast<const int32_t*>(oj_tensor_data(text.get()));
    return {first, first + text.size()};
  }

  /// Makes `text` the whole text, and returns the logits of its last `positions`.
  Value logits(const Tokens& text, int64_t positions = 1) {
    return Value::make(oj_generator_logits, get(), text.data(), text.size(), positions, nullptr);
  }

  GenerationStats stats() const {
    return *detail::create<oj_generation_stats>(oj_generator_stats, get());
  }

  oj_generator* get() const { return handle_.get(); }

 private:
  explicit Generator(detail::Owned<oj_generator> handle) : handle_(std::move(handle)) {}

  detail::Owned<oj_generator> handle_;
};

}  // namespace onnxjit
