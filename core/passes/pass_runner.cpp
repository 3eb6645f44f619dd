#include "core/passes/pass_runner.h"

#include <chrono>

#include "core/ir/print.h"
#include "core/ir/verify.h"
#include "core/os/log.h"
#include "core/passes/passes.h"

namespace oj {
namespace {

void run_everywhere(const Pass& pass, Graph& graph) {
  for (Node& node : graph.nodes) {
    for (Graph& body : node.bodies) run_everywhere(pass, body);
  }
  pass.run(graph);
}

}  // namespace

void check_skipped(std::span<const Pass> passes, const std::vector<std::string>& names) {
  std::vector<std::string_view> known;
  for (const Pass& pass : passes) {
    if (!contains(known, pass.name)) known.emplace_back(pass.name);
    if (pass.is_required && contains(names, pass.name))
      invalid_input("the pass '{}' cannot be skipped", pass.name);
  }
  for (const std::string& name : names) {
    if (!contains(known, name))
      invalid_input("there is no pass '{}'; the passes are {}", name, join(known));
  }
}

void run_passes(std::span<const Pass> passes, Graph& graph, const std::vector<std::string>& skipped,
                bool on_nested_graphs) {
  std::string logged;
  for (const Pass& pass : passes) {
    if (contains(skipped, pass.name)) continue;
    const auto start = std::chrono::steady_clock::now();
    on_nested_graphs ? run_everywhere(pass, graph) : pass.run(graph);
    remove_dead(graph);
    if (log_level() > LogLevel::Debug) continue;
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    log(LogLevel::Debug, "{} left {} nodes after {:.1f} ms", pass.name, graph.nodes.size(),
        time.count());
    verify(graph);
    if (log_level() == LogLevel::Trace && std::exchange(logged, to_string(graph)) != logged)
      log(LogLevel::Trace, "\n{}", logged);
  }
}

}  // namespace oj
