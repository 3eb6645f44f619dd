#include "core/config/options.h"

#include "core/config/backend_names.h"

#include <array>
#include <functional>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/util.h"
#include "core/config/option_values.h"
#include "core/config/settings.h"

namespace oj {
namespace {

/// Words as a shell would split them, with quotes around those that hold spaces.
std::vector<std::string> split_words(std::string_view text) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (const char c : text) {
    if (quote == 0 && std::isspace(static_cast<unsigned char>(c)) != 0) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (quote == 0 ? c == '"' || c == '\'' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  if (quote != 0) invalid_input("the flags '{}' have an unclosed quote", text);
  return words;
}

using Text = std::string_view;

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ONNXJIT_ROW(member, name, value_name, variable, parse, help)   \
  {name, value_name, variable, help, [](Options& options, Text text) { \
     [[maybe_unused]] const auto& current = options.member;            \
     options.member = (parse);                                         \
   }},
// NOLINTEND(bugprone-macro-parentheses)

constexpr auto kOptions = std::to_array<OptionInfo>({
#define ONNXJIT_OPTION(effect, type, member, initial, ...) ONNXJIT_ROW(member, __VA_ARGS__)
#define ONNXJIT_ALSO(member, name, value_name, ...) \
  ONNXJIT_ROW(member, name, value_name, nullptr, __VA_ARGS__)
#include "core/config/option_table.h"
});

const OptionInfo* find_option(std::string name) {
  std::ranges::replace(name, '_', '-');
  // onnx-mlir has its accelerator's name before the options of placement.
  if (name.starts_with("nnpa-") && name.find("placement") != std::string::npos)
    name.erase(0, name.find('-') + 1);
  const auto* found = std::ranges::find(kOptions, name, &OptionInfo::name);
  return found == kOptions.end() ? nullptr : found;
}

}  // namespace

std::span<const OptionInfo> option_table() { return kOptions; }

void Options::set(std::string_view name, std::string_view value) {
  const OptionInfo* option = find_option(std::string(name));
  if (option == nullptr && name.starts_with("no-") && value.empty()) {
    option = find_option(std::string(name.substr(3)));
    if (option != nullptr && option->value_name != nullptr) option = nullptr;
    value = "false";
  }
  if (option == nullptr) {
    invalid_input("there is no option '{}'; the options are {}", name,
                  join(kOptions, ", ", std::mem_fn(&OptionInfo::name)));
  }
  try {
    option->set(*this, value);
  } catch (const Error& error) {
    throw error.about(format("option '{}'", name));
  }
  given.emplace_back(option->name, value);
}

void Options::set_flags(std::string_view flags) {
  const std::vector<std::string> words = split_words(flags);
  for (auto word = words.begin(); word != words.end(); ++word) {
    const size_t start = word->find_first_not_of('-');
    if (start != 1 && start != 2)
      invalid_input("expected a flag such as --threads=2, but got '{}'", *word);
    const size_t equals = word->find('=');
    const std::string name = word->substr(start, equals - start);
    const OptionInfo* option = find_option(name);
    if (equals != std::string::npos) {
      set(name, word->substr(equals + 1));
    } else if (option == nullptr || option->value_name == nullptr) {
      set(name, "");
    } else {
      if (++word == words.end()) invalid_input("the flag --{} needs a value", name);
      set(name, *word);
    }
  }
}

Options Options::from_environment() {
  Options options;
  const auto apply = [](const char* variable, FunctionRef<void(Text)> use) {
    const Text value = variable == nullptr ? "" : environment(variable);
    try {
      if (!value.empty()) use(value);
    } catch (const Error& error) {
      throw error.about(variable);
    }
  };
  // Other products' variables come first, so that ours win.
  if (environment("ZAIUDEVICES") == "1") options.backend = "auto";
  apply("NGRAPH_TF_BACKEND", [&](Text name) { options.backend = canonical_backend_name(name); });
  apply("ONNXJIT_FLAGS", [&](Text flags) { options.set_flags(flags); });
  for (const OptionInfo& option : kOptions)
    apply(option.environment, [&](Text value) { options.set(option.name, value); });
  return options;
}

Options Options::defaults() {
  Options options = from_environment();
  apply_process_settings(options);
  // A config file that is named later is an argument, and beats all of this.
  if (options.config_file.empty()) options.given.clear();
  return options;
}

}  // namespace oj
