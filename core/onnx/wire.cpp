#include "core/onnx/wire.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/base/format.h"

namespace oj {
namespace {

// Smaller messages are copied whole.
constexpr size_t kLargeMessage = 4096;

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };
enum class Message : uint8_t { Model, Function, Graph, Node, Attribute, Tensor };

/// A field through which tensors can be reached, numbered as in onnx.proto.
struct Edge {
  Message parent;
  uint64_t field;
  Message child;
};

constexpr auto kEdges = std::to_array<Edge>({
    {Message::Model, 7, Message::Graph},
    {Message::Model, 25, Message::Function},
    {Message::Function, 7, Message::Node},
    {Message::Graph, 1, Message::Node},
    {Message::Graph, 5, Message::Tensor},
    {Message::Node, 5, Message::Attribute},
    {Message::Attribute, 5, Message::Tensor},
    {Message::Attribute, 6, Message::Graph},
});
constexpr uint64_t kRawDataField = 9;
constexpr uint64_t kExternalDataField = 13;

std::optional<uint64_t> take_varint(std::string_view& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(rest.front());
    rest.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string delimited(uint64_t field, std::string_view content) {
  return (varint(field << 3 | kDelimited) + varint(content.size())).append(content);
}

struct Field {
  uint64_t number;
  std::string_view content;  ///< Empty unless it is length-delimited.
};

std::optional<Field> take_field(std::string_view& rest) {
  const std::optional<uint64_t> tag = take_varint(rest);
  if (!tag) return std::nullopt;
  const uint64_t type = *tag & 7;
  std::optional<uint64_t> length;
  if (type == kVarint && take_varint(rest)) length = 0;
  if (type == kDelimited) length = take_varint(rest);
  if (type == kFixed64 || type == kFixed32) length = type == kFixed64 ? 8 : 4;
  if (!length || *length > rest.size()) return std::nullopt;
  const Field field{*tag >> 3, rest.substr(0, type == kDelimited ? *length : 0)};
  rest.remove_prefix(*length);
  return field;
}

const Edge* find_edge(Message kind, const Field& field) {
  const auto* edge = std::ranges::find_if(
      kEdges, [&](const Edge& e) { return e.parent == kind && e.field == field.number; });
  return edge == kEdges.end() ? nullptr : edge;
}

bool goes_deeper(std::string_view rest, Message kind, int depth) {
  while (const std::optional<Field> field = take_field(rest)) {
    const Edge* edge = find_edge(kind, *field);
    if (edge != nullptr && (depth == 0 || goes_deeper(field->content, edge->child, depth - 1)))
      return true;
  }
  return false;
}

std::optional<std::string> strip(std::string_view rest, Message kind, std::string_view model,
                                 int depth) {
  std::string kept;
  while (!rest.empty()) {
    const std::string_view before = rest;
    const std::optional<Field> field = take_field(rest);
    if (!field || depth > kDeepestMessage) return std::nullopt;
    const Edge* edge = find_edge(kind, *field);
    const bool is_large = field->content.size() >= kLargeMessage;
    if (is_large && edge != nullptr) {
      const auto child = strip(field->content, edge->child, model, depth + 1);
      if (!child) return std::nullopt;
      kept += delimited(field->number, *child);
    } else if (is_large && kind == Message::Tensor && field->number == kRawDataField) {
      const std::string place =
          format("{} {}", field->content.data() - model.data(), field->content.size());
      kept += delimited(kExternalDataField, delimited(1, kInPlaceKey) + delimited(2, place));
    } else {
      kept += before.substr(0, before.size() - rest.size());
    }
  }
  return kept;
}

bool is_text(std::string_view bytes) {
  return std::ranges::all_of(
      bytes, [](char c) { return static_cast<uint8_t>(c) >= ' ' || std::isspace(c) != 0; });
}

}  // namespace

std::optional<std::string> without_raw_data(std::string_view model) {
  return strip(model, Message::Model, model, 0);
}

bool nests_too_deeply(std::string_view model) {
  return goes_deeper(model, Message::Model, 3 * (kDeepestNesting + 1));
}

std::string diagnose(std::string_view bytes) {
  using namespace std::string_view_literals;
  if (bytes.empty()) return "empty";
  std::string head(bytes.substr(0, 1024));
  std::ranges::transform(head, head.begin(),
                         [](char c) { return c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c; });
  const auto has = [&](std::string_view text) { return head.find(text) != std::string::npos; };
  const auto at = [&](size_t offset, std::string_view magic) {
    return bytes.size() > offset && bytes.substr(offset).starts_with(magic);
  };
  if (is_text(head)) {
    if (has("version https://git-lfs"))
      return "a Git LFS pointer; fetch the model itself with 'git lfs pull'";
    if (has("<html") || has("<!doctype html"))
      return "an HTML page; download the raw file rather than the page about it";
    return "a text file";
  }
  if (at(0, "PK\3\4") && !has("data.pkl") && !has("archive/"))
    return "a zip archive; unpack it first";
  if (at(0, "PK\3\4") || (at(0, "\x80") && bytes.size() > 1 && bytes[1] >= 2 && bytes[1] <= 5)) {
    return "a PyTorch checkpoint or another pickle; export it with torch.onnx.export";
  }
  if (at(0, "\x1f\x8b")) return "compressed with gzip; unpack it first";
  if (at(0, "\x89HDF")) return "an HDF5 file, such as a Keras model; convert it to ONNX";
  if (at(0, "GGUF")) return "a GGUF file";
  if (at(0, "\177ELF")) return "a compiled program or library";
  if (at(4, "TFL3")) return "a TensorFlow Lite model; convert it to ONNX";
  if (at(4, "ORTM"))
    return "in ONNX Runtime's own .ort format; use the .onnx file that it came from";
  if (at(6, "\0\0{"sv)) return "a safetensors file, which holds weights but no graph";
  if (at(0, "\x08"))
    return without_raw_data(bytes) ? "truncated or damaged: it has no whole graph"
                                   : "truncated or damaged";
  return "in some other format";
}

}  // namespace oj
