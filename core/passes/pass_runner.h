#pragma once

#include <functional>
#include <span>
#include <string>

#include "core/ir/graph.h"

namespace oj {

/// One row of a back end's list of passes.
struct Pass {
  const char* name;
  std::function<void(Graph&)> run;  ///< It leaves nested graphs and dead nodes to the runner.
  bool is_required = false;
};

/// Throws InvalidInput unless each of `names` is one of `passes` that may be skipped.
void check_skipped(std::span<const Pass> passes, const std::vector<std::string>& names);

/// Runs the `passes` that are not `skipped`, also on nested graphs if asked. At the
/// debug log level the graph is verified after each, and at the trace level it is logged whenever
/// one changes it.
void run_passes(std::span<const Pass> passes, Graph& graph, const std::vector<std::string>& skipped,
                bool on_nested_graphs);

}  // namespace oj
