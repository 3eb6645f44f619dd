#pragma once

#include <vector>

#include "core/ir/graph.h"

namespace oj {

/// The connected groups of accelerated nodes whose work is too little to repay their launches and
/// the copies at their borders, each as its nodes' origins. The graphs within are not looked at.
std::vector<std::vector<NodeId>> find_unprofitable_islands(
    const Graph& graph, FunctionRef<bool(const Node&)> is_accelerated);

}  // namespace oj
