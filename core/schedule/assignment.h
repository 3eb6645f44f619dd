#pragma once

#include "core/ir/graph.h"
#include "core/runtime/program.h"

namespace oj {

/// Which back end computes each value of a graph.
struct Assignment {
  BackendId usual = 0;
  ValueMap<BackendId> exceptions;

  bool is_uniform() const { return exceptions.empty(); }

  BackendId of(const Value& value) const {
    const auto found = exceptions.find(value);
    return found == exceptions.end() ? usual : found->second;
  }

  /// Of a kernel or a Concat.
  BackendId of(const Node& node) const { return is_uniform() ? usual : of(node.writes().front()); }
};

/// Whether a node is a kernel or becomes some. All other nodes run on the host, whatever their
/// placement.
inline bool needs_backend(const Node& node) {
  return !node.stages().empty() || node.as<Concat>() != nullptr;
}

}  // namespace oj
