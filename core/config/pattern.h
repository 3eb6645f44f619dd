#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace oj {

/// Tells whether a whole text matches.
using Pattern = std::function<bool(const std::string& text)>;

/// Of an ECMAScript regular expression. Throws InvalidInput if it is malformed.
Pattern compile_pattern(const std::string& expression);

/// The expression that matches `text` alone. It is valid UTF-8 whatever `text` is.
std::string escape_pattern(std::string_view text);

}  // namespace oj
