#include "core/runtime/thread_pool.h"

#include <array>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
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
constexpr int kMaxThreads = 128;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// One call of parallel_for.
class Job {
 public:
  Job(int64_t tasks, int threads, TaskRange run) : threads_(threads), run_(run) {
    const auto start_of = [&](int thread) {
      return tasks / threads * thread + tasks % threads * thread / threads;
    };
    for (int thread = 0; thread < threads; ++thread) {
      shares_[thread].next.store(start_of(thread), std::memory_order_relaxed);
      shares_[thread].end = start_of(thread + 1);
    }
  }

  void work(int thread) noexcept {
    const Cancellation::Shared shared(cancellation_);
    try {
      for (int i = 0; i < threads_; ++i) drain(shares_[(thread + i) % threads_], thread);
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };

  // Bites shrink with what is left, so that threads finish together after few of them.
  void drain(Share& share, int thread) {
    int64_t begin = share.next.load(std::memory_order_relaxed);
    while (begin < share.end) {
      const int64_t end = begin + ceil_div(share.end - begin, 2);
      if (!share.next.compare_exchange_weak(begin, end, std::memory_order_relaxed)) continue;
      run_(begin, end, thread);
      begin = share.next.load(std::memory_order_relaxed);
    }
  }

  int threads_;
  TaskRange run_;
  Cancellation* cancellation_ = Cancellation::current();
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
  union {
    Share shares_[kMaxThreads];  // In a union, so that only those in use are initialised.
  };
};

class alignas(64) Worker {
 public:
  /// Hands over a job, unless the worker has one.
  bool offer(Job& job, int thread) {
    State expected = State::Idle;
    if (!state_.compare_exchange_strong(expected, State::Reserved)) return false;
    job_ = &job;
    thread_ = thread;
    state_ = State::Offered;
    if (asleep_) {
      const std::scoped_lock lock(mutex_);
      wake_.notify_one();
    }
    return true;
  }

  /// Takes the offer back if the worker never got to it, and otherwise waits until it is done.
  void collect() {
    State expected = State::Offered;
    if (state_.compare_exchange_strong(expected, State::Idle)) return;
    for (int spins = 1; state_.load(std::memory_order_acquire) != State::Done; ++spins) {
      relax();
      if (spins % kSpinsBetweenYields != 0) continue;
      Cancellation::is_due();  // The worker cannot find out about an interrupt for itself.
      std::this_thread::yield();
    }
    state_.store(State::Idle, std::memory_order_release);
  }

  [[noreturn]] void serve() {
    std::fesetenv(FE_DFL_ENV);
    while (true) {
      await_offer();
      State expected = State::Offered;
      if (!state_.compare_exchange_strong(expected, State::Working)) continue;
      job_->work(thread_);
      state_.store(State::Done, std::memory_order_release);
    }
  }

 private:
  enum class State : uint8_t { Idle, Reserved, Offered, Working, Done };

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
  int thread_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
};

std::atomic<int> known_cores = 0;
std::atomic<int> busy_cores = 0;
std::atomic<Worker*> pool = nullptr;

// The child of a fork has none of the workers' threads, and may be given other cores.
[[maybe_unused]] const bool kRegistered = call_in_forked_child([] {
  known_cores = 0;
  busy_cores = 0;
  pool = nullptr;
});

/// The workers, one fewer than the cores. They are never destroyed, so exit need not wait for them.
Worker* workers() {
  if (Worker* existing = pool.load(std::memory_order_acquire)) return existing;
  auto created = std::make_unique<Worker[]>(static_cast<size_t>(usable_cores() - 1));
  Worker* first = nullptr;
  if (!pool.compare_exchange_strong(first, created.get())) return first;
  first = created.release();
  for (Worker* worker = first; worker != first + usable_cores() - 1; ++worker) {
    // A worker without a thread never takes an offer, and callers do its share.
    start_thread("onnxjit-worker", [worker] { worker->serve(); });
  }
  return first;
}

}  // namespace

int usable_cores() {
  int cores = known_cores.load(std::memory_order_relaxed);
  if (cores == 0)
    known_cores.compare_exchange_strong(
        cores, static_cast<int>(std::clamp<int64_t>(allowed_cores(), 1, kMaxThreads)));
  return known_cores.load(std::memory_order_relaxed);
}

BusyCore::BusyCore() { busy_cores.fetch_add(1, std::memory_order_relaxed); }
BusyCore::~BusyCore() { busy_cores.fetch_sub(1, std::memory_order_relaxed); }

void parallel_for(int64_t tasks, int threads, TaskRange run) {
  if (tasks <= 0) return;
  const int other_callers = std::max(busy_cores.load(std::memory_order_relaxed) - 1, 0);
  threads = static_cast<int>(std::min<int64_t>({threads, usable_cores() - other_callers, tasks}));
  if (threads <= 1) return run(0, tasks, 0);

  Job job(tasks, threads, run);
  std::array<Worker*, kMaxThreads> helpers;
  int helping = 0;
  Worker* const first = workers();
  for (Worker* worker = first; worker != first + usable_cores() - 1 && helping + 1 < threads;
       ++worker) {
    if (worker->offer(job, helping + 1)) helpers[helping++] = worker;
  }
  job.work(0);
  for (int i = 0; i < helping; ++i) helpers[i]->collect();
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
