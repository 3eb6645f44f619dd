#pragma once

#include <condition_variable>
#include <deque>

#include "core/generation/conversation.h"
#include "core/generation/decoder.h"
#include "core/os/fork.h"

namespace oj {

/// Continuous batching for the generators of one session.
///
/// It has no thread of its own. Callers take turns, first come first served, and each turn is one
/// step: a chunk of the caller's prompt, or else a token for every conversation that is decoding.
/// So a conversation may run ahead of its user, and even one thread's generators share their steps.
class Batcher {
 public:
  using Handle = std::shared_ptr<Conversation>;
  using Lock = std::unique_lock<ForkSafeMutex>;

  /// Throws Unsupported if the model is no decoder.
  explicit Batcher(const Session& session) : decoder_(session) {}

  const DecoderPorts& ports() const { return decoder_.ports(); }

  /// Guards the text of every conversation.
  Lock lock();

  Handle open();

  /// Returns once `conversation` has a token to deliver, or has ended.
  void advance(const Handle& conversation, Lock& lock, const StopConditions& stop);

  /// [position, vocabulary], for the last `positions` of its tokens.
  Tensor logits(const Handle& conversation, int64_t positions, const StopConditions& stop);

  /// Gives `copy` the memory of `original`.
  void copy_memory(const Handle& original, const Handle& copy);

 private:
  class Turn;
  struct Member;

  std::vector<Member> choose_members(const Handle& leader) const;
  void step(std::vector<Member>& members, const StopConditions& stop);
  void step_alone(Member& member, const StopConditions& stop);
  void step_together(std::vector<Member>& members, const StopConditions& stop);

  BatchCache& gather(const std::vector<Handle>& wanted);
  size_t rewind(const Handle& conversation, const Tokens& tokens, size_t most);
  size_t chunk_end(size_t begin, size_t end, const StopConditions& stop);
  Logits feed(const Handle& conversation, const Tokens& tokens, int64_t positions,
              const StopConditions& stop);

  Decoder decoder_;
  Alignment alignment_ = Alignment::Left;
  bool may_batch_ = true;

  ForkSafeMutex mutex_;
  std::vector<std::weak_ptr<Conversation>> conversations_;
  std::deque<const Turn*> waiting_;
  bool is_stepping_ = false;
  int64_t process_ = fork_generation();
  std::unique_ptr<std::condition_variable_any> changed_ =
      std::make_unique<std::condition_variable_any>();
};

}  // namespace oj
