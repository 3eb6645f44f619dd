#pragma once

#include <onnxjit.h>

#include "core/base/cancellation.h"

namespace oj::c {

/// What can stop a run or a load, as the C interface takes it.
struct StopRequest {
  const oj_cancel_token* token = nullptr;
  double timeout_seconds = 0;
  bool (*interrupted)(void* context) = nullptr;
  void* context = nullptr;

  /// For work that starts now.
  StopConditions conditions() const;
};

}  // namespace oj::c
