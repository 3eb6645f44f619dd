#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/memory.h"
#include "core/ir/stored_bytes.h"
#include "core/runtime/limits.h"

namespace oj {

/// The content of a file, which is read a range at a time.
struct FileContent {
  int64_t size = 0;
  std::function<Bytes(int64_t offset, int64_t length)> read;
  StoredBytes::Reader read_into;  ///< Empty if the content is in memory, so that `read` is free.

  static FileContent of(const Bytes& bytes) {
    return {bytes.size,
            [bytes](int64_t offset, int64_t length) { return bytes.slice(offset, length); }};
  }

  /// The first `length` bytes, or all that there are.
  Bytes head(int64_t length) const { return read(0, std::min(length, size)); }
};

/// The key, among a tensor's external data, that says that the model's own bytes hold them.
inline constexpr std::string_view kInPlaceKey = "onnxjit.in_place";

/// How deep messages may nest: a graph, a node and an attribute for each level, and then a type.
inline constexpr int kDeepestMessage = 3 * kDeepestNesting + 16;

/// A serialised model with the raw data of each large tensor replaced by its offset and length in
/// `model`, so that protobuf never copies a weight. Absent if the encoding is broken.
std::optional<std::string> without_raw_data(const FileContent& model);

/// Whether a serialised model's graphs go deeper than kDeepestMessage allows.
bool nests_too_deeply(const FileContent& model);

/// What bytes that are not a model look like, as the end of the sentence "it is ...".
std::string diagnose(const FileContent& content);

}  // namespace oj
