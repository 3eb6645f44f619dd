#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace oj {

/// Takes the first character off `text`, which is not empty. Throws a Run error if it is not UTF-8.
char32_t take_character(std::string_view& text);

void append_character(std::string& text, char32_t character);

/// Throws a Run error if `text` is not UTF-8.
int64_t count_characters(std::string_view text);

/// A text file's content in UTF-8, without any byte-order mark. The file may be in UTF-8, UTF-16
/// or UTF-32. Throws InvalidInput, with the line, if it is in none of them.
std::string decode_text_file(std::string_view bytes);

}  // namespace oj
