#include "core/runtime/thread_pool.h"

#include <array>
#include <atomic>
#include <bit>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <span>
#include <thread>

#include "core/base/cancellation.h"
#include "core/os/fork.h"
#include "core/os/machine.h"
#include "core/os/threads.h"

namespace oj {
namespace {

// Long enough to bridge the gaps within a run and between back-to-back runs.
constexpr auto kSpinTime = std::chrono::microseconds(500);
constexpr int kSpinsBetweenYields = 256;

// The most threads that share one call, which keeps their cursors on the caller's stack.
constexpr int kMaxThreads = 256;
// Each thread wakes and joins this many others, so 64 are three levels from the caller.
constexpr int kFanOut = 4;
// A thread helps with this many shares after its own. If all helped all, their cursors' cache lines
// would make a round of every core.
constexpr int kNeighbours = 3;
// With fewer physical cores than this, their second threads gain more than meeting them costs.
constexpr int kLeastCoresWithoutSiblings = 4;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

class Job;

class alignas(64) Worker {
 public:
  /// Hands over the place `position` in a job. The caller has reserved this worker.
  void offer(Job& job, int position) {
    job_ = &job;
    position_ = position;
    state_ = State::Offered;
    if (asleep_) {
      const std::scoped_lock lock(mutex_);
      wake_.notify_one();
    }
  }

  /// Takes the offer back, unless the worker has got to it.
  bool retract() {
    State expected = State::Offered;
    return state_.load(std::memory_order_relaxed) == expected &&
           state_.compare_exchange_strong(expected, State::Idle);
  }

  void join() const {
    for (int spins = 1; state_.load(std::memory_order_acquire) != State::Idle; ++spins) {
      relax();
      if (spins % kSpinsBetweenYields != 0) continue;
      Cancellation::is_due();  // The worker cannot find out about an interrupt for itself.
      std::this_thread::yield();
    }
  }

  [[noreturn]] void serve();

 private:
  enum class State : uint8_t { Idle, Offered, Working };

  void await_offer() {
    const auto bedtime = std::chrono::steady_clock::now() + kSpinTime;
    for (int spins = 1; state_.load(std::memory_order_relaxed) != State::Offered; ++spins) {
      relax();
      if (spins % kSpinsBetweenYields != 0) continue;
      if (std::chrono::steady_clock::now() > bedtime) return sleep();
      std::this_thread::yield();
    }
  }

  // Any wake-up ends it: even if that offer has been taken back, the next is probably near.
  void sleep() {
    std::unique_lock lock(mutex_);
    asleep_ = true;
    if (state_ != State::Offered) wake_.wait(lock);
    asleep_ = false;
  }

  std::atomic<State> state_ = State::Idle;
  std::atomic<bool> asleep_ = false;
  Job* job_ = nullptr;
  int position_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
};

/// One call of parallel_for. Its threads form a tree, in which each starts its children, does its
/// share, and joins them. So no thread talks to more than a few others.
class Job {
 public:
  /// Thread number n is `helpers[n - 1]`, and the caller is number 0.
  Job(int64_t tasks, std::span<Worker* const> helpers, TaskRange run, int64_t grain)
      : helpers_(helpers), threads_(static_cast<int>(helpers.size()) + 1), run_(run) {
    const auto start_of = [&](int thread) {
      return tasks / threads_ * thread + tasks % threads_ * thread / threads_;
    };
    for (int thread = 0; thread < threads_; ++thread) {
      shares_[thread].next.store(start_of(thread), std::memory_order_relaxed);
      shares_[thread].end = start_of(thread + 1);
    }
    grain_ = std::min(grain, ceil_div(tasks, int64_t{2} * threads_));
  }

  /// Sees to the shares of `position` and of all below it. A thread stands in for a child that has
  /// not come, so `thread` may be another than `position`.
  void lead(int position, int thread) noexcept {
    const int first_child = kFanOut * position + 1;
    const int children_end = std::min(first_child + kFanOut, threads_);
    for (int child = first_child; child < children_end; ++child)
      helpers_[child - 1]->offer(*this, child);
    for (int i = 0; i < std::min(1 + kNeighbours, threads_); ++i)
      drain(shares_[(position + i) % threads_], thread);
    for (int child = first_child; child < children_end; ++child) {
      if (helpers_[child - 1]->retract()) lead(child, thread);
    }
    for (int child = first_child; child < children_end; ++child) helpers_[child - 1]->join();
  }

  Cancellation* cancellation() const { return cancellation_; }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };

  // Bites shrink with what is left, so that threads finish together after few of them.
  void drain(Share& share, int thread) noexcept try {
    int64_t begin = share.next.load(std::memory_order_relaxed);
    while (begin < share.end) {
      const int64_t end =
          std::min(begin + round_up(ceil_div(share.end - begin, 2), grain_), share.end);
      if (!share.next.compare_exchange_weak(begin, end, std::memory_order_relaxed)) continue;
      run_(begin, end, thread);
      begin = share.next.load(std::memory_order_relaxed);
    }
  } catch (...) {
    if (!failed_.exchange(true)) error_ = std::current_exception();
  }

  std::span<Worker* const> helpers_;
  int threads_;
  int64_t grain_;
  TaskRange run_;
  Cancellation* cancellation_ = Cancellation::current();
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
  union {
    Share shares_[kMaxThreads];  // In a union, so that only those in use are initialised.
  };
};

void Worker::serve() {
  std::fesetenv(FE_DFL_ENV);
  while (true) {
    await_offer();
    State expected = State::Offered;
    if (!state_.compare_exchange_strong(expected, State::Working)) continue;
    {
      const Cancellation::Shared shared(job_->cancellation());
      job_->lead(position_, position_);
    }
    state_.store(State::Idle, std::memory_order_release);
  }
}

/// The workers, one fewer than the cores, and which of them are free.
class Pool {
 public:
  static constexpr int kWordBits = 64;
  using Set = std::array<uint64_t, kMaxThreads / kWordBits>;

