#include "core/session/json_file.h"

#include <sstream>
#include <system_error>

#include "core/base/file.h"
#include "core/runtime/utf8.h"

namespace oj {
namespace {

// The library copies a value by recursion.
constexpr int kDeepestValue = 64;

/// JSON starts with ASCII, so in UTF-16 it starts with a byte-order mark or has a zero byte there.
std::string as_utf8(std::string_view bytes) {
  const bool is_big = bytes.starts_with("\xFE\xFF") || bytes.starts_with('\0');
  const bool is_little = bytes.starts_with("\xFF\xFE") || (bytes.size() > 1 && bytes[1] == '\0');
  if (!is_big && !is_little) return std::string(bytes);
  const auto unit = [&](size_t at) -> char32_t {
    return static_cast<uint8_t>(bytes[at + (is_big ? 0 : 1)]) << 8 |
           static_cast<uint8_t>(bytes[at + (is_big ? 1 : 0)]);
  };
  std::string text;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    char32_t character = unit(at);
    if ((character & 0xFC00) == 0xD800 && at + 3 < bytes.size()) {
      at += 2;
      character = 0x10000 + ((character & 0x3FF) << 10 | (unit(at) & 0x3FF));
    }
    append_character(text, character);
  }
  return text;
}

JsonFile parse(const std::string& text) {
  std::istringstream stream(text);
  JsonFile file;
  std::streamoff counted = 0;
  int line = 1;
  const auto note_line = [&](int depth, Json::parse_event_t event, const Json&) {
    if (depth > kDeepestValue) invalid_input("it nests deeper than {}", kDeepestValue);
    if (depth != 2 || event != Json::parse_event_t::object_start) return true;
    const std::streamoff position = stream.tellg();
    line += static_cast<int>(std::count(text.data() + counted, text.data() + position, '\n'));
    counted = position;
    file.record_lines.push_back(line);
    return true;
  };
  file.root = Json::parse(stream, note_line, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  return file;
}

}  // namespace

JsonFile read_json(const std::string& path) {
  try {
    return parse(as_utf8(File(path).map().view()));
  } catch (const std::system_error& error) {
    invalid_input("it cannot be read: {}", error.code().message());
  } catch (const Json::exception& error) {
    // The library's message starts with its own number for the error, in square brackets.
    const std::string_view message = error.what();
    invalid_input("{}", message.substr(message.find("] ") + 2));
  }
}

std::string json_string(std::string_view text) {
  return Json(text).dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

}  // namespace oj
