#include "core/onnx/file/model_file.h"

#include <google/protobuf/io/coded_stream.h>
#include <onnx/defs/parser.h>
#include <onnx/onnx_pb.h>

#include <charconv>
#include <cstring>
#include <set>

#include "core/base/byte_order.h"
#include "core/base/error.h"
#include "core/base/util.h"
#include "core/os/machine.h"
#include "core/runtime/utf8.h"

namespace oj {
namespace {

using onnx::TensorProto;

// A smaller initialiser is read at once, so that lowering can fold its elements.
constexpr int64_t kLeastStoredBytes = 32 << 10;

/// A failure to read a tensor's bytes, which is no fault of the model's.
struct ReadFailure : Error {
  explicit ReadFailure(const Error& cause) : Error(cause) {}
};

bool parse_binary(const FileContent& content, onnx::ModelProto& model) {
  const std::optional<std::string> stripped = without_raw_data(content);
  if (!stripped || stripped->size() > INT32_MAX) return false;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(stripped->data()),
                                                static_cast<int>(stripped->size()));
  stream.SetRecursionLimit(kDeepestMessage);
  return model.ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage() && model.has_graph();
}

/// Whether the file's header names its opsets, as that of ONNX's text syntax does. Zero bytes are
/// left out, so that this holds in any encoding.
bool looks_like_onnx_text(const FileContent& content) {
  constexpr int64_t kLongestHeader = 1 << 20;  // With the comments before it.
  std::string head(content.head(kLongestHeader).view());
  if (head.starts_with('\x08')) return false;
  std::erase(head, '\0');
  return head.find("opset_import") != std::string::npos;
}

/// Parses ONNX's text syntax. Returns false if the bytes do not set out to be that.
bool parse_text(const FileContent& content, std::string_view name, onnx::ModelProto& model) {
  if (!looks_like_onnx_text(content)) return false;
  std::string text;
  try {
    text = decode_text_file(content.read(0, content.size).view());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::InvalidInput) throw;
    invalid_model("{}: {}", name, error.what());
  }
  model.Clear();
  std::string problem;
  try {
    problem = onnx::OnnxParser::Parse(model, text).ErrorMessage();
  } catch (const std::exception& error) {
    problem = error.what();
  }
  if (!problem.empty()) invalid_model("{} is not valid ONNX text: {}", name, problem);
  return true;
}

int64_t parse_offset(std::string_view text) {
  int64_t count = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || count < 0) {
    invalid_model("'{}' is not an offset or a length", text);
  }
  return count;
}

int64_t stored_size(DType dtype, const Extents& shape) {
  const int64_t bits = saturating_mul(element_count(shape), bit_width(dtype));
  return ceil_div(std::min(bits, kLargestBlock), 8);
}

void check_size(DType dtype, const Extents& shape, int64_t size) {
  const int64_t needed = stored_size(dtype, shape);
  if (size != needed)
    invalid_model("{}{} needs {} bytes, but has {}", dtype, bracketed(shape), needed, size);
}

/// Spreads elements of fewer than 8 `bits`, which are packed from the low end of each byte, to a
/// byte each. The first starts at `bit`.
void unpack(std::string_view packed, int bits, size_t bit, std::span<std::byte> elements) {
  const auto byte_at = [&](size_t i) {
    return i < packed.size() ? static_cast<uint8_t>(packed[i]) : 0U;
  };
  for (std::byte& element : elements) {
    const unsigned window = byte_at(bit / 8) | byte_at(bit / 8 + 1) << 8;
    element = static_cast<std::byte>((window >> bit % 8) & ((1U << bits) - 1));
    bit += bits;
  }
}

bool is_in_a_file(const TensorProto& proto) {
  const auto is_in_place = [](const auto& entry) { return entry.key() == kInPlaceKey; };
  return proto.data_location() == TensorProto::EXTERNAL ||
         std::ranges::any_of(proto.external_data(), is_in_place);
}

/// `bytes` are in this machine's order.
Tensor from_bytes(DType dtype, const Extents& shape, const Bytes& bytes) {
  check_size(dtype, shape, bytes.size);
  if (bit_width(dtype) >= 8) return {dtype, shape, std::const_pointer_cast<std::byte>(bytes.data)};
  Tensor tensor = Tensor::uninitialized(dtype, shape);
  unpack(bytes.view(), bit_width(dtype), 0, tensor.elements<std::byte>());
  return tensor;
}

/// The low `width` bytes of each number in a typed field.
template <class Numbers>
Bytes narrowed(const Numbers& numbers, size_t width) {
  const auto size = static_cast<int64_t>(static_cast<size_t>(numbers.size()) * width);
  const std::shared_ptr<std::byte> block = allocate(size);
  const size_t low = kIsBigEndian ? sizeof numbers[0] - width : 0;
  for (int i = 0; i < numbers.size(); ++i)
    std::memcpy(block.get() + i * width, reinterpret_cast<const char*>(&numbers[i]) + low, width);
  return {block, size};
}

