// The members that fill and read tensors of strings.
#include "bindings/onnxruntime/table.h"
#include "bindings/onnxruntime/value.h"

namespace onnxjit::ort {
namespace {

std::string& string_at(const OrtValue& tensor, size_t index) {
  if (index >= tensor.strings().size())
    fail(ErrorCode::InvalidArgument, "the index is out of range");
  return tensor.strings()[index];
}

size_t total_length(const OrtValue& tensor) {
  size_t length = 0;
  for (const std::string& text : tensor.strings()) length += text.size();
  return length;
}

void require_room(size_t room, size_t needed) {
  if (room < needed) fail(ErrorCode::Fail, "the buffer is too small for the strings");
}

void require_count(const OrtValue& tensor, size_t count, ErrorCode code) {
  if (count == tensor.strings().size()) return;
  fail(code, "the tensor has " + std::to_string(tensor.strings().size()) + " strings, not " +
                 std::to_string(count));
}

}  // namespace

Entries string_entries() {
  return {
      entry("FillStringTensor",
            [](OrtValue& tensor, const char* const* texts, size_t count) {
              require_count(tensor, count, ErrorCode::InvalidArgument);
              std::ranges::transform(array_of(texts, count), tensor.strings().begin(),
                                     Parameter<std::string_view>::from);
            }),
      entry("FillStringTensorElement", [](OrtValue& tensor, std::string_view text,
                                          size_t index) { string_at(tensor, index) = text; }),
      entry("GetResizedStringTensorElementBuffer",
            [](OrtValue& tensor, size_t index, size_t length) {
              string_at(tensor, index).resize(length);
              return string_at(tensor, index).data();
            }),
      entry("GetStringTensorDataLength",
            [](const OrtValue& tensor) { return total_length(tensor); }),
      entry("GetStringTensorContent",
            [](const OrtValue& tensor, char* buffer, size_t room, size_t* offsets, size_t count) {
              require_count(tensor, count, ErrorCode::Fail);
              require_room(array_of(buffer, room).size(), total_length(tensor));
              size_t length = 0;
              for (size_t i = 0; i < count; ++i) {
                array_of(offsets, count)[i] = length;
                length += tensor.strings()[i].copy(buffer + length, room - length);
              }
            }),
      entry("GetStringTensorElementLength",
            [](const OrtValue& tensor, size_t index) { return string_at(tensor, index).size(); }),
      entry("GetStringTensorElement",
            [](const OrtValue& tensor, size_t room, size_t index, char* buffer) {
              require_room(array_of(buffer, room).size(), string_at(tensor, index).size());
              string_at(tensor, index).copy(buffer, room);
            }),
  };
}

}  // namespace onnxjit::ort
