#include <string>

#include "bindings/c/boundary.h"
#include "core/os/log.h"
#include "core/runtime/thread_pool.h"
#include "jit/engine/cpu_backend.h"

using namespace oj;
using namespace oj::c;

static_assert(OJ_LOG_FATAL == static_cast<int>(LogLevel::Fatal));

const char* oj_version() { return ONNXJIT_VERSION; }

oj_status* oj_measure_peak(int threads, double* flops) {
  return guarded([&] {
    required(flops, "flops");
    if (threads < 0) invalid_input("{} is not a number of threads", threads);
    *flops = measure_peak_flops(threads > 0 ? threads : usable_cores());
  });
}

oj_status* oj_set_log_level(oj_log_level level) {
  return guarded([&] {
    if (level < OJ_LOG_TRACE || level > OJ_LOG_FATAL) invalid_input("{} is not a log level", level);
    set_log_level(static_cast<LogLevel>(level));
  });
}

oj_status* oj_set_log_callback(oj_log_callback callback, void* context) {
  const auto forward = [=](LogLevel level, std::string_view message) {
    callback(context, static_cast<oj_log_level>(level), std::string(message).c_str());
  };
  return guarded([&] { set_log_sink(callback ? LogSink(forward) : LogSink()); });
}
