#include "core/onnx/file/wire.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/base/format.h"

namespace oj {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

// Smaller messages are copied whole.
constexpr int64_t kLargeMessage = 4096;
constexpr int64_t kLongestVarint = 10;

enum WireType : uint8_t { kVarint, kFixed64, kDelimited, kStartGroup, kEndGroup, kFixed32 };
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

std::string varint(uint64_t value) {
  std::array<uint8_t, kLongestVarint> bytes{};
  return {bytes.data(), CodedOutputStream::WriteVarint64ToArray(value, bytes.data())};
}

std::string delimited(uint64_t field, std::string_view content) {
  return (varint(field << 3 | kDelimited) + varint(content.size())).append(content);
}

/// A part of a model's file.
struct Range {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
};

struct Field {
  uint32_t number;
  uint32_t type;
  Range content;  ///< Empty unless it is length-delimited.
};

const Edge* find_edge(Message kind, const Field& field) {
  const auto* edge = std::ranges::find_if(
      kEdges, [&](const Edge& e) { return e.parent == kind && e.field == field.number; });
  return edge == kEdges.end() ? nullptr : edge;
}

/// Goes through a serialised model without reading the fields that it skips.
class Walker {
 public:
  explicit Walker(const FileContent& model) : model_(model) {}

  bool goes_deeper(Range rest, Message kind, int depth) {
    while (const std::optional<Field> field = take_field(rest)) {
      const Edge* edge = find_edge(kind, *field);
      if (edge != nullptr && (depth == 0 || goes_deeper(field->content, edge->child, depth - 1)))
        return true;
    }
    return false;
  }

  std::optional<std::string> strip(Range rest, Message kind, int depth) {
    std::string kept;
    while (rest.size() > 0) {
      const int64_t start = rest.begin;
      const std::optional<Field> field = take_field(rest);
      if (!field || depth > kDeepestMessage) return std::nullopt;
      const Edge* edge = find_edge(kind, *field);
      const bool is_large = field->content.size() >= kLargeMessage;
      if (is_large && edge != nullptr) {
        const auto child = strip(field->content, edge->child, depth + 1);
        if (!child) return std::nullopt;
        kept += delimited(field->number, *child);
      } else if (is_large && kind == Message::Tensor && field->number == kRawDataField) {
        const std::string place = format("{} {}", field->content.begin, field->content.size());
        kept += delimited(kExternalDataField, delimited(1, kInPlaceKey) + delimited(2, place));
      } else {
        kept += view({start, rest.begin});
      }
    }
    return kept;
  }

 private:
  /// It lasts until the next call.
  std::string_view view(Range range) {
    constexpr int64_t kWindow = 32 << 10;
    if (range.begin < window_start_ || range.end > window_start_ + window_.size) {
      window_start_ = range.begin;
      window_ = model_.read(range.begin,
                            std::min(std::max(range.size(), kWindow), model_.size - range.begin));
    }
    return window_.view().substr(range.begin - window_start_, range.size());
  }

  /// Takes a tag and its value. Each end of a group is a tag alone.
  std::optional<Field> take_tagged(Range& rest) {
    const std::string_view header =
        view({rest.begin, std::min(rest.end, rest.begin + 2 * kLongestVarint)});
    CodedInputStream stream(reinterpret_cast<const uint8_t*>(header.data()),
                            static_cast<int>(header.size()));
    const uint32_t tag = stream.ReadTag();
    const uint32_t type = tag & 7;
    if (tag >> 3 == 0 || type > kFixed32) return std::nullopt;
    uint64_t number = 0;
    if ((type == kVarint || type == kDelimited) && !stream.ReadVarint64(&number))
      return std::nullopt;
    uint64_t length = type == kDelimited ? number : 0;
    if (type == kFixed64 || type == kFixed32) length = type == kFixed64 ? 8 : 4;
    const int64_t value = rest.begin + stream.CurrentPosition();
    if (length > static_cast<uint64_t>(rest.end - value)) return std::nullopt;
    rest.begin = value + static_cast<int64_t>(length);
    return Field{tag >> 3, type, {type == kDelimited ? value : rest.begin, rest.begin}};
  }

  /// Takes a field. A group, which ONNX has none of, is one field with all that is in it.
  std::optional<Field> take_field(Range& rest) {
    const std::optional<Field> field = take_tagged(rest);
    if (!field || field->type == kEndGroup) return std::nullopt;
    for (int64_t open_groups = field->type == kStartGroup ? 1 : 0; open_groups > 0;) {
      const std::optional<Field> inner = take_tagged(rest);
      if (!inner) return std::nullopt;
      if (inner->type == kStartGroup) ++open_groups;
      if (inner->type == kEndGroup) --open_groups;
    }
    return field;
  }

  const FileContent& model_;
  Bytes window_;
  int64_t window_start_ = 0;
};

bool is_text(std::string_view bytes) {
  return std::ranges::all_of(
      bytes, [](char c) { return static_cast<uint8_t>(c) >= ' ' || std::isspace(c) != 0; });
}

}  // namespace

std::optional<std::string> without_raw_data(const FileContent& model) {
  return Walker(model).strip({0, model.size}, Message::Model, 0);
}

bool nests_too_deeply(const FileContent& model) {
  return Walker(model).goes_deeper({0, model.size}, Message::Model, 3 * (kDeepestNesting + 1));
}

std::string diagnose(const FileContent& content) {
  using namespace std::string_view_literals;
  if (content.size == 0) return "empty";
  const std::string bytes(content.head(1024).view());
  std::string head = bytes;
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
    return without_raw_data(content) ? "truncated or damaged: it has no whole graph"
                                     : "truncated or damaged";
  return "in some other format";
}

}  // namespace oj
