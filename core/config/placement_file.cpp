#include "core/config/placement_file.h"

#include <fstream>
#include <system_error>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/util.h"
#include "core/config/backend_names.h"
#include "core/config/json_file.h"

namespace oj {
namespace {

std::vector<std::string> device_names() {
  std::vector<std::string> names = backend_names();
  std::erase(names, "auto");
  return concatenated(names, {kAnyAccelerator, ""});
}

std::string text_at(const Json& rule, const char* key) {
  const auto found = rule.find(key);
  if (found == rule.end()) invalid_input("the key \"{}\" is missing", key);
  if (!found->is_string())
    invalid_input("\"{}\" must be a string, but is of type {}", key, found->type_name());
  return found->get<std::string>();
}

Pattern pattern_at(const Json& rule, const char* key) {
  const std::string expression = text_at(rule, key);
  try {
    return compile_pattern(expression);
  } catch (const Error& error) {
    throw error.about(format("\"{}\" is '{}'", key, expression));
  }
}

PlacementRule read_rule(const Json& rule, const std::string& position) try {
  const std::string device = text_at(rule, "device");
  const std::string canonical = lower_case(trimmed(device));
  if (!contains(device_names(), canonical))
    invalid_input("there is no device '{}'; the devices are {}", device,
                  join(device_names(), ", ", json_string));
  return {.device = canonical,
          .type = text_at(rule, "node_type"),
          .name = text_at(rule, "onnx_node_name"),
          .type_pattern = pattern_at(rule, "node_type"),
          .name_pattern = pattern_at(rule, "onnx_node_name"),
          .position = position};
} catch (const Error& error) {
  throw error.about(position);
}

JsonFile read_list(const std::string& path) try {
  JsonFile file = read_json(path);
  const auto list = file.root.find("device_placement");
  if (list == file.root.end() || !list->is_array())
    invalid_input("expected an object with a list of rules under \"device_placement\"");
  for (size_t i = 0; i < list->size(); ++i) {
    if (!(*list)[i].is_object())
      invalid_input("rule {} must be an object, but is of type {}", i + 1, (*list)[i].type_name());
  }
  // The records under any earlier key are not rules.
  size_t others = 0;
  for (auto other = file.root.begin(); other != list; ++other)
    others += other->is_structured() ? std::ranges::count_if(*other, &Json::is_object) : 0;
  return {std::move(*list), subrange(file.record_lines, others)};
} catch (const Error& error) {
  throw error.about(format("the placement file '{}'", path));
}

}  // namespace

bool PlacementRule::matches(const SourceNode& node) const {
  const bool has_name = name_pattern(node.name) || (node.is_nameless && name.empty());
  // onnx-mlir's own name for a MaxPool without indices.
  return has_name && (type_pattern("onnx." + node.type) ||
                      (node.type == "MaxPool" && type_pattern("onnx.MaxPoolSingleOut")));
}

std::vector<PlacementRule> read_placement_file(const std::string& path) {
  const auto [list, lines] = read_list(path);
  std::vector<PlacementRule> rules;
  rules.reserve(list.size());
  for (size_t i = 0; i < list.size(); ++i)
    rules.push_back(read_rule(
        list[i], format("the placement file '{}', line {}, rule {}", path, lines.at(i), i + 1)));
  return rules;
}

void write_placement_file(const std::string& path, std::span<const PlacedNode> nodes) {
  const std::string rules = join(nodes, ",", [](const PlacedNode& placed) {
    return format("\n    {{\"device\": \"{}\", \"node_type\": {}, \"onnx_node_name\": {}}}",
                  placed.backend, json_string("onnx." + escape_pattern(placed.node.type)),
                  json_string(escape_pattern(placed.node.name)));
  });
  std::ofstream file(path);
  file << "{\n  \"device_placement\": [" << rules << "\n  ]\n}\n" << std::flush;
  if (!file)
    invalid_input("the placement file '{}' cannot be written: {}", path,
                  std::generic_category().message(errno));
}

}  // namespace oj
