#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "core/base/format.h"

namespace oj {

enum class LogLevel : uint8_t { Trace, Debug, Info, Warning, Error, Fatal };

using LogSink = std::function<void(LogLevel, std::string_view)>;

/// The least level that is logged: ONNXJIT_LOG_LEVEL, or else warnings.
LogLevel log_level();
void set_log_level(LogLevel level);

/// Sends messages to `sink`, from any thread. An empty sink restores standard error.
void set_log_sink(LogSink sink);

void write_log(LogLevel level, std::string_view message);

template <class... Args>
void log(LogLevel level, std::string_view pattern, const Args&... arguments) {
  if (level >= log_level()) write_log(level, oj::format(pattern, arguments...));
}

}  // namespace oj
