#pragma once

#include <onnxjit.h>

namespace oj::c {

/// The caller's options in this version's struct, whichever header the caller was built with.
oj_run_options in_current_layout(const oj_run_options* given);

/// How many of the session's asynchronous runs wait for their turn.
int64_t count_queued(const oj_session& session);

}  // namespace oj::c
