// What belongs to the process: the environment, its log, and the one provider and device.
#include "bindings/onnxruntime/environment.h"

#include <cstdio>
#include <mutex>

#include "bindings/onnxruntime/table.h"

void OrtKeyValuePairs::list() {
  keys.clear();
  values.clear();
  for (const auto& [key, value] : entries) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
}

namespace onnxjit::ort {
namespace {

constexpr Severity kWarning = 2;
constexpr Severity kFatal = 4;

struct EnvCreationOptions {
  uint32_t version;
  Severity least_severity;
  const char* log_id;
  LoggingFunction logger;
  void* logger_context;
  const OrtThreadingOptions* threading;
};

// A logger may call back into the table. It is never destroyed, since threads may outlive `main`.
std::recursive_mutex& mutex = *new std::recursive_mutex;
OrtEnv* environment = nullptr;
int holders = 0;

// ONNX Runtime has nothing below our level "debug". The variable beats what a program hard-codes.
void set_severity(OrtEnv& env, Severity severity) {
  if (severity < 0 || severity > kFatal) fail(ErrorCode::InvalidArgument, "no such log level");
  const std::scoped_lock lock(mutex);
  env.least_severity = severity;
  if (std::getenv("ONNXJIT_LOG_LEVEL") == nullptr) check(oj_set_log_level(severity + 1));
}

OrtEnv* create_environment(const OrtEnv& wanted) {
  const std::scoped_lock lock(mutex);
  if (holders == 0) {
    auto created = std::make_unique<OrtEnv>(wanted);
    set_severity(*created, wanted.least_severity);
    const auto forward = [](void*, oj_log_level level, const char* message) {
      log(std::max(level - 1, 0), "onnxjit", message);
    };
    if (wanted.logger != nullptr) check(oj_set_log_callback(forward, nullptr));
    environment = created.release();
  }
  ++holders;
  return environment;
}

void release_environment(OrtEnv* env) {
  const std::scoped_lock lock(mutex);
  if (env == nullptr || env != environment || --holders > 0) return;
  if (env->logger != nullptr) oj_status_free(oj_set_log_callback(nullptr, nullptr));
  delete std::exchange(environment, nullptr);
}

std::string text_or_empty(const char* text) { return text != nullptr ? text : ""; }

Entries creation_entries() {
  return {
      entry("CreateEnv",
            [](Severity severity, const char* id) {
              return create_environment({severity, text_or_empty(id)});
            }),
      entry("CreateEnvWithCustomLogger",
            [](LoggingFunction logger, void* context, Severity severity, const char* id) {
              return create_environment({severity, text_or_empty(id), logger, context});
            }),
      entry("CreateEnvWithGlobalThreadPools",
            [](Severity severity, const char* id, const OrtThreadingOptions& threading) {
              return create_environment({severity, text_or_empty(id), nullptr, nullptr, threading});
            }),
      entry("CreateEnvWithCustomLoggerAndGlobalThreadPools",
            [](LoggingFunction logger, void* context, Severity severity, const char* id,
               const OrtThreadingOptions& threading) {
              return create_environment({severity, text_or_empty(id), logger, context, threading});
            }),
      entry("CreateEnvWithOptions",
            [](const EnvCreationOptions& options) {
              return create_environment(
                  {options.least_severity, text_or_empty(options.log_id), options.logger,
                   options.logger_context,
                   options.threading != nullptr ? *options.threading : OrtThreadingOptions()});
            }),
      plain("ReleaseEnv", release_environment),
      entry("UpdateEnvWithCustomLogLevel",
            [](OrtEnv& env, Severity severity) { set_severity(env, severity); }),
      accepted("EnableTelemetryEvents"),
      accepted("DisableTelemetryEvents"),
      accepted("SetLanguageProjection"),

      entry("CreateThreadingOptions", [] { return new OrtThreadingOptions; }),
      release<OrtThreadingOptions>("ReleaseThreadingOptions"),
      entry("SetGlobalIntraOpNumThreads",
            [](OrtThreadingOptions& options, int threads) { options.threads = threads; }),
      accepted("SetGlobalInterOpNumThreads"),
      accepted("SetGlobalSpinControl"),
      accepted("SetGlobalIntraOpThreadAffinity"),
  };
}

/// The CPU is the only device, so its handles hold nothing.
Entries device_entries() {
  static const OrtKeyValuePairs& no_pairs = *new OrtKeyValuePairs;
  static const void* const cpu = &no_pairs;
  const auto nothing = [] { return &no_pairs; };
  return {
      entry("GetAvailableProviders",
            [](const char* const*& names, int& count) {
              names = &kCpuProvider;
              count = 1;
            }),
      accepted("ReleaseAvailableProviders"),
      plain("GetBuildInfoString",
            [] {
              static const std::string& text =
                  *new std::string(std::string("onnxjit ") + oj_version());
              return text.c_str();
            }),
      entry("GetEpDevices",
            [](const OrtEnv&, const void* const*& devices, size_t& count) {
              devices = &cpu;
              count = 1;
            }),
      plain("EpDevice_EpName", [] { return kCpuProvider; }),
      plain("EpDevice_EpVendor", [] { return "onnxjit"; }),
      plain("EpDevice_EpMetadata", nothing),
      plain("EpDevice_EpOptions", nothing),
      plain("EpDevice_Device", [] { return cpu; }),
      plain("HardwareDevice_Vendor", [] { return ""; }),
      plain("HardwareDevice_Metadata", nothing),
  };
}

Entries pair_entries() {
  return {
      plain("CreateKeyValuePairs", [](OrtKeyValuePairs** pairs) { *pairs = new OrtKeyValuePairs; }),
      release<OrtKeyValuePairs>("ReleaseKeyValuePairs"),
      plain("AddKeyValuePair",
            [](OrtKeyValuePairs* pairs, const char* key, const char* value) {
              if (key == nullptr || *key == '\0' || value == nullptr) return;
              pairs->entries[key] = value;
              pairs->list();
            }),
      plain("RemoveKeyValuePair",
            [](OrtKeyValuePairs* pairs, const char* key) {
              pairs->entries.erase(text_or_empty(key));
              pairs->list();
            }),
      plain("GetKeyValue",
            [](const OrtKeyValuePairs* pairs, const char* key) {
              const auto found = pairs->entries.find(text_or_empty(key));
              return found != pairs->entries.end() ? found->second.c_str() : nullptr;
            }),
      plain("GetKeyValuePairs",
            [](const OrtKeyValuePairs* pairs, const char* const** keys, const char* const** values,
               size_t* count) {
              *keys = pairs->keys.data();
              *values = pairs->values.data();
              *count = pairs->keys.size();
            }),
  };
}

}  // namespace

void log(Severity severity, const char* location, const char* message) {
  const std::scoped_lock lock(mutex);
  if (environment != nullptr && environment->logger != nullptr) {
    environment->logger(environment->logger_context, severity, "onnxruntime",
                        environment->log_id.c_str(), location, message);
  } else {
    std::fprintf(stderr, "%s: %s\n", location, message);
  }
}

Severity least_severity() {
  const std::scoped_lock lock(mutex);
  return environment != nullptr ? environment->least_severity : kWarning;
}

Entries environment_entries() {
  Entries all = creation_entries();
  for (const Entries& part : {device_entries(), pair_entries()})
    all.insert(all.end(), part.begin(), part.end());
  return all;
}

}  // namespace onnxjit::ort