Tensor from_typed_field(DType dtype, const Extents& shape, const TensorProto& proto) {
  const auto width = static_cast<size_t>(byte_size(dtype));
  Bytes bytes;
  switch (dtype) {
    case DType::String:
      if (proto.string_data_size() != element_count(shape))
        invalid_model("it has the wrong number of strings");
      return Tensor::of(
          shape, std::vector<std::string>(proto.string_data().begin(), proto.string_data().end()));
    case DType::F32:
    case DType::C64: bytes = narrowed(proto.float_data(), sizeof(float)); break;
    case DType::F64:
    case DType::C128: bytes = narrowed(proto.double_data(), sizeof(double)); break;
    case DType::I64: bytes = narrowed(proto.int64_data(), width); break;
    case DType::U32:
    case DType::U64: bytes = narrowed(proto.uint64_data(), width); break;
    default: bytes = narrowed(proto.int32_data(), width);
  }
  // Unlike the other narrow types, the 6-bit ones have a number for each element here.
  if (bit_width(dtype) == 6) {
    return {dtype, shape, from_bytes(DType::U8, shape, bytes).storage()};
  }
  return from_bytes(dtype, shape, bytes);
}

/// Walks all the places where a model can have a tensor.
struct LocationFinder {
  std::set<std::string> locations;

  void visit(const TensorProto& tensor) {
    for (const auto& entry : tensor.external_data()) {
      if (entry.key() == "location") locations.insert(entry.value());
    }
  }

  void visit(const onnx::SparseTensorProto& sparse) {
    visit_all(sparse.values(), sparse.indices());
  }

  void visit(const onnx::GraphProto& graph) {
    visit_all(graph.initializer(), graph.sparse_initializer(), graph.node());
  }

  void visit(const onnx::NodeProto& node) { visit(node.attribute()); }

  void visit(const onnx::AttributeProto& attribute) {
    visit_all(attribute.t(), attribute.sparse_tensor(), attribute.g(), attribute.tensors(),
              attribute.sparse_tensors(), attribute.graphs());
  }

  template <class T>
  void visit(const google::protobuf::RepeatedPtrField<T>& items) {
    for (const T& item : items) visit(item);
  }

  template <class... Parts>
  void visit_all(const Parts&... parts) {
    (visit(parts), ...);
  }
};

}  // namespace

ModelFile::ModelFile(FileContent content, std::string_view name, ExternalReader read_external,
                     const std::vector<NewInitializer>& replacements)
    : content_(std::move(content)),
      read_external_(std::move(read_external)),
      proto_(std::make_unique<onnx::ModelProto>()) {
  if (!parse_binary(content_, *proto_) && !parse_text(content_, name, *proto_)) {
    if (nests_too_deeply(content_)) {
      unsupported("the sub-graphs of {} nest deeper than {}, the most that max-nesting can allow",
                  name, kDeepestNesting);
    }
    invalid_model("{} is not an ONNX model: it is {}", name, diagnose(content_));
  }
  replace_initializers(*proto_->mutable_graph(), replacements);
}

ModelFile::~ModelFile() = default;

const FileContent& ModelFile::external_file(const std::string& location) {
  if (const auto known = external_files_.find(location); known != external_files_.end())
    return known->second;
  return external_files_[location] = read_external_(location);
}

std::vector<std::string> ModelFile::external_locations() const {
  LocationFinder finder;
  finder.visit(proto_->graph());
  for (const onnx::FunctionProto& function : proto_->functions())
    finder.visit_all(function.node(), function.attribute_proto());
  return {finder.locations.begin(), finder.locations.end()};
}

// Ranges may overlap, so the size of the files is no bound.
void ModelFile::count_bytes(int64_t length) {
  bytes_read_ += length;
  if (bytes_read_ > usable_memory())
    run_failure("the model's weights need more than the {} bytes that there are", usable_memory());
}

Bytes ModelFile::read_once(const Range& range) try {
  if (const auto known = ranges_read_.find(range.name); known != ranges_read_.end())
    return known->second;
  count_bytes(range.length);
  return ranges_read_[range.name] = range.file->read(range.offset, range.length);
} catch (const Error& error) {
  throw ReadFailure(error);
}

