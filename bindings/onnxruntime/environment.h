#pragma once

#include <map>
#include <string>
#include <vector>

#include "bindings/onnxruntime/abi.h"

struct OrtThreadingOptions {
  int threads = 0;
};

/// The process has at most one. It lasts until each caller that has created it has released it.
struct OrtEnv {
  onnxjit::ort::Severity least_severity;
  std::string log_id;
  onnxjit::ort::LoggingFunction logger;
  void* logger_context;
  OrtThreadingOptions threading;
};

struct OrtKeyValuePairs {
  using Map = std::map<std::string, std::string, std::less<>>;

  explicit OrtKeyValuePairs(Map initial = {}) : entries(std::move(initial)) { list(); }

  /// Brings the two arrays up to date.
  void list();

  Map entries;
  std::vector<const char*> keys;
  std::vector<const char*> values;
};

namespace onnxjit::ort {

inline constexpr const char* kCpuProvider = "CPUExecutionProvider";

/// To the environment's logger, or else to standard error.
void log(Severity severity, const char* location, const char* message);
Severity least_severity();

}  // namespace onnxjit::ort
