#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace oj {

/// Warns of each standard domain that a model imports at a later version than this build knows.
void warn_of_newer_opsets(const std::map<std::string, int64_t>& opsets);

}  // namespace oj
