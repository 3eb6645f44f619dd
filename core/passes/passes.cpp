#include "core/passes/passes.h"

#include <array>
#include <chrono>
#include <functional>

#include "core/ir/print.h"
#include "core/ir/verify.h"
#include "core/os/log.h"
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
    {"guard_empty_sums", guard_empty_sums, /*is_required=*/true},
});

constexpr auto kAcceleratorPasses = std::to_array<Pass>({
    {"inline_views", inline_views},
    {"nest_concats", nest_concats},
    {"fuse_epilogues", fuse_epilogues},
    {"order_weights", order_weights},
    {"inline_producers", inline_producers},
    {"guard_empty_sums", guard_empty_sums, /*is_required=*/true},
});

void run_everywhere(const Pass& pass, Graph& graph, const PassOptions& options) {
  for (Node& node : graph.nodes) {
    for (Graph& body : node.bodies) run_everywhere(pass, body, options);
  }
  pass.run(graph, options);
}

void check_skipped(const std::vector<std::string>& names) {
  std::vector<Pass> all(kPasses.begin(), kPasses.end());
  for (const Pass& pass : kAcceleratorPasses) {
    if (std::ranges::count(all, pass.run, &Pass::run) == 0) all.push_back(pass);
  }
  for (const std::string& name : names) {
    const auto pass = std::ranges::find(all, name, &Pass::name);
    if (pass == all.end()) {
      invalid_input("there is no pass '{}'; the passes are {}", name,
                    join(all, ", ", std::mem_fn(&Pass::name)));
    }
    if (pass->is_required) invalid_input("the pass '{}' cannot be skipped", name);
  }
}

void run_passes(std::span<const Pass> passes, Graph& graph, const PassOptions& options,
                bool on_nested_graphs) {
  check_skipped(options.skipped);
  std::string logged;
  for (const Pass& pass : passes) {
    if (contains(options.skipped, pass.name)) continue;
    const auto start = std::chrono::steady_clock::now();
    on_nested_graphs ? run_everywhere(pass, graph, options) : pass.run(graph, options);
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

}  // namespace

void optimize(Graph& graph, const PassOptions& options) {
  run_passes(kPasses, graph, options, /*on_nested_graphs=*/true);
}

void optimize_island(Graph& graph, Place place, const PassOptions& options) {
  using List = std::span<const Pass>;
  if (place == Place::Interpreter) return;
  run_passes(place == Place::Cpu ? List(kPasses) : List(kAcceleratorPasses), graph, options,
             /*on_nested_graphs=*/false);
}

}  // namespace oj
