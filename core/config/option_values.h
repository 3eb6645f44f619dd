#pragma once

// The values of options, as people write them. Each function throws InvalidInput for a bad one.

#include <cstdint>
#include <string>
#include <string_view>

namespace oj {

int64_t parse_integer(std::string_view text, int64_t least, int64_t most = INT32_MAX);

/// "4096", "1e9", "1.5G", "500 MB" or "2GiB".
int64_t parse_bytes(std::string_view text);

/// An empty text is true, as for a flag without a value.
bool parse_switch(std::string_view text);

/// A path, in which a leading "~" is the home folder.
std::string parse_path(std::string_view text);

}  // namespace oj
