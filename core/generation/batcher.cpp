#include "core/generation/batcher.h"

#include <bit>

namespace oj {
namespace {

using Clock = StopConditions::Clock;

// A prompt goes through the model in chunks. That bounds its activations and the wait of the
// others.
constexpr size_t kChunk = 256;
// The logits of this many positions are 32 MB for a large vocabulary.
constexpr size_t kChunkWithLogits = 64;

constexpr size_t kLargestBatch = 32;
// A conversation whose user falls this far behind leaves the batch, until that has caught up.
constexpr size_t kMostAhead = 64;

// With the token before them, a draft's tokens fill one register tile.
constexpr size_t kDraft = 3;
// After this many misses, only every so many steps try a draft.
constexpr size_t kMostMisses = 3;
constexpr size_t kStepsBetweenRetries = 8;

/// Conversations share a step only within one power of two. That bounds the padding, and keeps
/// apart those for which a model switches its rotary table at the end of its original context.
size_t length_class(size_t length) {
  constexpr size_t kShortest = 2048;
  return std::bit_ceil(std::max(length, kShortest));
}

size_t common_prefix(const Tokens& a, const Tokens& b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

/// Adds a token, or ends the text. Returns whether it goes on.
bool add_token(Conversation::Text& text, Token token) {
  if (contains(text.generation.stop_tokens, token)) {
    text.end = Finish::StopToken;
    return false;
  }
  text.tokens.push_back(token);
  if (std::ssize(text.tokens) - text.stats.prompt_tokens == text.generation.max_tokens)
    text.end = Finish::Length;
  return text.end == Finish::NotYet && !text.is_full();
}

}  // namespace

/// A conversation in one step, which works on a copy of its text while the mutex is free.
struct Batcher::Member {
  explicit Member(const Handle& handle) : conversation(handle), text(handle->text) {}

  Handle conversation;
  Conversation::Text text;

  void publish(double seconds, size_t batch_size) {
    Conversation::Text& shared = conversation->text;
    if (shared.version != text.version) return;
    GenerationStats& stats = text.stats;
    const bool had_token = std::ssize(shared.tokens) > stats.prompt_tokens;
    (had_token ? stats.decode_seconds : stats.prompt_seconds) += seconds;
    stats.largest_batch = std::max<int64_t>(stats.largest_batch, static_cast<int64_t>(batch_size));
    ++stats.steps;
    text.delivered = shared.delivered;
    shared = std::move(text);
  }
};

/// A place in the queue, and then the right to run the model and to touch any memory.
class Batcher::Turn {
 public:
  Turn(Batcher& batcher, Lock& lock) : batcher_(batcher), lock_(lock) {
    batcher_.waiting_.push_back(this);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    if (!lock_.owns_lock()) lock_.lock();
    if (is_taken_) batcher_.is_stepping_ = false;
    std::erase(batcher_.waiting_, this);
    batcher_.changed_->notify_all();
  }

  /// Returns false if `is_needless` comes to hold first.
  bool wait(const StopConditions& stop, FunctionRef<bool()> is_needless) {
    Cancellation cancellation("the generation", stop);
    while (!is_needless()) {
      if (!batcher_.is_stepping_ && batcher_.waiting_.front() == this)
        return is_taken_ = batcher_.is_stepping_ = true;
      batcher_.changed_->wait_for(lock_, kPollInterval);
      // A caller's question may take a lock of its own, such as the GIL.
      lock_.unlock();
      cancellation.check();
      lock_.lock();
    }
    return false;
  }

  void wait(const StopConditions& stop) {
    wait(stop, [] { return false; });
  }

