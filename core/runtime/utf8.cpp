#include "core/runtime/utf8.h"

#include <rapidjson/encodedstream.h>
#include <rapidjson/memorystream.h>

#include <algorithm>

#include "core/base/error.h"

namespace oj {
namespace {

using Utf8 = rapidjson::UTF8<>;

/// RapidJSON's output stream, over a string.
struct Appender {
  using Ch = char;

  std::string& text;

  void Put(char byte) { text += byte; }  // NOLINT(readability-identifier-naming)
};

}  // namespace

char32_t take_character(std::string_view& text) {
  rapidjson::MemoryStream stream(text.data(), text.size());
  unsigned character = 0;
  if (!Utf8::Decode(stream, &character)) run_failure("a string is not valid UTF-8");
  text.remove_prefix(stream.Tell());
  return character;
}

void append_character(std::string& text, char32_t character) {
  Appender stream{text};
  Utf8::Encode(stream, character);
}

int64_t count_characters(std::string_view text) {
  int64_t count = 0;
  for (; !text.empty(); ++count) take_character(text);
  return count;
}

std::string decode_text_file(std::string_view bytes) {
  rapidjson::MemoryStream memory(bytes.data(), bytes.size());
  rapidjson::AutoUTFInputStream<unsigned, rapidjson::MemoryStream> input(memory);
  std::string text;
  Appender output{text};
  // The stream reads one unit ahead, and gives zeros past its end.
  while (input.Peek() != 0 || input.Tell() < bytes.size()) {
    if (!rapidjson::Transcoder<rapidjson::AutoUTF<unsigned>, Utf8>::Transcode(input, output))
      invalid_input("it is not UTF-8, on line {}: save it as UTF-8",
                    std::ranges::count(text, '\n') + 1);
  }
  return text;
}

}  // namespace oj
