// The options of sessions and of runs.
#include "bindings/onnxruntime/options.h"

#include <array>

#include "bindings/onnxruntime/memory.h"
#include "bindings/onnxruntime/table.h"

namespace onnxjit::ort {
namespace {

using Session = OrtSessionOptions;
using Run = OrtRunOptions;

/// The entries that would change a result or write a file. Others tune what onnxjit lacks, or
/// allow an approximation that it does without. `onnxjit.ort` has the same list.
constexpr std::array<std::string_view, 4> kRefusedEntries{
    "session.set_denormal_as_zero=1", "session.load_model_format=ORT",
    "session.save_model_format=ORT", "ep.context_enable=1"};

void add_entry(OrtKeyValuePairs::Map& entries, std::string_view key, std::string_view value) {
  const std::string text = std::string(key).append("=").append(value);
  if (key.empty()) fail(ErrorCode::InvalidArgument, "the key of a config entry is empty");
  if (std::ranges::count(kRefusedEntries, text) > 0) not_implemented("the config entry " + text);
  entries.insert_or_assign(std::string(key), value);
}

void add_initializer(Session& options, const char* name, const OrtValue* value, bool is_required) {
  const OrtValue& tensor = Parameter<const OrtValue&>::from(value);
  const std::string key(Parameter<std::string_view>::from(name));
  if (!tensor.is_tensor()) fail(ErrorCode::InvalidArgument, "'" + key + "' is not a tensor");
  if (!options.initializers.emplace(key, Session::Initializer{tensor, is_required}).second)
    fail(ErrorCode::InvalidArgument, "'" + key + "' has already been added");
}

Entries session_option_entries() {
  return {
      entry("CreateSessionOptions", [] { return new Session; }),
      entry("CloneSessionOptions", [](const Session& options) { return new Session(options); }),
      release<Session>("ReleaseSessionOptions"),

      entry("SetIntraOpNumThreads",
            [](Session& options, int threads) { options.threads = threads; }),
      entry("DisablePerSessionThreads", [](Session& options) { options.has_own_threads = false; }),
      entry("EnableProfiling",
            [](Session& options, std::string_view prefix) { options.profile_prefix = prefix; }),
      entry("DisableProfiling", [](Session& options) { options.profile_prefix.reset(); }),
      entry("SetOptimizedModelFilePath",
            [](Session& options, std::string_view path) { options.copy_path = path; }),
      entry("AddFreeDimensionOverrideByName",
            [](Session& options, std::string_view name, int64_t size) {
              options.dims[std::string(name)] = size;
            }),
      entry("SessionOptionsSetLoadCancellationFlag",
            [](Session& options, bool cancels) { options.cancellation.set(cancels); }),

      entry("AddInitializer",
            [](Session& options, const char* name, const OrtValue* value) {
              add_initializer(options, name, value, false);
            }),
      entry("AddExternalInitializers",
            [](Session& options, const char* const* names, const OrtValue* const* values,
               size_t count) {
              for (size_t i = 0; i < count; ++i)
                add_initializer(options, array_of(names, count)[i], array_of(values, count)[i],
                                true);
            }),
      entry("AddExternalInitializersFromFilesInMemory",
            [](Session& options, const char* const* names, char* const* contents,
               const size_t* sizes, size_t count) {
              for (size_t i = 0; i < count; ++i)
                options.files[array_of(names, count)[i]] = {array_of(contents, count)[i],
                                                            array_of(sizes, count)[i]};
            }),

      entry("AddSessionConfigEntry",
            [](Session& options, std::string_view key, std::string_view value) {
              add_entry(options.entries, key, value);
            }),
      entry("HasSessionConfigEntry",
            [](const Session& options, std::string_view key) {
              return options.entries.contains(key) ? 1 : 0;
            }),
      entry("GetSessionConfigEntry",
            [](const Session& options, std::string_view key, char* buffer, size_t& size) {
              const auto found = options.entries.find(key);
              if (found == options.entries.end())
                fail(ErrorCode::InvalidArgument, "there is no config entry " + std::string(key));
              give_text(found->second, buffer, size);
            }),
      entry("GetSessionOptionsConfigEntries",
            [](const Session& options) { return new OrtKeyValuePairs(options.entries); }),

      entry("SessionOptionsAppendExecutionProvider",
            [](Session&, std::string_view name) {
              if (name != "CPU" && name != kCpuProvider)
                not_implemented("the provider " + std::string(name));
            }),
      // The CPU is the only device that can have been named or selected.
      accepted("SessionOptionsAppendExecutionProvider_V2"),
      accepted("SessionOptionsSetEpSelectionPolicy"),

      entry("EnableMemPattern", [](Session& options) { options.has_memory_pattern = true; }),
      entry("DisableMemPattern", [](Session& options) { options.has_memory_pattern = false; }),
      entry("GetMemPatternEnabled",
            [](const Session& options) { return options.has_memory_pattern ? 1 : 0; }),
      entry("SetSessionExecutionMode",
            [](Session& options, int mode) { options.execution_mode = mode; }),
      entry("GetSessionExecutionMode",
            [](const Session& options) { return options.execution_mode; }),
      accepted("AddFreeDimensionOverride"),
      accepted("EnableCpuMemArena"),
      accepted("DisableCpuMemArena"),
      accepted("SetDeterministicCompute"),
      accepted("SetInterOpNumThreads"),
      accepted("SetSessionGraphOptimizationLevel"),
      accepted("SetSessionLogId"),
      accepted("SetSessionLogSeverityLevel"),
      accepted("SetSessionLogVerbosityLevel"),
      accepted("SetUserLoggingFunction"),
  };
}

Entries run_option_entries() {
  return {
      entry("CreateRunOptions", [] { return new Run; }),
      release<Run>("ReleaseRunOptions"),
      entry("RunOptionsSetTerminate", [](Run& options) { options.termination.set(true); }),
      entry("RunOptionsUnsetTerminate", [](Run& options) { options.termination.set(false); }),
      entry("RunOptionsSetRunTag",
            [](Run& options, const char* tag) { options.tag = tag ? tag : ""; }),
      entry("RunOptionsGetRunTag", [](const Run& options) { return options.tag.c_str(); }),
      entry("RunOptionsSetRunLogVerbosityLevel",
            [](Run& options, int level) { options.verbosity = level; }),
      entry("RunOptionsGetRunLogVerbosityLevel",
            [](const Run& options) { return options.verbosity; }),
      entry("RunOptionsSetRunLogSeverityLevel",
            [](Run& options, int level) { options.severity = level; }),
      entry("RunOptionsGetRunLogSeverityLevel",
            [](const Run& options) { return options.severity; }),
      entry("AddRunConfigEntry",
            [](Run& options, std::string_view key, std::string_view value) {
              add_entry(options.entries, key, value);
            }),
      plain("GetRunConfigEntry",
            [](const Run* options, const char* key) {
              const auto found = options->entries.find(key);
              return found != options->entries.end() ? found->second.c_str() : nullptr;
            }),
      accepted("RunOptionsDisableProfiling"),
  };
}

}  // namespace

void StopFlag::set(bool stops) {
  const std::scoped_lock lock(mutex_);
  if (stops) token_->cancel();
  if (!stops && token_->cancelled()) token_ = std::make_shared<CancelToken>();
}

std::shared_ptr<const CancelToken> StopFlag::token() const {
  const std::scoped_lock lock(mutex_);
  return token_;
}

Entries option_entries() {
  Entries all = session_option_entries();
  std::ranges::copy(run_option_entries(), std::back_inserter(all));
  return all;
}

}  // namespace onnxjit::ort
