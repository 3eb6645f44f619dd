#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "core/onnx/import.h"
#include "core/plan/plan.h"
#include "core/runtime/executor.h"
#include "core/session/backend.h"
#include "core/session/model_source.h"

namespace oj {

/// Adds the time since the last lap to the load phases of some stats.
class PhaseTimer {
 public:
  explicit PhaseTimer(SessionStats& stats) : stats_(stats) {}

  void lap(const char* phase);

 private:
  SessionStats& stats_;
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

/// The way of a model from its bytes to an Executor.
class Compiler {
 public:
  Compiler(const ModelLocation& location, const Options& options);

  ModelSource& source() { return source_; }

  /// What the options say that lowering may assume.
  Assumptions assumptions() const;

  /// Adds the kernels that it compiled and the time that it took to `stats`.
  std::shared_ptr<const Executor> build(const Assumptions& assumptions, SessionStats& stats) const;

  std::string dump(std::string_view stage) const;

 private:
  ImportedModel lower(const Assumptions& assumptions, PhaseTimer& timer) const;
  Plan plan(ImportedModel model) const;

  const Options& options_;
  std::shared_ptr<const Backend> backend_;
  std::optional<Target> target_;
  ModelSource source_;
};

}  // namespace oj
