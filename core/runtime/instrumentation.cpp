#include "core/runtime/instrumentation.h"

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "core/base/text.h"
#include "core/base/util.h"
#include "core/os/fork.h"
#include "core/os/log.h"
#include "core/os/machine.h"
#include "core/runtime/program.h"

namespace oj {
namespace {

using Clock = std::chrono::steady_clock;
using Stage = Instrumentation::Stage;

/// A run stays on its thread, so concurrent runs keep their clocks apart.
struct Report {
  bool is_open = false;
  bool is_silent = false;
  unsigned silenced_actions = 0;
  Clock::time_point start;
  Clock::time_point previous;
};

thread_local Report report;

/// Whether a switch is set, under its name for either format.
bool is_set(const char* name, const char* older_name) {
  return std::getenv(name) != nullptr || std::getenv(older_name) != nullptr;
}

int64_t virtual_kilobytes() { return virtual_memory() / 1024; }

bool matches(std::string_view pattern, std::string_view name) {
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == name;
  if (!name.starts_with(pattern.substr(0, star))) return false;
  name.remove_prefix(star);
  pattern.remove_prefix(star + 1);
  // Taking each middle piece at its first place never loses a match.
  for (size_t next = 0; (next = pattern.find('*')) != std::string_view::npos;) {
    const size_t place = name.find(pattern.substr(0, next));
    if (place == std::string_view::npos) return false;
    name.remove_prefix(place + next);
    pattern.remove_prefix(next + 1);
  }
  return name.ends_with(pattern);
}

/// "onnx.MatMul", "zhigh.MatMul" or "zlow.matmul".
std::string operation_name(Stage stage, const std::string& type) {
  if (stage == Stage::ZLow) return "zlow." + lower_case(type);
  return (stage == Stage::Onnx ? "onnx." : "zhigh.") + type;
}

/// The names of a step's nodes, on one line.
std::string node_names(const Program& program, const Step& step) {
  std::vector<std::string_view> names;
  for (const NodeId id : step.origins) {
    if (!program.nodes[id].is_nameless) names.push_back(program.nodes[id].name);
  }
  std::string text = join(names, "-");
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, ' ');
  return text;
}

/// Whether the step on that side is of the same nodes: an operator reports once for all its steps.
bool is_within_operator(Instrumentation::Action moment, const Segment& segment, const Step& step) {
  const bool is_before = moment == Instrumentation::kBefore;
  if (&step == (is_before ? &segment.steps.front() : &segment.steps.back())) return false;
  return (&step + (is_before ? -1 : 1))->origins == step.origins;
}

/// A copy counts as a step of the operator that needs it.
bool is_accelerated(const Program& program, const Step& step) {
  if (std::holds_alternative<CopyStep>(step.action))
    return program.slots[step.outputs.front()].memory != kHostMemory;
  const auto* call = std::get_if<KernelStep>(&step.action);
  return call != nullptr && program.backends[call->backend].is_accelerator;
}

}  // namespace

void write_to_report(const std::string& text) {
  static ForkSafeMutex mutex;
  static size_t emptied_file = 0;
  const std::scoped_lock lock(mutex);
  const char* path = std::getenv("ONNX_MLIR_INSTRUMENT_FILE");
  std::FILE* file = nullptr;
  if (path != nullptr && *path != '\0') {
    const size_t identity = std::hash<std::string_view>()(path);
    const bool is_first = std::exchange(emptied_file, identity) != identity;
    file = std::fopen(path, is_first ? "we" : "ae");
    if (file == nullptr && is_first)
      log(LogLevel::Warning, "cannot write to '{}', so the report goes to standard output", path);
  }
  std::fwrite(text.data(), 1, text.size(), file != nullptr ? file : stdout);
  file != nullptr ? std::fclose(file) : std::fflush(stdout);
}

void start_report(bool is_numbered) {
  report.is_open = true;
  report.is_silent = is_set("ONNX_MLIR_NO_INSTRUMENT", "NOOMINSTRUMENT");
  report.silenced_actions = 0;
  if (is_set("ONNX_MLIR_NO_INSTRUMENT_TIME", "NOOMINSTRUMENTTIME"))
    report.silenced_actions |= Instrumentation::kTime;
  if (is_set("ONNX_MLIR_NO_INSTRUMENT_MEMORY", "NOOMINSTRUMENTMEMORY"))
    report.silenced_actions |= Instrumentation::kMemory;
  if (!report.is_silent && !is_numbered) write_to_report("==START-REPORT==\n");
  report.start = report.previous = Clock::now();
}

void report_point(std::string_view operation, std::string_view nodes, unsigned actions,
                  bool is_numbered) {
  if (!report.is_open || (actions & Instrumentation::kStart) != 0) start_report(is_numbered);
  if (report.is_silent) return;
  const Clock::time_point now = Clock::now();
  const double elapsed = std::chrono::duration<double>(now - report.previous).count();
  const double accumulated = std::chrono::duration<double>(now - report.start).count();
  actions &= ~report.silenced_actions;
  const bool has_time = (actions & Instrumentation::kTime) != 0;
  const bool has_memory = (actions & Instrumentation::kMemory) != 0;
  const char* moment = (actions & Instrumentation::kBefore) != 0 ? "before" : "after";
  static std::atomic<int64_t> points = 0;
  const int64_t number = points++;

  std::string text;
  if (is_numbered) {
    text = format("#{:3}) {:6} {}", number, moment, operation);
    if (has_time) text += format(" Time elapsed: {:.6f} accumulated: {:.6f}", elapsed, accumulated);
    if (has_memory) text += format(" VMem:{:6}", virtual_kilobytes());
    text += nodes.empty() ? "\n" : format(" ({})\n", nodes);
  } else {
    const std::string place =
        format("{}, {}, {}", operation, nodes.empty() ? "NOTSET" : nodes, moment);
    if (has_time)
      text = format("==PERF-REPORT==, {}, {:.6f}, {:.6f}\n", place, elapsed, accumulated);
    if (has_memory) text += format("==MEM-REPORT==, {}, {}\n", place, virtual_kilobytes());
    if (text.empty()) text = format("==TICK-REPORT==, {}\n", number);
  }
  write_to_report(text);
  // The clock stands still while the report is written.
  report.previous = Clock::now();
  report.start += report.previous - now;
}

void report_step(const Instrumentation& settings, Instrumentation::Action moment,
                 const Program& program, const Segment& segment, const Step& step) {
  if ((settings.actions & moment) == 0 || is_within_operator(moment, segment, step)) return;
  if (settings.stage != Stage::Onnx && !is_accelerated(program, step)) return;
  // A step that fuses several operators goes by the first one that is asked for.
  for (const NodeId id : step.origins) {
    const std::string name = operation_name(settings.stage, program.nodes[id].type);
    const auto selects = [&](const std::string& pattern) { return matches(pattern, name); };
    if (std::ranges::none_of(settings.operators, selects)) continue;
    const unsigned figures = settings.actions & (Instrumentation::kTime | Instrumentation::kMemory);
    return report_point(name, node_names(program, step), moment | figures, settings.is_numbered);
  }
}

void warn_of_empty_stage(const Instrumentation& settings, const Program& program) {
  if (settings.stage == Stage::Onnx || program.uses_accelerator()) return;
  log(LogLevel::Warning,
      "the stage {} reports the steps of an accelerator, and this model has none; the stage Onnx "
      "reports those of the CPU",
      settings.stage == Stage::ZHigh ? "ZHigh" : "ZLow");
}

}  // namespace oj
