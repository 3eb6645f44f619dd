#pragma once

#include <onnxjit.h>

#include "bindings/c/description.h"
#include "core/base/datum.h"

namespace oj::c {

/// The caller's options in this version's struct, whichever header the caller was built with.
oj_run_options in_current_layout(const oj_run_options* given);

/// The inputs of a run in the order that a Session takes. `names` may be null. They may be gathered
/// in `storage`.
std::span<const Datum> ordered_inputs(const Description& model,
                                      std::span<const oj_value* const> inputs,
                                      const char* const* names, std::vector<Datum>& storage);

/// How many of the session's asynchronous runs wait for their turn.
int64_t count_queued(const oj_session& session);

}  // namespace oj::c
