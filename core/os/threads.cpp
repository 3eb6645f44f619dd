#include "core/os/threads.h"

#include <pthread.h>

#include <csignal>
#include <exception>
#include <future>
#include <memory>
#include <optional>
#include <tuple>

#include "core/base/budget.h"
#include "core/base/cancellation.h"
#include "core/base/error.h"
#include "core/os/pages.h"

namespace oj {
namespace {

constexpr size_t kOwnStack = 8 << 20;
constexpr size_t kDeepEnough = 6 << 20;

// Address space, most of it for the heap that the C library gives each thread. ONNX skips the
// schemas that it has no memory for and never tries again, so loading must not start with less.
constexpr size_t kRoomToLoad = 192 << 20;

using Body = std::function<void()>;

/// The C library allocates a library's thread-local data at its first use, and aborts if it cannot.
/// That must not be when memory has run out and an exception is thrown.
void allocate_thread_locals() {
  [[maybe_unused]] const volatile int in_flight = std::uncaught_exceptions();
  MemoryBudget::refund(0);
}

void* run_body(void* erased) {
  allocate_thread_locals();
  (*std::unique_ptr<Body>(static_cast<Body*>(erased)))();
  return nullptr;
}

/// Zero on a stack that the C library does not know, such as a coroutine's.
size_t stack_left() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return 0;
  void* lowest = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  const size_t left =
      reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - reinterpret_cast<uintptr_t>(lowest);
  return left <= size ? left : 0;
}

std::optional<pthread_t> start_joinable(const char* name, std::function<void()> body) {
  if (!has_address_space(2 * kOwnStack)) return std::nullopt;
  auto owned = std::make_unique<Body>(std::move(body));
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kOwnStack);
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  pthread_t thread{};
  const bool has_started = pthread_create(&thread, &attributes, run_body, owned.get()) == 0;
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  pthread_attr_destroy(&attributes);
  if (!has_started) return std::nullopt;
  std::ignore = owned.release();
  pthread_setname_np(thread, name);
  return thread;
}

}  // namespace

bool start_thread(const char* name, std::function<void()> body) {
  const std::optional<pthread_t> thread = start_joinable(name, std::move(body));
  if (thread) pthread_detach(*thread);
  return thread.has_value();
}

void with_deep_stack(FunctionRef<void()> work) {
  allocate_thread_locals();
  if (!has_address_space(kRoomToLoad))
    run_failure("out of memory: loading needs {} bytes of address space", kRoomToLoad);
  if (stack_left() >= kDeepEnough) return work();
  std::packaged_task<void()> task([&, cancellation = Cancellation::current()] {
    const Cancellation::Shared shared(cancellation);
    work();
  });
  std::future<void> outcome = task.get_future();
  const std::optional<pthread_t> thread = start_joinable("onnxjit-loader", std::ref(task));
  if (!thread) run_failure("out of memory or threads: cannot start a thread to load the model on");
  // Only this thread can find out about an interrupt.
  while (!Cancellation::is_due() && outcome.wait_for(kPollInterval) != std::future_status::ready) {
  }
  pthread_join(*thread, nullptr);
  outcome.get();
}

}  // namespace oj