 private:
  Batcher& batcher_;
  Lock& lock_;
  bool is_taken_ = false;
};

// The child of a fork lacks the threads that were waiting, and a step may have been half done.
Batcher::Lock Batcher::lock() {
  Lock lock(mutex_);
  if (std::exchange(process_, fork_generation()) == fork_generation()) return lock;
  std::ignore = std::exchange(changed_, std::make_unique<std::condition_variable_any>()).release();
  waiting_.clear();
  if (!std::exchange(is_stepping_, false)) return lock;
  for (const std::weak_ptr<Conversation>& each : conversations_) {
    if (const Handle conversation = each.lock()) std::construct_at(&conversation->memory);
  }
  return lock;
}

Batcher::Handle Batcher::open() {
  const Lock held = lock();
  // Swept only when the list is about to grow, so that opening costs constant time on average.
  if (conversations_.size() == conversations_.capacity())
    std::erase_if(conversations_, std::mem_fn(&std::weak_ptr<Conversation>::expired));
  Handle conversation = std::make_shared<Conversation>();
  conversations_.push_back(conversation);
  return conversation;
}

void Batcher::advance(const Handle& conversation, Lock& lock, const StopConditions& stop) {
  const Conversation::Text& text = conversation->text;
  const auto is_served = [&] { return text.has_token() || text.end != Finish::NotYet; };
  while (!is_served()) {
    if (text.is_full())
      invalid_input("the context is full: the model takes {} tokens",
                    text.generation.context_length);
    Turn turn(*this, lock);
    if (!turn.wait(stop, is_served)) return;
    std::vector<Member> members = choose_members(conversation);
    lock.unlock();
    const Clock::time_point start = Clock::now();
    step(members, stop);
    const std::chrono::duration<double> time = Clock::now() - start;
    lock.lock();
    for (Member& member : members) member.publish(time.count(), members.size());
  }
}

/// The leader comes first.
std::vector<Batcher::Member> Batcher::choose_members(const Handle& leader) const {
  const auto is_decoding = [&](const Conversation& each) {
    const auto& [text, memory] = each;
    const size_t ahead = text.tokens.size() - text.delivered;
    const bool keeps_up = memory.batch == leader->memory.batch ? ahead < kMostAhead : ahead == 0;
    return text.end == Finish::NotYet && !text.is_full() && !text.runs_alone && keeps_up &&
           text.stats.steps > 0 && !memory.tokens.empty() &&
           memory.tokens.size() + 1 == text.tokens.size() &&
           length_class(text.tokens.size()) == length_class(leader->text.tokens.size());
  };
  std::vector<Member> members{Member(leader)};
  if (!may_batch_ || !is_decoding(*leader)) return members;
  // Those that are in its batch already have the first claim.
  for (const bool is_inside : {true, false}) {
    for (const std::weak_ptr<Conversation>& each : conversations_) {
      const Handle other = each.lock();
      if (other && other != leader && members.size() < kLargestBatch &&
          (other->memory.batch == leader->memory.batch) == is_inside && is_decoding(*other))
        members.emplace_back(other);
    }
  }
  return members;
}

void Batcher::step(std::vector<Member>& members, const StopConditions& stop) {
  if (members.size() > 1) {
    const std::optional<Alignment> alignment = decoder_.batch_alignment(stop);
    may_batch_ = alignment.has_value();
    alignment_ = alignment.value_or(Alignment::Left);
    if (!may_batch_) members.erase(members.begin() + 1, members.end());
  }
  if (members.size() == 1) return step_alone(members.front(), stop);
  try {
    step_together(members, stop);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Cancelled) throw;
    // Alone, each will find out whether the fault is its own.
    for (Member& member : members) member.text.runs_alone = true;
  }
}

void Batcher::step_together(std::vector<Member>& members, const StopConditions& stop) {
  BatchCache& cache = gather(map_to_vector(members, std::mem_fn(&Member::conversation)));
  std::vector<Tokens> tokens(members.size());
  for (const Member& member : members)
    tokens[member.conversation->memory.row] = {member.text.tokens.back()};
  const Logits logits = decoder_.step(cache, tokens, 1, stop);
  for (const Member& member : members)
    member.conversation->memory.tokens.push_back(member.text.tokens.back());
  for (auto& [conversation, text] : members) {
    const std::span<const float> own = logits.at(conversation->memory.row, 0);
    add_token(text, text.generation.sampling.choose(own, text.tokens.size()));
  }
}

void Batcher::step_alone(Member& member, const StopConditions& stop) {
  auto& [conversation, text] = member;
  const size_t length = text.tokens.size();
  const size_t begin = rewind(conversation, text.tokens, length - 1);
  if (text.stats.steps == 0) text.stats.reused_tokens = static_cast<int64_t>(begin);
  if (BatchCache& cache = conversation->memory.batch->cache; length > begin + kChunk)
    cache.reserve(ports(), static_cast<int64_t>(length));

  // A checkpoint before a prompt's last token serves both another answer and the next prompt.
  const bool takes_checkpoint = !decoder_.rewinds_freely() && begin + 1 < length;
  const size_t end = chunk_end(begin, takes_checkpoint ? length - 1 : length, stop);
  if (end < length) {
    feed(conversation, subrange(text.tokens, begin, end), 0, stop);
    if (takes_checkpoint && end + 1 == length)
      conversation->memory.checkpoint = conversation->memory.batch->cache.checkpoint(ports());
    return;
  }

  Tokens draft;
  const bool is_hopeful = text.misses < kMostMisses || text.stats.steps % kStepsBetweenRetries == 0;
  const int64_t limit = text.generation.context_length;
  if (text.generation.speculates && is_hopeful && begin + 1 == length && !text.runs_alone &&
      decoder_.rewinds_freely() && (limit == 0 || std::cmp_less(length + kDraft, limit)) &&
      length_class(length) == length_class(length + kDraft) && decoder_.extends_by_many(stop))
    draft = draft_by_lookup(text.tokens, kDraft);

  Logits logits;
  try {
    const Tokens fed = concatenated(subrange(text.tokens, begin), draft);
    logits = feed(conversation, fed, 1 + std::ssize(draft), stop);
  } catch (const Error& error) {
    if (draft.empty() || error.kind() == ErrorKind::Cancelled) throw;
    text.runs_alone = true;  // The draft may have passed the end of the model's positions.
    return;
  }
  // Each token is chosen as it would be without the draft, which holds for as long as they agree.
  size_t accepted = 0;
  while (true) {
    const Token token = text.generation.sampling.choose(logits.at(0, accepted), length + accepted);
    if (!add_token(text, token) || accepted == draft.size() || draft[accepted] != token) break;
    ++accepted;
  }
  if (draft.empty()) return;
  text.stats.drafted_tokens += std::ssize(draft);
  text.stats.accepted_tokens += static_cast<int64_t>(accepted);
  text.misses = accepted == 0 ? text.misses + 1 : 0;
  rewind(conversation, text.tokens, text.tokens.size() - 1);
}

Tensor Batcher::logits(const Handle& conversation, int64_t positions, const StopConditions& stop) {
  Lock held = lock();
  const Tokens tokens = conversation->text.tokens;
  const size_t first = tokens.size() - positions;
  Tensor result;
  for (size_t done = first; done < tokens.size();) {
    Turn turn(*this, held);
    turn.wait(stop);
    held.unlock();
    const size_t begin = rewind(conversation, tokens, done);
    const size_t last = std::min(std::max(begin, done) + kChunkWithLogits, tokens.size());
    const size_t end = chunk_end(begin, last, stop);
    const size_t count = std::max(end, done) - done;
    const Logits logits =
        feed(conversation, subrange(tokens, begin, end), static_cast<int64_t>(count), stop);
    for (size_t i = 0; i < count; ++i, ++done) {
      const std::span<const float> row = logits.at(0, i);
      if (!result) result = Tensor::uninitialized(DType::F32, {positions, std::ssize(row)});
      std::ranges::copy(row, result.data<float>() + (done - first) * row.size());
    }
  }
  return result;
}

void Batcher::copy_memory(const Handle& original, const Handle& copy) {
  Lock held = lock();
  Turn turn(*this, held);
  turn.wait({});
  held.unlock();
  const Conversation::Memory& memory = original->memory;
  if (!memory.batch) return;
  std::vector<BatchCache> caches = BatchCache::regroup(
      ports(), {{{&memory.batch->cache, memory.row}}}, alignment_, /*consumes=*/false);
  const auto batch = std::make_shared<Batch>(Batch{std::move(caches.front()), {copy}});
  copy->memory = {memory.tokens, batch, 0, memory.checkpoint};
}

/// The cache of a batch with just these conversations. Any others that shared one with them are
/// each left in a batch of their own.
BatchCache& Batcher::gather(const std::vector<Handle>& wanted) {
  std::shared_ptr<Batch>& first = wanted.front()->memory.batch;
  if (!first) first = std::make_shared<Batch>(Batch{BatchCache::empty(ports()), {wanted.front()}});
  const auto is_there = [&](const Handle& each) { return each->memory.batch == first; };
  if (first->rows.size() == wanted.size() && std::ranges::all_of(wanted, is_there))
    return first->cache;

  std::vector<std::vector<Handle>> groups{wanted};
  std::vector<std::shared_ptr<Batch>> old;
  for (const Handle& each : wanted) {
    if (contains(old, each->memory.batch)) continue;
    for (const std::weak_ptr<Conversation>& row : old.emplace_back(each->memory.batch)->rows) {
      if (const Handle other = row.lock(); other && !contains(wanted, other))
        groups.push_back({other});
    }
  }
  const auto rows_of = [](const std::vector<Handle>& group) {
    return map_to_vector(group, [](const Handle& each) {
      return BatchCache::Row{&each->memory.batch->cache, each->memory.row};
    });
  };
  try {
    std::vector<BatchCache> caches =
        BatchCache::regroup(ports(), map_to_vector(groups, rows_of), alignment_, /*consumes=*/true);
    for (size_t i = 0; i < groups.size(); ++i) {
      const auto batch = std::make_shared<Batch>(
          Batch{std::move(caches[i]), {groups[i].begin(), groups[i].end()}});
      for (size_t row = 0; row < groups[i].size(); ++row) {
        groups[i][row]->memory.batch = batch;
        groups[i][row]->memory.row = row;
      }
    }
  } catch (...) {
    // A KV cache can be computed again from its tokens.
    for (const std::vector<Handle>& group : groups) {
      for (const Handle& each : group) each->memory = {};
    }
    throw;
  }
  return first->cache;
}

/// Leaves the conversation alone in a batch, having seen a prefix of `tokens` that is at most
/// `most` long. Returns that length.
size_t Batcher::rewind(const Handle& conversation, const Tokens& tokens, size_t most) {
  BatchCache& cache = gather({conversation});
  Conversation::Memory& memory = conversation->memory;
  const size_t shared = std::min(common_prefix(memory.tokens, tokens), most);
  cache.rewind(ports(), static_cast<int64_t>(shared), memory.checkpoint);
  memory.tokens.resize(cache.longest());
  if (!memory.checkpoint.lengths.empty() && memory.checkpoint.longest() > cache.longest())
    memory.checkpoint = {};
  return memory.tokens.size();
}

/// Where the step ends that starts on the tokens from `begin` to `end`.
size_t Batcher::chunk_end(size_t begin, size_t end, const StopConditions& stop) {
  if (ports().caches.empty() || end == begin + 1 || (begin == 0 && end <= kChunk)) return end;
  if (!decoder_.extends_by_many(stop)) return begin == 0 ? end : begin + 1;
  // Equal chunks, so that the last is not thin.
  const auto count = static_cast<int64_t>(end - begin);
  return begin + ceil_div(count, ceil_div(count, int64_t{kChunk}));
}

Logits Batcher::feed(const Handle& conversation, const Tokens& tokens, int64_t positions,
                     const StopConditions& stop) {
  Conversation::Memory& memory = conversation->memory;
  Logits logits = decoder_.step(memory.batch->cache, {tokens}, positions, stop);
  if (!ports().caches.empty()) append(memory.tokens, tokens);
  return logits;
}

}  // namespace oj
