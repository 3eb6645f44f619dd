#include "core/passes/passes.h"

#include <array>
#include <chrono>
#include <functional>

#include "core/base/log.h"
#include "core/ir/print.h"
#include "core/ir/verify.h"
#include "core/passes/pass_list.h"

namespace oj {
namespace {

struct Pass {
  const char* name;
  void (*run)(Graph&, const PassOptions&);
  bool is_required = false;
};

constexpr auto kPasses = std::to_array<Pass>({
    {"inline_views", inline_views},
    {"nest_concats", nest_concats},
    {"narrow_products", narrow_products},
    {"fuse_epilogues", fuse_epilogues},
    {"merge_products", merge_products},
    {"choose_algorithms", choose_algorithms, /*is_required=*/true},
    {"inline_producers", inline_producers},
    {"inline_masks", inline_masks},
    {"form_strips", form_strips},
    {"skip_packing", skip_packing},
});

void run_everywhere(const Pass& pass, Graph& graph, const PassOptions& options) {
  for (Node& node : graph.nodes) {
    for (Graph& body : node.bodies) run_everywhere(pass, body, options);
  }
  pass.run(graph, options);
}

}  // namespace

void optimize(Graph& graph, const PassOptions& options) {
  for (const std::string& name : options.skipped) {
    const auto* pass = std::ranges::find(kPasses, name, &Pass::name);
    if (pass == kPasses.end()) {
      invalid_input("there is no pass '{}'; the passes are {}", name,
                    join(kPasses, ", ", std::mem_fn(&Pass::name)));
    }
    if (pass->is_required) invalid_input("the pass '{}' cannot be skipped", name);
  }
  std::string logged;
  for (const Pass& pass : kPasses) {
    if (contains(options.skipped, pass.name)) continue;
    const auto start = std::chrono::steady_clock::now();
    run_everywhere(pass, graph, options);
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
