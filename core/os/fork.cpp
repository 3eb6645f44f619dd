#include "core/os/fork.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace oj {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kPollInterval = 100us;

// A load may itself be waiting for the thread that forks, as a log callback does for Python's GIL.
constexpr auto kLongestWait = 5s;

/// Counts the threads within one kind of section, and keeps more from entering during a fork.
template <class Section>
class Gate {
 public:
  static void enter() {
    if (depth++ > 0) return;
    for (++inside; forks > 0; ++inside) {
      --inside;
      while (forks > 0) std::this_thread::sleep_for(kPollInterval);
    }
  }

  static void leave() {
    if (--depth == 0) --inside;
  }

  static void close() {
    ++forks;
    const Clock::time_point deadline = Clock::now() + kLongestWait;
    while (inside > own_share() && Clock::now() < deadline)
      std::this_thread::sleep_for(kPollInterval);
  }

  static bool is_closed() { return forks > 0; }

  static void open() { --forks; }

  static void open_in_child() {
    inside = own_share();
    forks = 0;
  }

 private:
  static int own_share() { return depth > 0 ? 1 : 0; }

  static inline std::atomic<int> inside = 0;
  static inline std::atomic<int> forks = 0;
  static inline thread_local int depth = 0;
};

using Locks = Gate<ForkSafeMutex>;
using Loads = Gate<ForkDelay>;

// The last to be registered closes first: loads need locks in order to end.
[[maybe_unused]] const int kRegistered =
    pthread_atfork(Locks::close, Locks::open, Locks::open_in_child) == 0
        ? pthread_atfork(Loads::close, Loads::open, Loads::open_in_child)
        : -1;

std::atomic<int64_t> generation = 1;
[[maybe_unused]] const bool kCountsForks = call_in_forked_child([] { ++generation; });

}  // namespace

bool call_in_forked_child(void (*handler)()) {
  return pthread_atfork(nullptr, nullptr, handler) == 0;
}

int64_t fork_generation() { return generation.load(std::memory_order_relaxed); }

void ForkSafeMutex::lock() {
  Locks::enter();
  mutex_.lock();
}

bool ForkSafeMutex::try_lock() {
  Locks::enter();
  if (mutex_.try_lock()) return true;
  Locks::leave();
  return false;
}

void ForkSafeMutex::unlock() {
  mutex_.unlock();
  Locks::leave();
}

ForkDelay::ForkDelay() { Loads::enter(); }
ForkDelay::~ForkDelay() { Loads::leave(); }
bool ForkDelay::is_awaited() { return Loads::is_closed(); }

}  // namespace oj
