#include "core/os/log.h"

#include <array>
#include <atomic>
#include <cstdio>

#include "core/base/text.h"
#include "core/os/fork.h"

namespace oj {
namespace {

constexpr std::array kLevelNames{"trace", "debug", "info", "warning", "error", "fatal"};

void print(LogLevel level, std::string_view message) {
  const auto line = format("onnxjit {}: {}\n", kLevelNames[static_cast<size_t>(level)], message);
  std::fwrite(line.data(), 1, line.size(), stderr);
}

/// Names come from the model, and must neither pose as a message nor steer a terminal.
std::string as_one_record(std::string_view message) {
  std::string record;
  for (const char c : message) {
    const auto byte = static_cast<uint8_t>(c);
    if (c == '\n') {
      record += "\n  ";
    } else {
      record += byte < ' ' || byte == 0x7F ? format("\\x{:02x}", byte) : std::string(1, c);
    }
  }
  return record;
}

LogLevel level_from_environment() {
  for (const char* variable : {"ONNXJIT_LOG_LEVEL", "DTLOG_LEVEL"}) {
    const std::string name = lower_case(trimmed(environment(variable)));
    const auto* known = std::ranges::find(kLevelNames, name);
    if (known != kLevelNames.end()) return static_cast<LogLevel>(known - kLevelNames.begin());
    if (name.empty()) continue;
    print(LogLevel::Warning,
          format("{} takes one of {}, so '{}' is ignored", variable, join(kLevelNames), name));
  }
  // nGraph's verbosity goes from 0 to 5.
  const std::string_view verbosity = environment("NGRAPH_TF_VLOG_LEVEL");
  if (verbosity.size() != 1 || verbosity < "1" || verbosity > "9") return LogLevel::Warning;
  return verbosity == "1" ? LogLevel::Info : verbosity < "5" ? LogLevel::Debug : LogLevel::Trace;
}

struct Logger {
  std::atomic<LogLevel> level = level_from_environment();
  ForkSafeMutex mutex;
  LogSink sink;
};

// Never destroyed, since daemon threads may log while the process exits.
Logger& logger() {
  static auto* const instance = new Logger;
  return *instance;
}

}  // namespace

LogLevel log_level() { return logger().level.load(std::memory_order_relaxed); }

void set_log_level(LogLevel level) { logger().level = level; }

void set_log_sink(LogSink sink) {
  const std::scoped_lock lock(logger().mutex);
  logger().sink.swap(sink);
}

void write_log(LogLevel level, std::string_view message) {
  std::unique_lock lock(logger().mutex);
  const LogSink sink = logger().sink;
  lock.unlock();
  const std::string record = as_one_record(message);
  sink ? sink(level, record) : print(level, record);
}

}  // namespace oj
