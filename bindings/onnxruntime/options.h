#pragma once

#include <onnxjit.hpp>

#include <map>
#include <mutex>

#include "bindings/onnxruntime/environment.h"
#include "bindings/onnxruntime/value.h"

struct OrtCustomOpDomain {
  std::string name;
  std::vector<const OrtCustomOp*> operators;
};

namespace onnxjit::ort {

/// A flag that any thread may set to stop the work under way, and clear for later work.
class StopFlag {
 public:
  StopFlag() = default;
  StopFlag(const StopFlag& other) { set(other.token()->cancelled()); }

  void set(bool stops);
  std::shared_ptr<const CancelToken> token() const;

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const CancelToken> token_ = std::make_shared<CancelToken>();
};

}  // namespace onnxjit::ort

struct OrtSessionOptions {
  struct Initializer {
    OrtValue value;
    bool is_required;
  };

  int threads = 0;
  bool has_own_threads = true;
  bool has_memory_pattern = true;  ///< These two are only remembered.
  int execution_mode = 0;
  std::optional<std::string> profile_prefix;
  std::string copy_path;
  OrtKeyValuePairs::Map entries;
  std::map<std::string, int64_t> dims;
  std::map<std::string, Initializer> initializers;
  std::map<std::string, std::string_view> files;
  std::vector<const OrtCustomOpDomain*> domains;
  onnxjit::ort::StopFlag cancellation;
};

struct OrtRunOptions {
  std::string tag;
  int verbosity = 0;
  int severity = -1;
  OrtKeyValuePairs::Map entries;
  onnxjit::ort::StopFlag termination;
};

namespace onnxjit::ort {

/// Lets the models that are loaded with `options` use the operators of `domains`.
void add_operators(oj_options* options, std::span<const OrtCustomOpDomain* const> domains);

}  // namespace onnxjit::ort
