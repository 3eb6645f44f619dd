#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/base/limits.h"

namespace oj {

/// The key, among a tensor's external data, that says that the model's own bytes hold them.
inline constexpr std::string_view kInPlaceKey = "onnxjit.in_place";

/// How deep messages may nest: a graph, a node and an attribute for each level, and then a type.
inline constexpr int kDeepestMessage = 3 * kDeepestNesting + 16;

/// A serialised model with the raw data of each large tensor replaced by its offset and length in
/// `model`, so that protobuf never copies a weight. Absent if the encoding is broken.
std::optional<std::string> without_raw_data(std::string_view model);

/// Whether a serialised model's graphs go deeper than kDeepestMessage allows.
bool nests_too_deeply(std::string_view model);

/// What bytes that are not a model look like, as the end of the sentence "it is ...".
std::string diagnose(std::string_view bytes);

}  // namespace oj
