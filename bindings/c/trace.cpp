#include "bindings/c/trace.h"

#include <fstream>
#include <nlohmann/json.hpp>

#include "bindings/c/boundary.h"
#include "bindings/c/handles.h"

namespace oj::c {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kMostEvents = 1'000'000;

int thread_number() {
  static std::atomic<int> threads = 0;
  thread_local const int number = ++threads;
  return number;
}

std::string event(const char* category, const std::string& name, double start, double seconds,
                  Json arguments) {
  const Json fields{{"cat", category},
                    {"pid", 0},
                    {"tid", thread_number()},
                    {"dur", std::llround(seconds * 1e6)},
                    {"ts", std::llround(start * 1e6)},
                    {"ph", "X"},
                    {"name", name},
                    {"args", std::move(arguments)}};
  return ",\n" + fields.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// A step goes by the first of its nodes, which reads like `Conv 'stem'`.
std::string step_event(double run_start, const StepRecord& step) {
  const std::string& node = step.nodes.empty() ? step.name : step.nodes.front();
  const size_t quote = node.find(" '");
  const std::string name =
      quote == std::string::npos ? node : node.substr(quote + 2, node.size() - quote - 3);
  return event("Node", name + "_kernel_time", run_start + step.start_seconds, step.seconds,
               {{"op_name", node.substr(0, quote)},
                {"provider", "CPUExecutionProvider"},
                {"kernel", step.name},
                {"nodes", step.nodes},
                {"result", step.result},
                {"plan", step.plan}});
}

}  // namespace

void Trace::start() {
  const std::scoped_lock lock(mutex_);
  if (!is_on_.exchange(true)) origin_ = Clock::now();
}

void Trace::add(Clock::time_point started, std::span<const StepRecord> steps) {
  using Seconds = std::chrono::duration<double>;
  const double seconds = Seconds(Clock::now() - started).count();
  const std::scoped_lock lock(mutex_);
  if (!is_on_ || count_ + steps.size() >= kMostEvents) return;
  const double start = Seconds(started - origin_).count();
  for (const StepRecord& step : steps) events_ += step_event(start, step);
  events_ += event("Session", "model_run", start, seconds, Json::object());
  count_ += steps.size() + 1;
}

std::string Trace::end() {
  const std::scoped_lock lock(mutex_);
  is_on_ = false;
  count_ = 0;
  return std::exchange(events_, {}).replace(0, 1, "[") + "\n]\n";
}

}  // namespace oj::c

using namespace oj;
using namespace oj::c;

oj_status* oj_session_start_trace(const oj_session* session) {
  return guarded([&] { required(session, "session")->trace.start(); });
}

oj_status* oj_session_end_trace(const oj_session* session, const char* path) {
  return guarded([&] {
    Trace& trace = required(session, "session")->trace;
    std::ofstream file(required(path, "path"));
    if (!file || !(file << trace.end() << std::flush))
      run_failure("cannot write the trace to '{}': {}", path,
                  std::generic_category().message(errno));
  });
}
