// The values of options that are lists, shape hints, or one of a few words.
#include <array>

#include "core/base/dim.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/config/option_values.h"
#include "core/os/log.h"

namespace oj {
namespace {

using Text = std::string_view;

/// "name:value". Names may hold colons, as TensorFlow's do.
std::pair<std::string, Text> split_name(Text text) {
  const size_t colon = text.rfind(':');
  if (colon == Text::npos)
    invalid_input("expected a name, a colon and a value, but got '{}'", text);
  return {std::string(text.substr(0, colon)), text.substr(colon + 1)};
}

/// Calls `use` with the input's position and the rest of each item of "0:this,1:that".
void for_each_input(Text text, char separator, FunctionRef<void(int64_t, Text)> use) {
  for (const std::string& item : split(text, separator)) {
    const size_t colon = item.find(':');
    if (colon == std::string::npos || colon + 1 == item.size())
      invalid_input("expected an input's number, a colon and its dims, but got '{}'", item);
    use(parse_integer(Text(item).substr(0, colon), -1), Text(item).substr(colon + 1));
  }
}

size_t position_among(Text text, const std::vector<Text>& words) {
  const auto found = std::ranges::find(words, text);
  if (found != words.end()) return found - words.begin();
  invalid_input("expected {} or {}, but got '{}'", join(subrange(words, 0, words.size() - 1)),
                words.back(), text);
}

}  // namespace

int parse_count(Text text, int most) { return static_cast<int>(parse_integer(text, 0, most)); }

bool parse_either(Text text, Text first, Text second) {
  return position_among(text, {first, second}) == 1;
}

Precision parse_precision(Text text) {
  return static_cast<Precision>(position_among(text, {"f32", "int16", "bf16", "tf32", "f16"}));
}

MatrixUnit parse_matrix_unit(Text text) {
  return static_cast<MatrixUnit>(position_among(text, {"auto", "off", "portable"}));
}

std::vector<std::string> parse_operator_types(Text text) {
  constexpr Text kDialect = "onnx.";
  std::vector<std::string> types;
  for (const std::string& item : split(text, ',')) {
    Text type = trimmed(item);
    if (type.starts_with(kDialect)) type.remove_prefix(kDialect.size());
    if (type.find_first_of(" \t;*") != Text::npos)
      invalid_input("expected operators' types with commas between them, but got '{}'", text);
    if (!type.empty() && !contains(types, type)) types.emplace_back(type);
  }
  return types;
}

ShapesByName with_input_shape(ShapesByName shapes, Text text) {
  const auto [name, sizes] = split_name(text);
  shapes[name] = map_to_vector(split(sizes, 'x'),
                               [](Text size) { return parse_integer(size, -1, kMaxExtent); });
  return shapes;
}

SizesByName with_dim_value(SizesByName sizes, Text text) {
  const auto [name, size] = split_name(text);
  sizes[name] = parse_integer(size, 0, kMaxExtent);
  return sizes;
}

ShapesByPosition with_leading_sizes(ShapesByPosition shapes, Text text) {
  for_each_input(text, ',', [&](int64_t input, Text sizes) {
    shapes[input] = map_to_vector(split(sizes, 'x'), [](Text size) {
      return size == "-1" ? -1 : parse_integer(size, 1, kMaxExtent);
    });
  });
  // In onnx-mlir, the shape for all inputs overrules the others.
  if (shapes.contains(-1)) shapes.erase(std::next(shapes.begin()), shapes.end());
  return shapes;
}

DimNamesByPosition with_dim_names(DimNamesByPosition names, Text text) {
  for_each_input(text, '|', [&](int64_t input, Text axes) {
    for (const std::string& item : split(axes, ',')) {
      const size_t equals = item.find('=');
      if (equals == std::string::npos)
        invalid_input("expected an axis, = and a name, but got '{}'", item);
      names[input][parse_integer(item.substr(0, equals), 0)] = item.substr(equals + 1);
    }
  });
  return names;
}

bool parse_heuristic(Text text) {
  constexpr std::array<Text, 4> kNames{"QualifyingOps", "FasterOps", "FasterOpsWSU",
                                       "MuchFasterOpsWSU"};
  if (!contains(kNames, text))
    invalid_input("expected one of {}, but got '{}'", join(kNames), text);
  return text != kNames.front();
}

std::string parse_report_form(Text text) {
  std::string form = upper_case(text);
  if (form == "TXT" || form == "JSON" || form.empty()) return form;
  log(LogLevel::Warning, "onnx-op-stats takes TXT or JSON, so '{}' is ignored", text);
  return "";
}

Instrumentation::Stage parse_stage(Text text) {
  if (text == "Onnx") return Instrumentation::Stage::Onnx;
  if (text == "ZHigh") return Instrumentation::Stage::ZHigh;
  if (text == "ZLow") return Instrumentation::Stage::ZLow;
  invalid_input("expected Onnx, ZHigh or ZLow, but got '{}'", text);
}

std::vector<std::string> parse_operator_patterns(Text text) {
  std::string patterns(text == "ALL" ? "*" : text == "NONE" ? "" : text);
  std::erase(patterns, ' ');
  return split(patterns, ',');
}

Instrumentation with_profile(Instrumentation settings, Text stage) {
  if (stage == "None") return settings;
  settings.stage = parse_stage(stage);
  settings.operators = {"*"};
  settings.actions |= Instrumentation::kBefore | Instrumentation::kAfter | Instrumentation::kTime;
  return settings;
}

uint8_t with_action(uint8_t actions, Instrumentation::Action action, Text text) {
  return parse_switch(text) ? actions | action : actions & ~action;
}

}  // namespace oj
