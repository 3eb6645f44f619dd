#include "core/base/cancellation.h"

#include <utility>

#include "core/base/error.h"

namespace oj {
namespace {

constexpr auto kInterruptInterval = std::chrono::milliseconds(20);

thread_local Cancellation* heeded = nullptr;

const void* this_thread() { return static_cast<const void*>(&heeded); }

}  // namespace

Cancellation::Cancellation(const char* subject, const StopConditions& conditions)
    : subject_(subject),
      conditions_(conditions),
      owner_(this_thread()),
      outer_(std::exchange(heeded, this)) {}

Cancellation::~Cancellation() { heeded = outer_; }

const char* Cancellation::find_reason() {
  if (conditions_.cancelled != nullptr && conditions_.cancelled->load(std::memory_order_relaxed))
    return "was cancelled";
  if (!conditions_.interrupted && conditions_.deadline == Clock::time_point::max()) return nullptr;
  const Clock::time_point now = Clock::now();
  if (now > conditions_.deadline) return "passed its deadline";
  if (!conditions_.interrupted || owner_ != this_thread() || now < next_question_) return nullptr;
  // Brief work is never asked about.
  const bool is_first =
      std::exchange(next_question_, now + kInterruptInterval) == Clock::time_point{};
  return !is_first && conditions_.interrupted() ? "was interrupted" : nullptr;
}

bool Cancellation::should_stop() noexcept {
  if (reason_.load(std::memory_order_relaxed) != nullptr) return true;
  const char* const reason = find_reason();
  if (reason != nullptr) reason_.store(reason, std::memory_order_relaxed);
  return reason != nullptr;
}

void Cancellation::check() {
  if (should_stop()) fail(ErrorKind::Cancelled, "{} {}", subject_, reason_.load());
}

Cancellation* Cancellation::current() { return heeded; }

bool Cancellation::is_due() noexcept { return heeded != nullptr && heeded->should_stop(); }

void Cancellation::poll() {
  if (heeded != nullptr) heeded->check();
}

Cancellation::Shared::Shared(Cancellation* cancellation)
    : outer_(std::exchange(heeded, cancellation)) {}

Cancellation::Shared::~Shared() { heeded = outer_; }

}  // namespace oj

int64_t onnxjit_should_stop() noexcept { return oj::Cancellation::is_due() ? 1 : 0; }
