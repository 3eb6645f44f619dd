#include "core/config/option_values.h"

#include <charconv>
#include <cmath>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/util.h"

namespace oj {
namespace {

/// The bytes in a unit such as "b", "k", "mb" or "gib"; 0 if it is none.
double unit_size(std::string_view unit) {
  constexpr std::string_view kPrefixes = "kmgt";
  if (unit.ends_with('b')) unit.remove_suffix(1);
  if (unit.empty()) return 1;
  const size_t prefix = kPrefixes.find(unit.front());
  const bool is_binary = unit.substr(1) == "i";
  if (prefix == std::string_view::npos || (unit.size() > 1 && !is_binary)) return 0;
  return std::pow(is_binary ? 1024 : 1000, prefix + 1);
}

}  // namespace

int64_t parse_integer(std::string_view text, int64_t least, int64_t most) {
  text = trimmed(text);
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number < least || number > most) {
    const std::string ceiling = most < INT32_MAX ? format(" and at most {}", most) : "";
    invalid_input("expected a whole number of at least {}{}, but got '{}'", least, ceiling, text);
  }
  return number;
}

int64_t parse_bytes(std::string_view text) {
  text = trimmed(text);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const double unit = unit_size(lower_case(trimmed(text.substr(end - text.data()))));
  // A fraction of a byte means that the unit was forgotten.
  if (error != std::errc() || !std::isfinite(number) || number < 0 || unit == 0 ||
      (unit == 1 && number != std::floor(number))) {
    invalid_input("expected a size such as 4096, 1.5G or 2GiB, but got '{}'", text);
  }
  const double bytes = number * unit;
  return bytes < static_cast<double>(kInt64Max) ? std::llround(bytes) : kInt64Max;
}

bool parse_switch(std::string_view text) {
  const std::string word = lower_case(trimmed(text));
  if (word.empty() || word == "1" || word == "true" || word == "on") return true;
  if (word == "0" || word == "false" || word == "off") return false;
  invalid_input("expected true or false, but got '{}'", text);
}

std::string parse_path(std::string_view text) {
  if (text != "~" && !text.starts_with("~/")) return std::string(text);
  const std::string_view home = environment("HOME");
  if (home.empty()) invalid_input("'{}' is in the home folder, but HOME is not set", text);
  return std::string(home).append(text.substr(1));
}

}  // namespace oj
