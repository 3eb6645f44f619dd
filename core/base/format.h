#pragma once

#include <fmt/core.h>

#include <iterator>
#include <string>
#include <string_view>

namespace oj {
namespace detail {

std::string format_erased(std::string_view pattern, fmt::format_args arguments);

template <class T>
decltype(auto) printable(const T& value) {
  if constexpr (std::is_arithmetic_v<T> || std::is_convertible_v<T, std::string_view>) {
    return (value);
  } else {
    return to_string(value);
  }
}

template <class... Args>
std::string format_printable(std::string_view pattern, const Args&... arguments) {
  return format_erased(pattern, fmt::make_format_args(arguments...));
}

struct Formatter {
  template <class... Args>
  std::string operator()(std::string_view pattern, const Args&... arguments) const {
    return format_printable(pattern, printable(arguments)...);
  }
};

}  // namespace detail

/// Formats with fmt's syntax. Types that have a `to_string` print through it. It is an object, so
/// that an argument of a standard type does not bring in `std::format`.
// NOLINTNEXTLINE(readability-identifier-naming): it is called like a function.
inline constexpr detail::Formatter format;

/// The text of `project(item)` for each item, with `separator` between them.
template <class Range, class Project>
std::string join(const Range& items, std::string_view separator, Project project) {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    if (!first) text += separator;
    text += oj::format("{}", project(item));
    first = false;
  }
  return text;
}

template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  return join(items, separator, [](const auto& item) { return item; });
}

/// "[1, 2, 3]".
template <class Range>
std::string bracketed(const Range& items) {
  return "[" + join(items) + "]";
}

}  // namespace oj
