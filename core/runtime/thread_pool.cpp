#include "core/runtime/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <array>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <climits>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <exception>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>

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

/// The first two numbers in a file; zero for each that is missing.
std::pair<int64_t, int64_t> read_numbers(const std::string& path) {
  std::array<char, 64> text{};
  if (std::FILE* file = std::fopen(path.c_str(), "re")) {
    text[std::fread(text.data(), 1, text.size() - 1, file)] = '\0';
    std::fclose(file);
  }
  char* rest = nullptr;
  const int64_t first = std::strtoll(text.data(), &rest, 10);
  return {first, std::strtoll(rest, nullptr, 10)};
}

/// This process's group in version 2 of cgroups, as a path below their root; "" if it has none.
std::string own_cgroup() {
  std::string group;
  if (std::FILE* file = std::fopen("/proc/self/cgroup", "re")) {
    for (std::array<char, PATH_MAX> line{};
         std::fgets(line.data(), line.size(), file) != nullptr;) {
      const std::string_view text = line.data();
      if (text.starts_with("0::/")) group = text.substr(3, text.find('\n') - 3);
    }
    std::fclose(file);
  }
  return group;
}

int count_cores() {
  int64_t cores = std::thread::hardware_concurrency();
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
  const auto limit = [&](int64_t quota, int64_t period) {
    if (quota > 0 && period > 0) cores = std::min(cores, ceil_div(quota, period));
  };
  // The quota of every group above the process binds it too. A container sees its own as the root.
  for (std::string group = own_cgroup() + "/"; !group.empty();) {
    group.erase(group.rfind('/'));
    std::apply(limit, read_numbers("/sys/fs/cgroup" + group + "/cpu.max"));
  }
  limit(read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us").first,
        read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_period_us").first);
  return static_cast<int>(std::clamp<int64_t>(cores, 1, kMaxThreads));
}

/// One call of parallel_for.
class Job {
 public:
  Job(int64_t tasks, int threads, TaskRange run) : threads_(threads), run_(run) {
    for (int thread = 0; thread < threads; ++thread) {
      shares_[thread].next.store(tasks * thread / threads, std::memory_order_relaxed);
      shares_[thread].end = tasks * (thread + 1) / threads;
    }
  }

  void work(int thread) noexcept {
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
      if (spins % kSpinsBetweenYields == 0) sched_yield();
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
      sched_yield();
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

std::atomic<int> busy_cores = 0;
std::atomic<Worker*> pool = nullptr;

void start(Worker& worker) {
  // Signals are the host's: its threads should be the ones to receive them.
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  try {
    std::thread thread([&worker] { worker.serve(); });
    pthread_setname_np(thread.native_handle(), "onnxjit-worker");
    thread.detach();
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // A worker without a thread never takes an offer, and callers do its share.
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

/// The workers, one fewer than the cores. They are never destroyed, so exit need not wait for
/// them. The child of a fork has none of their threads, and starts its own.
Worker* workers() {
  if (Worker* existing = pool.load(std::memory_order_acquire)) return existing;
  [[maybe_unused]] static const int kRegistered = pthread_atfork(nullptr, nullptr, [] {
    pool = nullptr;
    busy_cores = 0;
  });
  auto created = std::make_unique<Worker[]>(static_cast<size_t>(usable_cores() - 1));
  Worker* existing = nullptr;
  if (!pool.compare_exchange_strong(existing, created.get())) return existing;
  for (int i = 0; i < usable_cores() - 1; ++i) start(created[i]);
  return created.release();
}

}  // namespace

int usable_cores() {
  static const int kCores = count_cores();
  return kCores;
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
    for (size_t job = next++; job < jobs; job = next++) run(job);
  });
}

}  // namespace oj
