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

}  // namespace oj
