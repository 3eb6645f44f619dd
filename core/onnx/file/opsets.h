#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace oj {

/// `opsets`, with the newest version of each standard domain that it lacks, as ONNX Runtime
/// assumes. The earliest files import nothing at all, and stay at version 1.
std::map<std::string, int64_t> with_implied_opsets(std::map<std::string, int64_t> opsets);

/// Warns of each standard domain that a model imports at a later version than this build knows.
void warn_of_newer_opsets(const std::map<std::string, int64_t>& opsets);

}  // namespace oj