ModelFile::Range ModelFile::locate(const TensorProto& proto, DType dtype, const Extents& shape) {
  std::map<std::string_view, std::string_view> keys;
  for (const auto& entry : proto.external_data()) keys[entry.key()] = entry.value();
  const bool is_in_place = keys.contains(kInPlaceKey);
  if (is_in_place) {
    const std::string_view place = keys[kInPlaceKey];
    keys["offset"] = place.substr(0, place.find(' '));
    keys["length"] = place.substr(place.find(' ') + 1);
  }
  const FileContent& file = is_in_place ? content_ : external_file(std::string(keys["location"]));
  const int64_t offset = keys.contains("offset") ? parse_offset(keys["offset"]) : 0;
  int64_t length = keys.contains("length") ? parse_offset(keys["length"]) : 0;
  // As in ONNX Runtime, a length of 0 is none: the tensor takes what it needs.
  if (length != 0) check_size(dtype, shape, length);
  if (offset > file.size || length > file.size - offset)
    invalid_model("its data runs past the end of a file of {} bytes", file.size);
  length = std::min(stored_size(dtype, shape), file.size - offset);
  check_size(dtype, shape, length);
  return {&file, offset, length,
          format("{} {} {}", offset, length, is_in_place ? "" : keys["location"])};
}

Value ModelFile::stored(const Range& range, DType dtype, const Extents& shape) {
  const int bits = bit_width(dtype);
  const int64_t size = element_count(shape) * byte_size(dtype);
  const std::string name = format("{} {} {}", dtype, size, range.name);
  std::shared_ptr<const StoredBytes>& bytes = ranges_stored_[name];
  if (bytes) return Value::stored(Type::tensor(dtype, to_shape(shape)), bytes);
  count_bytes(size);
  const auto read = [file = *range.file, start = range.offset, dtype, bits](
                        int64_t offset, std::span<std::byte> target) {
    if (bits >= 8) {
      file.read_into(start + offset, target);
      if (kIsBigEndian) swap_byte_order(dtype, target);
      return;
    }
    const int64_t first = offset * bits / 8;
    const int64_t end = ceil_div((offset + std::ssize(target)) * bits, 8);
    unpack(file.read(start + first, end - first).view(), bits, offset * bits % 8, target);
  };
  bytes = bits >= 8 && !range.file->read_into
              ? std::make_shared<StoredBytes>(
                    name, little_endian(dtype, range.file->read(range.offset, size)))
              : std::make_shared<StoredBytes>(name, size, read);
  return Value::stored(Type::tensor(dtype, to_shape(shape)), bytes);
}

Value ModelFile::constant(const TensorProto& proto) {
  const DType dtype = dtype_from_number(proto.data_type()).value_or(DType::String);
  if (dtype == DType::String || !is_in_a_file(proto)) return Value::constant(tensor(proto));
  const Extents shape(proto.dims().begin(), proto.dims().end());
  std::optional<Range> range;
  try {
    range = locate(proto, dtype, shape);
  } catch (const Error& error) {
    invalid_model("tensor '{}': {}", proto.name(), error.what());
  }
  return range->length < kLeastStoredBytes ? Value::constant(tensor(proto))
                                           : stored(*range, dtype, shape);
}

Tensor ModelFile::tensor(const TensorProto& proto) try {
  const std::optional<DType> dtype = dtype_from_number(proto.data_type());
  if (!dtype) invalid_model("it has the unknown element type {}", proto.data_type());
  const Extents shape(proto.dims().begin(), proto.dims().end());
  if (*dtype == DType::String) return from_typed_field(*dtype, shape, proto);
  if (!is_in_a_file(proto) && proto.raw_data().empty())
    return from_typed_field(*dtype, shape, proto);
  const Bytes raw = is_in_a_file(proto) ? read_once(locate(proto, *dtype, shape))
                                        : Bytes::copy_of(proto.raw_data());
  return from_bytes(*dtype, shape, little_endian(*dtype, raw));
} catch (const ReadFailure&) {
  throw;
} catch (const Error& error) {
  invalid_model("tensor '{}': {}", proto.name(), error.what());
}

Tensor ModelFile::tensor(const onnx::SparseTensorProto& proto) {
  const Tensor values = tensor(proto.values());
  const Tensor indices = tensor(proto.indices());
  const Extents shape(proto.dims().begin(), proto.dims().end());
  // Indices are either positions, or a row of coordinates for each value.
  const Extents limits = indices.rank() == 2 ? shape : Extents{element_count(shape)};
  if (indices.size() != values.size() * std::ssize(limits)) {
    invalid_model("sparse tensor '{}' has {} values but {} indices", proto.values().name(),
                  values.size(), indices.size());
  }
  Tensor dense = Tensor::zeros(values.dtype(), shape);
  dense.set_strings(values.strings());
  const int64_t width = byte_size(values.dtype());
  for (int64_t i = 0, next = 0; i < values.size(); ++i) {
    int64_t position = 0;
    for (const int64_t limit : limits) {
      const int64_t index = indices.integer_at(next++);
      if (index < 0 || index >= limit)
        invalid_model("sparse tensor '{}' has an index out of range", proto.values().name());
      position = position * limit + index;
    }
    std::copy_n(values.data() + i * width, width, dense.data() + position * width);
  }
  return dense;
}

}  // namespace oj
