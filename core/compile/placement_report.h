#pragma once

#include <span>
#include <string>

#include "core/compile/placement.h"

namespace oj {

/// Does what the options ask once a program is placed: saves the placement, prints the counts of
/// its operators, and warns of rules that had no effect.
void report_placement(const Program& program, const PlacementPolicy& policy,
                      const Options& options);

/// A JSON list with the type, name, device and reason of each.
std::string placement_as_json(std::span<const PlacedNode> operators);

}  // namespace oj
