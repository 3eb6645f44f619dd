#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>

namespace oj {

/// How often a thread that waits for another polls for cancellation.
inline constexpr std::chrono::milliseconds kPollInterval{5};

/// What can stop a run or a load before it ends.
struct StopConditions {
  using Clock = std::chrono::steady_clock;

  /// May be set from any thread.
  const std::atomic<bool>* cancelled = nullptr;
  Clock::time_point deadline = Clock::time_point::max();

  /// Asked on the calling thread, at most every 20 ms; true stops the work.
  std::function<bool()> interrupted;
};

/// While it lives, the work of its thread heeds some StopConditions. Whatever can take long polls
/// it every few milliseconds: kernels, routines, the compiler's stages, and waits.
class Cancellation {
 public:
  /// `subject` is what a message calls the work: "the run". Both have to outlive this.
  Cancellation(const char* subject, const StopConditions& conditions);
  Cancellation(const Cancellation&) = delete;
  Cancellation& operator=(const Cancellation&) = delete;
  ~Cancellation();

  /// Throws a Cancelled error if the work is to stop.
  void check();

  /// The same, but only if some poll has found that already, which is cheaper to tell.
  void check_known() {
    if (reason_.load(std::memory_order_relaxed) != nullptr) check();
  }

  /// These apply to the calling thread's Cancellation, if it has one.
  static Cancellation* current();
  static bool is_due() noexcept;
  static void poll();

  /// Has a thread heed the Cancellation of the thread that it works for, which may be null.
  class Shared {
   public:
    explicit Shared(Cancellation* cancellation);
    Shared(const Shared&) = delete;
    Shared& operator=(const Shared&) = delete;
    ~Shared();

   private:
    Cancellation* outer_;
  };

 private:
  using Clock = StopConditions::Clock;

  bool should_stop() noexcept;
  const char* find_reason();

  const char* subject_;
  const StopConditions& conditions_;
  const void* owner_;  // Tells the thread that made it from all others.
  Clock::time_point next_question_;
  std::atomic<const char*> reason_ = nullptr;
  Cancellation* outer_;
};

/// Polls for cancellation from a loop whose iterations are too short to do so each time.
class Pacer {
 public:
  /// Notes about `nanoseconds` of work.
  void spend(int64_t nanoseconds = 1) {
    if ((left_ -= nanoseconds) >= 0) return;
    left_ = kInterval;
    Cancellation::poll();
  }

 private:
  static constexpr int64_t kInterval = 100'000;

  int64_t left_ = kInterval;
};

}  // namespace oj

/// `Cancellation::is_due` for generated code, which returns at once if this is not zero.
extern "C" int64_t onnxjit_should_stop() noexcept;
