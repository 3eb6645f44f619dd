#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/config/tuning.h"
#include "core/runtime/instrumentation.h"
#include "core/runtime/limits.h"
#include "core/runtime/routine.h"

namespace oj {

using ShapesByName = std::map<std::string, Extents>;  ///< -1 leaves an axis as the model has it.
using SizesByName = std::map<std::string, int64_t>;
using ShapesByPosition = std::map<int64_t, Extents>;  ///< -1 makes an axis dynamic.
using DimNamesByPosition = std::map<int64_t, std::map<int64_t, std::string>>;  ///< And by axis.

/// What the operands of an f32 product may be rounded to.
/// A CPU has Int16 and BF16, and a device TF32 and F16. Each computes in f32 for the others.
enum class Precision : uint8_t { F32, Int16, BF16, TF32, F16 };

/// Whether products use a matrix unit, such as AMX or tensor cores, or its portable form.
enum class MatrixUnit : uint8_t { Auto, Off, Portable };

// Each of these keeps one of its two arguments, by a row's effect.
#define ONNXJIT_IF_CODE_CODE(yes, no) yes
#define ONNXJIT_IF_CODE_PLACEMENT(yes, no) no
#define ONNXJIT_IF_CODE_SESSION(yes, no) no

/// The options that shape the compiled model, which are all that import and the passes see.
struct CodeOptions {
#define ONNXJIT_OPTION(effect, type, member, initial, ...) \
  ONNXJIT_IF_CODE_##effect(type member{initial};, )
#define ONNXJIT_ALSO(...)
#include "core/config/option_table.h"

  std::vector<CustomOperator> custom_operators;

  /// All of the above, for the cache's key. Different options give different bytes.
  std::string fingerprint() const;

  Tuning tuning;
};

/// Everything that a user can set on a session. Its members are the rows of option_table.h.
struct Options : CodeOptions {
#define ONNXJIT_OPTION(effect, type, member, initial, ...) \
  ONNXJIT_IF_CODE_##effect(, type member{initial};)
#define ONNXJIT_ALSO(...)
#include "core/config/option_table.h"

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

/// One row of option_table.h.
struct OptionInfo {
  const char* name;
  const char* value_name;   ///< Null for a switch, which `--name` and `--no-name` turn.
  const char* environment;  ///< Null if it has no variable of its own.
  const char* help;
  void (*set)(Options& options, std::string_view value);
};

std::span<const OptionInfo> option_table();

}  // namespace oj
