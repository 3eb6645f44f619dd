#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "core/compile/backend.h"
#include "core/compile/devices.h"
#include "core/config/options.h"
#include "core/config/placement_file.h"

namespace oj {

/// The device that the back end "auto" takes; null if it stays on the CPU.
const AcceleratorBackend* find_automatic_accelerator(const Options& options);

/// What a session's options ask of placement. By default, everything is compiled for the CPU.
struct PlacementPolicy {
  Place usual = Place::Cpu;
  const AcceleratorBackend* accelerator = nullptr;
  std::vector<PlacementRule> rules;
  std::vector<std::string> disabled;  ///< Operators' types, in lower case.
  bool weighs_islands = false;
  bool device_has_failed = false;  ///< Then what would go to it falls back.

  /// Reads the placement file and finds the device. Throws InvalidInput if either fails.
  static PlacementPolicy of(const Options& options);

  /// The same for an exported library, which has the CPU alone: rules for anything else warn.
  static PlacementPolicy of_library(const Options& options);

  /// The back end for the host: the JIT, unless no node can go to it.
  std::shared_ptr<const Backend> host_backend() const;

  /// All of the above, as texts for the key of the cache.
  std::vector<std::string> fingerprint() const;

  /// The first rule that matches; null if none does. `nameless` is as in a Program.
  const PlacementRule* rule_for(const PlacedOperator& node,
                                const std::vector<std::string>& nameless) const;
};

/// Where the ONNX nodes behind a graph run.
struct Placement {
  std::vector<PlacedOperator> operators;              ///< In the order of the graph.
  std::unordered_map<std::string, size_t> by_origin;  ///< Positions among them.

  Place of(const Node& node) const { return operators[by_origin.at(node.origins.front())].place; }
  bool is_all_on(Place place) const;
};

/// Places a graph as it was imported.
Placement place_operators(const Graph& graph, const std::vector<std::string>& nameless,
                          const PlacementPolicy& policy);

}  // namespace oj