  explicit Pool(int size) : size_(size), workers_(std::make_unique<Worker[]>(size)) {}

  /// Callers do the share of a worker that gets no thread.
  void start() {
    for (int i = 0; i < size_; ++i) {
      start_thread("onnxjit-worker", [worker = &workers_[i]] { worker->serve(); });
      free_[i / kWordBits] |= bit(i);
    }
  }

  /// Takes up to `count` workers: if they are free, those that lie evenly in a team of `team`.
  Set reserve(int count, int team) {
    Set taken{};
    for (int position = 1; position <= count; ++position) {
      const int worker = position * team / (count + 1) - 1;
      taken[worker / kWordBits] |= bit(worker);
    }
    for (int word = 0; word * kWordBits < size_; ++word) count -= take(word, taken[word]);
    for (int word = 0; count > 0 && word * kWordBits < size_; ++word) {
      const uint64_t available = free_[word].load(std::memory_order_relaxed);
      uint64_t others = available;
      for (int i = 0; i < count && others != 0; ++i) others &= others - 1;
      uint64_t more = available & ~others;
      count -= take(word, more);
      taken[word] |= more;
    }
    return taken;
  }

  /// Lists the workers of `set` in `list`, and returns the part that they fill.
  std::span<Worker*> members(const Set& set, std::span<Worker*> list) const {
    size_t count = 0;
    for (size_t word = 0; word < set.size(); ++word) {
      for (uint64_t rest = set[word]; rest != 0; rest &= rest - 1)
        list[count++] = &workers_[word * kWordBits + std::countr_zero(rest)];
    }
    return list.first(count);
  }

  void release(const Set& set) {
    for (size_t word = 0; word < set.size(); ++word) {
      if (set[word] != 0) free_[word].fetch_or(set[word], std::memory_order_release);
    }
  }

 private:
  static uint64_t bit(int worker) { return uint64_t{1} << worker % kWordBits; }

  /// Leaves in `wanted` those that were free, and counts them.
  int take(int word, uint64_t& wanted) {
    if (wanted != 0) wanted &= free_[word].fetch_and(~wanted, std::memory_order_acquire);
    return std::popcount(wanted);
  }

  int size_;
  std::unique_ptr<Worker[]> workers_;
  std::array<std::atomic<uint64_t>, kMaxThreads / kWordBits> free_{};
};

std::atomic<int> known_cores = 0;
std::atomic<int> known_physical_cores = 0;
std::atomic<int> busy_cores = 0;
std::atomic<Pool*> known_pool = nullptr;

// The child of a fork has none of the workers' threads, and may be given other cores.
[[maybe_unused]] const bool kRegistered = call_in_forked_child([] {
  known_cores = 0;
  known_physical_cores = 0;
  busy_cores = 0;
  known_pool = nullptr;
});

/// It is never destroyed, so exit need not wait for its workers.
Pool& process_pool() {
  if (Pool* existing = known_pool.load(std::memory_order_acquire)) return *existing;
  auto created = std::make_unique<Pool>(usable_cores() - 1);
  Pool* first = nullptr;
  if (!known_pool.compare_exchange_strong(first, created.get())) return *first;
  created->start();
  return *created.release();
}

int count_once(std::atomic<int>& known, int64_t (*count)()) {
  int cores = known.load(std::memory_order_relaxed);
  if (cores == 0)
    known.compare_exchange_strong(cores,
                                  static_cast<int>(std::clamp<int64_t>(count(), 1, kMaxThreads)));
  return known.load(std::memory_order_relaxed);
}

}  // namespace

int usable_cores() { return count_once(known_cores, allowed_cores); }

int threads_for(int64_t asked) {
  if (asked == 0 && usable_cores() > kLeastCoresWithoutSiblings) {
    const int physical = count_once(known_physical_cores, allowed_physical_cores);
    if (physical >= kLeastCoresWithoutSiblings) asked = physical;
  }
  return static_cast<int>(std::min<int64_t>(asked > 0 ? asked : kMaxThreads, usable_cores()));
}

BusyCore::BusyCore() { busy_cores.fetch_add(1, std::memory_order_relaxed); }
BusyCore::~BusyCore() { busy_cores.fetch_sub(1, std::memory_order_relaxed); }

void parallel_for(int64_t tasks, int threads, TaskRange run, SharingHints hints) {
  if (tasks <= 0) return;
  const int other_callers = std::max(busy_cores.load(std::memory_order_relaxed) - 1, 0);
  threads = static_cast<int>(std::min<int64_t>({threads, usable_cores() - other_callers, tasks}));
  if (threads <= 1) return run(0, tasks, 0);

  Pool& pool = process_pool();
  const Pool::Set reserved =
      pool.reserve(threads - 1, std::clamp(hints.team, threads, usable_cores()));
  std::array<Worker*, kMaxThreads> helpers;
  Job job(tasks, pool.members(reserved, helpers), run, std::max<int64_t>(hints.grain, 1));
  job.lead(0, 0);
  pool.release(reserved);
  job.rethrow();
}

void parallel_jobs(size_t jobs, FunctionRef<void(size_t job)> run) {
  std::atomic<size_t> next = 0;
  const int64_t threads = std::min<int64_t>(usable_cores(), static_cast<int64_t>(jobs));
  parallel_for(threads, usable_cores(), [&](int64_t, int64_t, int) {
    for (size_t job = next++; job < jobs; job = next++) {
      Cancellation::poll();
      run(job);
    }
  });
}

}  // namespace oj
