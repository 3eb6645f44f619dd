#include "core/generation/generator.h"

namespace oj {

class Generator::Caller {
 public:
  explicit Caller(const Generator& generator) : user_(generator.user_) {
    const int64_t own = fork_generation();
    if (user_.exchange(own) == own) invalid_input("the generator is in use by another caller");
  }
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller() { user_ = 0; }

 private:
  std::atomic<int64_t>& user_;
};

Generator::Generator(std::shared_ptr<Batcher> batcher)
    : batcher_(std::move(batcher)), conversation_(batcher_->open()) {}

Generator::Generator(const Generator& other) : Generator(other.batcher_) {
  const Caller caller(other);
  if (Tokens tokens = other.tokens(); !tokens.empty())
    set_text(std::move(tokens), {}, Finish::Stopped);
  batcher_->copy_memory(other.conversation_, conversation_);
}

void Generator::set_text(Tokens tokens, Generation generation, Finish end) {
  const int64_t vocabulary = batcher_->ports().vocabulary;
  const int64_t count = std::ssize(tokens);
  if (count == 0) invalid_input("the prompt has no tokens");
  for (const Token token : tokens) {
    if (token < 0) invalid_input("the token {} is negative", token);
    if (vocabulary >= 0 && token >= vocabulary)
      invalid_input("the token {} is not in the model's vocabulary of {}", token, vocabulary);
  }
  if (generation.context_length > 0 && count >= generation.context_length) {
    invalid_input("the context is full: the prompt has {} tokens, and the model takes {} in all",
                  count, generation.context_length);
  }
  const Batcher::Lock lock = batcher_->lock();
  Conversation::Text& text = conversation_->text;
  text = {.tokens = std::move(tokens),
          .delivered = static_cast<size_t>(count),
          .generation = std::move(generation),
          .end = end,
          .version = text.version + 1,
          .stats = {.prompt_tokens = count}};
}

void Generator::start(Tokens prompt, Generation generation) {
  const Caller caller(*this);
  generation.sampling.check();
  if (generation.max_tokens < 0 || generation.context_length < 0)
    invalid_input("a number of tokens is negative");
  set_text(prompt.empty() ? tokens() : std::move(prompt), std::move(generation), Finish::NotYet);
}

std::optional<Token> Generator::next(const StopConditions& stop) {
  const Caller caller(*this);
  Cancellation("the generation", stop).check();
  Batcher::Lock lock = batcher_->lock();
  batcher_->advance(conversation_, lock, stop);
  Conversation::Text& text = conversation_->text;
  return text.has_token() ? std::optional(text.tokens[text.delivered++]) : std::nullopt;
}

void Generator::rewind(size_t length) {
  const Caller caller(*this);
  const Batcher::Lock lock = batcher_->lock();
  Conversation::Text& text = conversation_->text;
  if (text.end == Finish::NotYet || text.has_token()) text.end = Finish::Stopped;
  text.delivered = std::min(text.delivered, length);
  text.tokens.resize(text.delivered);
  ++text.version;
}

Tensor Generator::logits(Tokens tokens, int64_t positions, const StopConditions& stop) {
  const Caller caller(*this);
  if (positions < 1 || positions > std::ssize(tokens))
    invalid_input("cannot give the logits of {} positions of {} tokens", positions, tokens.size());
  set_text(std::move(tokens), {}, Finish::Stopped);
  return batcher_->logits(conversation_, positions, stop);
}

Tokens Generator::tokens() const {
  const Batcher::Lock lock = batcher_->lock();
  return subrange(conversation_->text.tokens, 0, conversation_->text.delivered);
}

GenerationStats Generator::stats() const {
  const Batcher::Lock lock = batcher_->lock();
  const Conversation::Text& text = conversation_->text;
  GenerationStats stats = text.stats;
  stats.finish = text.has_token() ? Finish::NotYet : text.end;
  stats.generated_tokens =
      std::max<int64_t>(static_cast<int64_t>(text.delivered) - stats.prompt_tokens, 0);
  return stats;
}

}  // namespace oj
