#pragma once

#include <nlohmann/json.hpp>

#include <string>
#include <vector>

namespace oj {

using Json = nlohmann::ordered_json;

struct JsonFile {
  Json root;
  std::vector<int> record_lines;  ///< Where each object that is two levels below the root starts.
};

/// Reads JSON in UTF-8 or UTF-16, with or without a byte-order mark or comments. Throws
/// InvalidInput, with the line and column of a fault.
JsonFile read_json(const std::string& path);

/// `text` as a JSON string. Bytes that are not UTF-8 become replacement characters.
std::string json_string(std::string_view text);

}  // namespace oj
