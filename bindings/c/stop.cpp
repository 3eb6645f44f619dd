#include "bindings/c/stop.h"

#include <algorithm>
#include <cmath>

#include "bindings/c/boundary.h"
#include "bindings/c/handles.h"

namespace oj::c {
namespace {

using Clock = StopConditions::Clock;

Clock::time_point deadline_after(double seconds) {
  constexpr double kForever = 1e9;  // Thirty years: well short of the clock's overflow.
  if (std::isnan(seconds)) invalid_input("the timeout is not a number");
  if (seconds == 0 || seconds > kForever) return Clock::time_point::max();
  const std::chrono::duration<double> wait(std::max(seconds, -1.0));
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(wait);
}

}  // namespace

StopConditions StopRequest::conditions() const {
  StopConditions stop{.deadline = deadline_after(timeout_seconds)};
  if (token != nullptr) stop.cancelled = &token->cancelled;
  if (interrupted != nullptr)
    stop.interrupted = [ask = interrupted, of = context] { return ask(of); };
  return stop;
}

}  // namespace oj::c

using namespace oj::c;

oj_status* oj_cancel_token_create(oj_cancel_token** token) {
  return create(token, [] { return new oj_cancel_token; });
}

void oj_cancel_token_cancel(const oj_cancel_token* token) {
  if (token) token->cancelled = true;
}

bool oj_cancel_token_is_cancelled(const oj_cancel_token* token) {
  return token != nullptr && token->cancelled;
}

void oj_cancel_token_free(oj_cancel_token* token) { delete token; }

void oj_options_stop_on(oj_options* options, const oj_cancel_token* cancel_token,
                        double timeout_seconds, bool (*interrupted)(void* context), void* context) {
  if (options) options->stop = {cancel_token, timeout_seconds, interrupted, context};
}
