#include "core/session/pattern.h"

#include <optional>
#include <regex>

#include "core/runtime/utf8.h"

namespace oj {
namespace {

constexpr std::string_view kSpecial = R"(\^$.|?*+()[]{})";

// The standard library recurses over an expression, and over the text if it has to backtrack.
constexpr size_t kLongestRecursion = 1000;

bool is_special(char c) { return kSpecial.find(c) != std::string_view::npos; }

/// The one text that `expression` matches, if it is as simple as that. A saved file has such a rule
/// for every node, and trying each as an expression on each node would take seconds.
std::optional<std::string> as_literal(std::string_view expression) {
  std::string text;
  for (size_t at = 0; at < expression.size(); ++at) {
    const bool is_escaped = expression[at] == '\\' && at + 1 < expression.size();
    if (is_escaped) ++at;
    if (is_special(expression[at]) != is_escaped) return std::nullopt;
    text += expression[at];
  }
  return text;
}

bool is_utf8(std::string_view text) {
  try {
    return count_characters(text) >= 0;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

Pattern compile_pattern(const std::string& expression) {
  if (std::optional<std::string> literal = as_literal(expression))
    return [only = std::move(*literal)](const std::string& text) { return text == only; };
  if (expression.size() > kLongestRecursion)
    invalid_input("it is longer than {} bytes", kLongestRecursion);
  // The library's own arithmetic would overflow.
  if (std::regex_search(expression, std::regex(R"((\\|\{\d*,?)\d{10})")))
    invalid_input("it has a count or a back reference of ten digits or more");
  try {
    // Only a back reference needs backtracking, which can take exponential time.
    const bool backtracks = std::regex_search(expression, std::regex(R"(\\[1-9])"));
    const std::regex compiled(
        expression, backtracks ? std::regex::ECMAScript
                               : std::regex::ECMAScript | std::regex_constants::__polynomial);
    return [=](const std::string& text) {
      if (backtracks && text.size() > kLongestRecursion)
        invalid_input("a back reference cannot be tried on a name of {} bytes", text.size());
      return std::regex_match(text, compiled);
    };
  } catch (const std::regex_error& error) {
    invalid_input("it is not a regular expression: {}", error.what());
  }
}

std::string escape_pattern(std::string_view text) {
  const bool is_text = is_utf8(text);
  std::string expression;
  for (const char c : text) {
    if (is_special(c)) expression += '\\';
    const auto byte = static_cast<uint8_t>(c);
    expression += is_text || byte < 0x80 ? std::string(1, c) : format("\\x{:02x}", byte);
  }
  return expression;
}

}  // namespace oj
