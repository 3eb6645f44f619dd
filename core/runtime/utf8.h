#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/error.h"

namespace oj {

/// Takes the first character off `text`, which is not empty. Throws a Run error if it is not UTF-8.
inline char32_t take_character(std::string_view& text) {
  const auto lead = static_cast<uint8_t>(text.front());
  const int ones = std::countl_one(lead);
  const auto length = static_cast<size_t>(std::max(ones, 1));
  bool is_valid = ones != 1 && ones <= 4 && length <= text.size();
  char32_t character = lead & (0xFFU >> ones);
  for (size_t i = 1; is_valid && i < length; ++i) {
    is_valid = (text[i] & 0xC0) == 0x80;
    character = character << 6 | (text[i] & 0x3F);
  }
  if (!is_valid) run_failure("a string is not valid UTF-8");
  text.remove_prefix(length);
  return character;
}

inline void append_character(std::string& text, char32_t character) {
  const int more = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  const unsigned lead = more == 0 ? 0 : 0xFF80U >> more;
  text += static_cast<char>(lead | character >> 6 * more);
  for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | (character >> 6 * i & 0x3F));
}

inline int64_t count_characters(std::string_view text) {
  int64_t count = 0;
  for (; !text.empty(); ++count) take_character(text);
  return count;
}

/// A file's text without its byte-order mark. The text starts with ASCII, so in UTF-16 the file
/// starts with that mark or has a zero byte there.
inline std::string as_utf8(std::string_view bytes) {
  const bool is_big = bytes.starts_with("\xFE\xFF") || bytes.starts_with('\0');
  const bool is_little = bytes.starts_with("\xFF\xFE") || (bytes.size() > 1 && bytes[1] == '\0');
  if (!is_big && !is_little)
    return std::string(bytes.substr(bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  const auto unit = [&](size_t at) -> char32_t {
    return static_cast<uint8_t>(bytes[at + (is_big ? 0 : 1)]) << 8 |
           static_cast<uint8_t>(bytes[at + (is_big ? 1 : 0)]);
  };
  constexpr char32_t kMark = 0xFEFF;
  std::string text;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    char32_t character = unit(at);
    if ((character & 0xFC00) == 0xD800 && at + 3 < bytes.size()) {
      at += 2;
      character = 0x10000 + ((character & 0x3FF) << 10 | (unit(at) & 0x3FF));
    }
    if (at > 0 || character != kMark) append_character(text, character);
  }
  return text;
}

}  // namespace oj
