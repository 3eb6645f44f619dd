#pragma once

#include <string>
#include <vector>

#include "core/ir/graph.h"
#include "core/runtime/place.h"
#include "core/target/target.h"

namespace oj {

struct PassOptions {
  const Target& target;
  bool winograd = true;
  std::vector<std::string> skipped;
  bool f16_weights = false;
  bool bf16_products = false;
};

/// Runs the passes on a graph and on those within it. At the debug log level the graph is verified
/// after each, and at the trace level it is logged whenever one changes it.
void optimize(Graph& graph, const PassOptions& options);

/// The same with the passes that suit `place`, and without the graphs within.
void optimize_island(Graph& graph, Place place, const PassOptions& options);

/// Removes the nodes and stores that nothing reads, here and in nested graphs.
void remove_dead(Graph& graph);

}  // namespace oj
