#include "core/config/config_file.h"

#include <charconv>
#include <filesystem>

#include "core/base/text.h"
#include "core/config/backend_names.h"
#include "core/config/json_file.h"

namespace oj {
namespace {

/// A value as the command line would spell it.
std::string spelled(const Json& value) {
  if (value.is_structured() || value.is_null())
    invalid_input("expected a string, a number, true or false, but got a value of type {}",
                  value.type_name());
  // JSON has one kind of number, and some programs write 2 as 2.0.
  if (value.is_number_float()) return format("{}", value.get<double>());
  return value.is_string() ? value.get<std::string>() : value.dump();
}

void require(bool condition, const char* what, const Json& value) {
  if (!condition) invalid_input("expected {}, but got a value of type {}", what, value.type_name());
}

/// An axis's size, even if it is in quotes; -1 for null or a dim's name.
std::string spelled_size(const Json& axis) {
  if (axis.is_null()) return "-1";
  const std::string text(trimmed(spelled(axis)));
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_number = error == std::errc() && end == text.data() + text.size();
  return is_number || !axis.is_string() ? text : "-1";
}

/// As the Python argument `shapes`: a list is an input's shape, and a number a named dim's size.
void set_shapes(Options& options, const Json& shapes) {
  require(shapes.is_object(), "an object", shapes);
  for (const auto& [name, shape] : shapes.items()) {
    shape.is_array() ? options.set("shape", name + ":" + join(shape, "x", spelled_size))
                     : options.set("dim", name + ":" + spelled(shape));
  }
}

void set_entry(Options& options, const std::string& key, const Json& value) {
  if (key == "shapes") return set_shapes(options, value);
  if (key == "compile_options") {
    require(value.is_array(), "a list of flags", value);
    return options.set_flags(join(value, " ", spelled));
  }
  options.set(key, value.is_array() ? join(value, ",", spelled) : spelled(value));
}

/// Sets the options in `entries` and in those of its sections that `applies` accepts, which win.
void set_entries(Options& options, const Json& entries,
                 FunctionRef<bool(const std::string&)> applies, bool has_sections = true) {
  require(entries.is_object(), "an object", entries);
  for (const bool in_sections : {false, true}) {
    for (const auto& [key, value] : entries.items()) {
      if ((has_sections && contains(backend_names(), lower_case(key))) != in_sections) continue;
      try {
        if (!in_sections) set_entry(options, key, value);
        if (in_sections && applies(lower_case(key))) set_entries(options, value, applies, false);
      } catch (const Error& error) {
        throw error.about(json_string(key));
      }
    }
  }
}

/// Redirects each path that the config file has set to what lies beside that file, if anything
/// does.
void seek_paths_beside_config(Options& options, const Options& before) {
  const std::filesystem::path folder = std::filesystem::path(before.config_file).parent_path();
  for (const auto member : {&Options::cache_dir, &Options::base_dir, &Options::placement_to_load,
                            &Options::placement_to_save}) {
    std::string& path = options.*member;
    std::error_code missing;
    if (path != before.*member && !path.empty() && std::filesystem::exists(folder / path, missing))
      path = folder / path;
  }
}

}  // namespace

Options with_config_file(Options options, FunctionRef<std::string(const Options&)> resolve_auto) {
  if (options.config_file.empty()) return options;
  Json entries;
  try {
    entries = read_json(options.config_file).root;
    Options trial;
    set_entries(trial, entries, [](const std::string&) { return true; });
  } catch (const Error& error) {
    throw error.about(format("the config file '{}'", options.config_file));
  }
  const auto with_sections = [&](const std::vector<std::string>& sections) {
    Options result = options;
    set_entries(result, entries,
                [&](const std::string& section) { return contains(sections, section); });
    seek_paths_beside_config(result, options);
    for (const auto& [name, value] : options.given) result.set(name, value);
    return result;
  };
  const std::string asked = with_sections({}).backend;
  if (asked != "auto") return with_sections({asked});
  return with_sections({asked, resolve_auto(with_sections({asked}))});
}

}  // namespace oj
