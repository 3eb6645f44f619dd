#include "core/config/json_file.h"

#include <sstream>
#include <system_error>

#include "core/base/error.h"
#include "core/os/file.h"
#include "core/runtime/utf8.h"

namespace oj {
namespace {

// The library copies a value by recursion.
constexpr int kDeepestValue = 64;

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
    return parse(decode_text_file(File(path).read_all().view()));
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
