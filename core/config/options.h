#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/runtime/instrumentation.h"
#include "core/runtime/limits.h"

namespace oj {

/// Everything that a user can set on a session. What changes the compiled model also belongs in
/// `Compiler::fingerprint`.
struct Options {
  std::string backend = "cpu";  ///< In lower case.
  int threads = 0;              ///< One run's share of the pool; 0 is all of it.
  std::optional<bool> cache;    ///< By default, for a file, or if another option asks for one.
  std::string cache_dir;
  int64_t cache_size = 10'000'000'000;  ///< In bytes.
  bool require_cache = false;
  std::string base_dir;  ///< Where a model given as bytes has its external data.
  std::string triple;    ///< Another architecture, whose code can be inspected but not run.
  std::string cpu;       ///< LLVM's name of the CPU to compile for; empty is this machine's.
  std::map<std::string, std::vector<int64_t>> input_shapes;  ///< -1 leaves an axis as it is.
  std::map<std::string, int64_t> dim_values;                 ///< Sizes of named dims.
  std::map<int64_t, std::vector<int64_t>> leading_sizes;     ///< These two as in Assumptions.
  std::map<int64_t, std::map<int64_t, std::string>> dim_names;
  bool winograd = true;
  bool f16_weights = false;
  bool bf16_products = false;
  int max_variants = 8;
  Limits limits;
  std::vector<std::string> skipped_passes;
  Instrumentation instrumentation;
  std::string device;  ///< As `find_accelerator` takes it.
  bool counts_cpu_devices = false;
  std::optional<bool> weighs_islands;  ///< By default, only for the back end "auto".
  std::vector<std::string> disabled_operators;
  std::string placement_to_load;
  std::string placement_to_save;
  std::string operator_counts;  ///< How to print them: "TXT", "JSON", or "" for not at all.
  std::string config_file;

  /// The calls of `set` that beat the config file.
  std::vector<std::pair<std::string, std::string>> given;

  /// The defaults, overridden by ONNXJIT_FLAGS and then by each option's own variable.
  static Options from_environment();

  /// The same, overridden by the process's settings: what a new session starts from.
  static Options defaults();

  /// Sets the option that the command line calls `--name`. Throws InvalidInput for an unknown name
  /// or a bad value.
  void set(std::string_view name, std::string_view value);

  /// Sets options from a command line's worth of text: `--threads=2 --no-cache --backend cpu`.
  void set_flags(std::string_view flags);
};

/// One row of the table that the command line, the environment and every binding read.
struct OptionInfo {
  const char* name;
  const char* value_name;   ///< Null for a switch, which `--name` and `--no-name` turn.
  const char* environment;  ///< Null if it has no variable of its own.
  const char* help;
  void (*set)(Options& options, std::string_view value);
};

std::span<const OptionInfo> option_table();

}  // namespace oj
