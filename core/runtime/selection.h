#pragma once

#include <vector>

#include "core/runtime/program.h"

namespace oj {

/// The part of a program's main block that a run needs for some of the outputs.
struct Selection {
  std::vector<bool> wanted;              ///< By output.
  std::vector<std::vector<bool>> steps;  ///< These two by segment.
  std::vector<std::vector<bool>> checks;
};

Selection select_for_outputs(const Program& program, std::vector<bool> wanted);

}  // namespace oj
