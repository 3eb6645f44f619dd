#pragma once

#include <onnxjit.hpp>

#include <mutex>

struct OrtSession {
  explicit OrtSession(onnxjit::ExecutionSession loaded) : session(std::move(loaded)) {}
  OrtSession(const OrtSession&) = delete;
  OrtSession& operator=(const OrtSession&) = delete;
  ~OrtSession();

  void start_profile(const std::string& prefix);

  /// Writes the profile and returns its path, which is empty if there is none.
  std::string end_profile();

  onnxjit::ExecutionSession session;
  std::mutex profile_mutex;
  std::string profile_path;
  uint64_t profile_start_nanoseconds = 0;
};
