#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "core/compile/backend_registry.h"
#include "core/config/placement_file.h"

namespace oj {

/// The positions of a session's back ends. Nodes fall back from an accelerator to the JIT.
inline constexpr BackendId kJit = 0;
inline constexpr BackendId kInterpreter = 1;
inline constexpr BackendId kAccelerator = 2;

/// `options` with their config file, whose section for "auto" depends on the devices.
Options resolve_options(Options options);

/// What a session's options ask of placement.
struct PlacementPolicy {
  std::vector<BackendRef> backends;  ///< The last is there only if the session may use one.
  BackendId usual = kJit;
  std::vector<PlacementRule> rules;
  std::vector<std::string> disabled;  ///< Operators' types, in lower case.
  bool weighs_islands = false;
  bool device_has_failed = false;  ///< Then what would go to it falls back.

  /// Reads the placement file and finds the device. Throws InvalidInput if either fails.
  static PlacementPolicy of(const Options& options);

  /// The same for an exported library, which has `cpu` alone: rules for anything else warn.
  static PlacementPolicy of_library(const Options& options, BackendRef cpu);

  /// Null if there is none.
  const Backend* accelerator() const {
    return backends.size() > kAccelerator ? backends[kAccelerator].get() : nullptr;
  }

  /// Whether any node can go elsewhere than to the interpreter.
  bool may_compile() const;

  /// All of the above but the JIT's CPU, as texts for the key of the cache.
  std::vector<std::string> fingerprint() const;
};

/// Where the ONNX nodes behind a graph run.
struct Placement {
  struct Entry {
    SourceNode node;
    BackendId backend;
    std::string reason;     ///< Why that is not the usual one; else empty.
    bool is_ruled = false;  ///< By the placement file.
  };

  std::vector<Entry> entries;                    ///< In the order of the graph.
  std::unordered_map<NodeId, size_t> by_origin;  ///< Positions among them.
  ValueSet host_sizes;  ///< The JIT computes these, wherever the rest of their ONNX node runs.

  BackendId of(const Node& node) const;
  bool is_all_on(BackendId backend) const;
  std::vector<PlacedNode> report(const PlacementPolicy& policy) const;
};

/// Places a graph as it was imported.
Placement place_nodes(const Graph& graph, const PlacementPolicy& policy);

}  // namespace oj
