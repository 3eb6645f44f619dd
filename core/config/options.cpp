#include "core/config/options.h"

#include <array>
#include <functional>

#include "core/base/dim.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/util.h"
#include "core/config/option_values.h"
#include "core/config/settings.h"
#include "core/os/log.h"

namespace oj {
namespace {

/// Whether `text` is `narrow` rather than "f32".
bool parse_narrowing(std::string_view text, std::string_view narrow) {
  if (text != narrow && text != "f32")
    invalid_input("expected f32 or {}, but got '{}'", narrow, text);
  return text == narrow;
}

/// "name:value". Names may hold colons, as TensorFlow's do.
std::pair<std::string, std::string_view> split_name(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos)
    invalid_input("expected a name, a colon and a value, but got '{}'", text);
  return {std::string(text.substr(0, colon)), text.substr(colon + 1)};
}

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

/// Calls `use` with the input's position and the rest of each item of "0:this,1:that".
void for_each_input(Text text, char separator, FunctionRef<void(int64_t, Text)> use) {
  for (const std::string& item : split(text, separator)) {
    const size_t colon = item.find(':');
    if (colon == std::string::npos || colon + 1 == item.size())
      invalid_input("expected an input's number, a colon and its dims, but got '{}'", item);
    use(parse_integer(Text(item).substr(0, colon), -1), Text(item).substr(colon + 1));
  }
}

void set_leading_sizes(Options& options, Text value) {
  auto& all = options.leading_sizes;
  for_each_input(value, ',', [&](int64_t input, Text sizes) {
    all[input] = map_to_vector(split(sizes, 'x'), [](Text size) {
      return size == "-1" ? -1 : parse_integer(size, 1, kMaxExtent);
    });
  });
  // In onnx-mlir, the shape for all inputs overrules the others.
  if (all.contains(-1)) all.erase(std::next(all.begin()), all.end());
}

void set_dim_names(Options& options, Text value) {
  for_each_input(value, '|', [&](int64_t input, Text names) {
    for (const std::string& item : split(names, ',')) {
      const size_t equals = item.find('=');
      if (equals == std::string::npos)
        invalid_input("expected an axis, = and a name, but got '{}'", item);
      options.dim_names[input][parse_integer(item.substr(0, equals), 0)] = item.substr(equals + 1);
    }
  });
}

Instrumentation::Stage parse_stage(Text text) {
  if (text == "Onnx") return Instrumentation::Stage::Onnx;
  if (text == "ZHigh") return Instrumentation::Stage::ZHigh;
  if (text == "ZLow") return Instrumentation::Stage::ZLow;
  invalid_input("expected Onnx, ZHigh or ZLow, but got '{}'", text);
}

void set_profile(Options& options, Text value) {
  if (value == "None") return;
  Instrumentation& settings = options.instrumentation;
  settings.stage = parse_stage(value);
  settings.operators = {"*"};
  settings.actions |= Instrumentation::kBefore | Instrumentation::kAfter | Instrumentation::kTime;
}

void set_instrumented_operators(Options& options, Text value) {
  std::string text(value == "ALL" ? "*" : value == "NONE" ? "" : value);
  std::erase(text, ' ');
  options.instrumentation.operators = split(text, ',');
}

template <Instrumentation::Action Action>
void set_action(Options& options, Text value) {
  uint8_t& actions = options.instrumentation.actions;
  actions = parse_switch(value) ? actions | Action : actions & ~Action;
}

void set_disabled(Options& options, Text value) {
  constexpr Text kDialect = "onnx.";
  std::vector<std::string> types;
  for (const std::string& item : split(value, ',')) {
    Text type = trimmed(item);
    if (type.starts_with(kDialect)) type.remove_prefix(kDialect.size());
    if (type.find_first_of(" \t;*") != Text::npos)
      invalid_input("expected operators' types with commas between them, but got '{}'", value);
    if (!type.empty() && !contains(types, type)) types.emplace_back(type);
  }
  options.disabled_operators = std::move(types);
}

void set_heuristic(Options& options, Text value) {
  constexpr std::array<Text, 4> kNames{"QualifyingOps", "FasterOps", "FasterOpsWSU",
                                       "MuchFasterOpsWSU"};
  if (!contains(kNames, value))
    invalid_input("expected one of {}, but got '{}'", join(kNames), value);
  options.weighs_islands = value != kNames.front();
}

void set_operator_counts(Options& options, Text value) {
  const std::string form = upper_case(value);
  const bool is_known = form == "TXT" || form == "JSON" || form.empty();
  if (!is_known)
    log(LogLevel::Warning, "onnx-op-stats takes TXT or JSON, so '{}' is ignored", value);
  options.operator_counts = is_known ? form : "";
}

constexpr auto kOptions = std::to_array<OptionInfo>({
    {"backend", "NAME", "ONNXJIT_BACKEND",
     "What runs the model: cpu (the JIT), interpreter, opencl, or auto for a GPU if there is one.",
     [](Options& options, Text value) { options.backend = canonical_backend_name(value); }},
    {"device", "NAME", nullptr, "The OpenCL device: its number, or a part of its name.",
     [](Options& options, Text value) { options.device = value; }},
    {"count-cpu-devices", nullptr, nullptr,
     "Let auto take an OpenCL device that is a CPU, such as PoCL.",
     [](Options& options, Text value) { options.counts_cpu_devices = parse_switch(value); }},
    {"disabled-ops", "A,B", nullptr, "Keep operators off the back end, as in Conv,Gemm.",
     set_disabled},
    {"load-device-placement-file", "FILE", nullptr, "Place nodes by the rules in this JSON file.",
     [](Options& options, Text value) { options.placement_to_load = parse_path(value); }},
    {"save-device-placement-file", "FILE", nullptr, "Write where each node runs to this JSON file.",
     [](Options& options, Text value) { options.placement_to_save = parse_path(value); }},
    {"placement-heuristic", "NAME", nullptr,
     "What an accelerator takes: QualifyingOps is all that it can, FasterOps what repays its "
     "copies.",
     set_heuristic},
    {"onnx-op-stats", "TXT|JSON", nullptr,
     "Print the operators' counts by device, and why any fell back.", set_operator_counts},
    {"config-file", "FILE", nullptr, "Take the options that are not given from this JSON file.",
     [](Options& options, Text value) { options.config_file = parse_path(value); }},
    {"threads", "N", "ONNXJIT_THREADS",
     "The most threads that one run uses; 0 is all usable cores.",
     [](Options& options, Text value) {
       options.threads = static_cast<int>(parse_integer(value, 0));
     }},
    {"cache", nullptr, nullptr,
     "Keep compiled models on disk (on by default, but not for a model given as bytes).",
     [](Options& options, Text value) { options.cache = parse_switch(value); }},
    {"cache-dir", "DIR", "ONNXJIT_CACHE_DIR", "The folder of the cache.",
     [](Options& options, Text value) { options.cache_dir = parse_path(value); }},
    {"cache-size", "SIZE", "ONNXJIT_CACHE_SIZE", "The most that the cache holds; by default 10G.",
     [](Options& options, Text value) { options.cache_size = parse_bytes(value); }},
    {"require-cache", nullptr, nullptr, "Fail rather than compile what the cache lacks.",
     [](Options& options, Text value) { options.require_cache = parse_switch(value); }},
    {"base-dir", "DIR", nullptr,
     "The folder of the model's external data, in which links may lead anywhere.",
     [](Options& options, Text value) { options.base_dir = parse_path(value); }},
    {"mcpu", "NAME", nullptr, "The CPU to compile for, such as x86-64-v3; by default this one.",
     [](Options& options, Text value) { options.cpu = value == "native" ? "" : value; }},
    {"mtriple", "TRIPLE", nullptr,
     "Another architecture whose code to inspect, such as aarch64-linux-gnu.",
     [](Options& options, Text value) { options.triple = value; }},
    {"shape", "INPUT:1x3x224x224", nullptr, "Fix an input's shape; -1 leaves an axis as it is.",
     [](Options& options, Text value) {
       const auto [name, sizes] = split_name(value);
       options.input_shapes[name] = map_to_vector(
           split(sizes, 'x'), [](Text size) { return parse_integer(size, -1, kMaxExtent); });
     }},
    {"dim", "NAME:SIZE", nullptr, "Fix the size of a named dim.",
     [](Options& options, Text value) {
       const auto [name, size] = split_name(value);
       options.dim_values[name] = parse_integer(size, 0, kMaxExtent);
     }},
    {"shapeInformation", "0:-1x3,1:8", nullptr,
     "Set the leading sizes of inputs by position, or of all as -1; a size of -1 is dynamic.",
     set_leading_sizes},
    {"dimParams", "0:0=batch|1:0=batch", nullptr,
     "Name the axes of inputs by position; equal names promise equal sizes.", set_dim_names},
    {"winograd", nullptr, nullptr, "Use Winograd's convolution where it is faster (on by default).",
     [](Options& options, Text value) { options.winograd = parse_switch(value); }},
    {"weights", "f32|f16", nullptr,
     "Store matrix weights as f16, in half the bytes, and compute in f32.",
     [](Options& options, Text value) { options.f16_weights = parse_narrowing(value, "f16"); }},
    {"precision", "f32|bf16", nullptr,
     "Multiply matrices in bf16, with f32 sums, where the CPU can.",
     [](Options& options, Text value) { options.bf16_products = parse_narrowing(value, "bf16"); }},
    {"max-variants", "N", nullptr,
     "The most variants that a session keeps; 0 forbids compiling after load.",
     [](Options& options, Text value) {
       options.max_variants = static_cast<int>(parse_integer(value, 0));
     }},
    {"max-nesting", "N", nullptr, "How deep functions and sub-graphs may nest; by default 48.",
     [](Options& options, Text value) {
       options.limits.nesting = static_cast<int>(parse_integer(value, 0, kDeepestNesting));
     }},
    {"max-nodes", "N", nullptr, "The most nodes that a model may expand to; by default 1000000.",
     [](Options& options, Text value) { options.limits.nodes = parse_integer(value, 1); }},
    {"max-folded-size", "SIZE", nullptr,
     "The largest constant that loading may compute; by default 8G.",
     [](Options& options, Text value) { options.limits.folded_bytes = parse_bytes(value); }},
    {"max-run-memory", "SIZE", nullptr,
     "The most memory that one run may hold; by default all that the process may use.",
     [](Options& options, Text value) { options.limits.run_bytes = parse_bytes(value); }},
    {"max-kept-memory", "SIZE", nullptr,
     "The most workspace that is kept between runs; by default a quarter of the memory.",
     [](Options& options, Text value) { options.limits.kept_bytes = parse_bytes(value); }},
    {"skip-passes", "A,B", nullptr, "Leave out optimisation passes, to find which one is at fault.",
     [](Options& options, Text value) { options.skipped_passes = split(value, ','); }},
    {"profile-ir", "STAGE", nullptr, "Report the time before and after every step of a stage.",
     set_profile},
    {"instrument-stage", "STAGE", nullptr,
     "Whose steps report: Onnx is all of them, and ZHigh and ZLow are an accelerator's.",
     [](Options& options, Text value) { options.instrumentation.stage = parse_stage(value); }},
    {"instrument-ops", "PATTERNS", nullptr, "Which operators report, as in onnx.Conv,onnx.*Pool.",
     set_instrumented_operators},
    {"InstrumentBeforeOp", nullptr, nullptr, "Report before each of those operators.",
     set_action<Instrumentation::kBefore>},
    {"InstrumentAfterOp", nullptr, nullptr, "Report after each of those operators.",
     set_action<Instrumentation::kAfter>},
    {"InstrumentReportTime", nullptr, nullptr, "Report the time.",
     set_action<Instrumentation::kTime>},
    {"InstrumentReportMemory", nullptr, nullptr, "Report the size of the process's memory.",
     set_action<Instrumentation::kMemory>},
    {"instrument-format", "report|numbered", nullptr, "The format of those reports.",
     [](Options& options, Text value) {
       if (value != "report" && value != "numbered")
         invalid_input("expected report or numbered, but got '{}'", value);
       options.instrumentation.is_numbered = value == "numbered";
     }},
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
