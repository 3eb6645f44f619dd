#include "core/config/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "core/base/error.h"
#include "core/runtime/utf8.h"

namespace oj {
namespace {

constexpr std::string_view kSpecial = R"(\^$.|?*+()[]{})";

// The whole text has to match, with ECMAScript's meaning of \u, \x, [], [^] and $.
constexpr uint32_t kSyntax = PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_ALT_BSUX |
                             PCRE2_ALLOW_EMPTY_CLASS | PCRE2_DOLLAR_ENDONLY |
                             PCRE2_MATCH_UNSET_BACKREF | PCRE2_NEVER_UTF;

// These bound one match to about ten milliseconds and 16 MiB.
constexpr uint32_t kMostBacktracks = 1'000'000;
constexpr uint32_t kMostKibibytes = 16 << 10;

// Room for the states of the matcher that does not backtrack.
constexpr size_t kAutomatonWords = 1 << 16;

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

PCRE2_SPTR units_of(const std::string& text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string message_of(int status) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(status, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

bool matches(const pcre2_code* code, const std::string& text) {
  const std::shared_ptr<pcre2_match_data> match(pcre2_match_data_create(1, nullptr),
                                                pcre2_match_data_free);
  const std::shared_ptr<pcre2_match_context> limits(pcre2_match_context_create(nullptr),
                                                    pcre2_match_context_free);
  if (!match || !limits) throw std::bad_alloc();
  pcre2_set_match_limit(limits.get(), kMostBacktracks);
  pcre2_set_heap_limit(limits.get(), kMostKibibytes);
  int status = pcre2_match(code, units_of(text), text.size(), 0, 0, match.get(), limits.get());
  if (status < PCRE2_ERROR_NOMATCH) {
    // Only a back reference needs backtracking. The automaton is slower, but polynomial.
    std::vector<int> states(kAutomatonWords);
    status = pcre2_dfa_match(code, units_of(text), text.size(), 0, 0, match.get(), limits.get(),
                             states.data(), states.size());
  }
  if (status < PCRE2_ERROR_NOMATCH)
    invalid_input("it takes too long to match against a name of {} bytes", text.size());
  return status >= 0;
}

}  // namespace

Pattern compile_pattern(const std::string& expression) {
  if (std::optional<std::string> literal = as_literal(expression))
    return [only = std::move(*literal)](const std::string& text) { return text == only; };
  const std::shared_ptr<pcre2_compile_context> context(pcre2_compile_context_create(nullptr),
                                                       pcre2_compile_context_free);
  if (!context) throw std::bad_alloc();
  // As in ECMAScript, an escape that means nothing stands for its letter.
  pcre2_set_compile_extra_options(context.get(), PCRE2_EXTRA_BAD_ESCAPE_IS_LITERAL);
  int status = 0;
  PCRE2_SIZE offset = 0;
  const std::shared_ptr<pcre2_code> code(pcre2_compile(units_of(expression), expression.size(),
                                                       kSyntax, &status, &offset, context.get()),
                                         pcre2_code_free);
  if (!code) invalid_input("it is not a regular expression: {}", message_of(status));
  return [code](const std::string& text) { return matches(code.get(), text); };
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
