#pragma once

#include <functional>

#include "core/base/util.h"

namespace oj {

/// Starts a detached thread that has a deep stack and leaves all signals to the host's own threads.
/// `body` must not throw. Returns false if the system has no thread to spare.
bool start_thread(const char* name, std::function<void()> body);

/// Calls `work` with megabytes of stack, which parsers and LLVM may need: on this thread if it has
/// that many left, and otherwise on a new one, which it waits for.
void with_deep_stack(FunctionRef<void()> work);

}  // namespace oj
