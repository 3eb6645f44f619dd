#pragma once

#include <cstdint>
#include <mutex>

// The child of a fork has only the thread that forked, so a lock that another thread held stays
// locked there for ever. These make `fork` wait until no thread holds one.

namespace oj {

/// Has the child of each later fork call `handler` before `fork` returns. Returns false if it
/// cannot.
bool call_in_forked_child(void (*handler)());

/// Starts at 1, and is higher in the child of a fork than in its parent.
int64_t fork_generation();

/// A mutex for brief work, which the child of a fork always finds unlocked.
class ForkSafeMutex {
 public:
  void lock();
  bool try_lock();
  void unlock();

 private:
  std::mutex mutex_;
};

/// Held while loading, which passes through LLVM's and ONNX's locks and one-time set-up.
class ForkDelay {
 public:
  ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();

  /// Whether some thread is waiting to fork.
  static bool is_awaited();
};

}  // namespace oj
