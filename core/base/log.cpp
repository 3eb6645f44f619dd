#include "core/base/log.h"

#include <strings.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>

namespace oj {
namespace {

constexpr std::array kLevelNames{"trace", "debug", "info", "warning", "error", "fatal"};

LogLevel level_from_environment() {
  const char* name = std::getenv("ONNXJIT_LOG_LEVEL");
  for (size_t level = 0; name != nullptr && level < kLevelNames.size(); ++level) {
    if (strcasecmp(name, kLevelNames[level]) == 0) return static_cast<LogLevel>(level);
  }
  return LogLevel::Warning;
}

struct Logger {
  std::atomic<LogLevel> level = level_from_environment();
  std::mutex mutex;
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
  if (sink) {
    sink(level, message);
    return;
  }
  const auto line = format("onnxjit {}: {}\n", kLevelNames[static_cast<size_t>(level)], message);
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace oj
