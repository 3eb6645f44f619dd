#pragma once

// What the exporter writes into a model's object file, and the runtime archive reads.

#include <string>
#include <string_view>
#include <vector>

#include "core/runtime/instrumentation.h"
#include "core/runtime/kernel_abi.h"

namespace oj {

/// All that is not an address.
struct Manifest {
  std::string program;
  std::vector<std::vector<std::string>> levels;  ///< The features that each needs, the best first.
  int64_t weight_bytes = 0;
  std::string constants_file;   ///< Its name, if the weights are in a file of their own.
  std::string constants_stamp;  ///< What follows the weights in that file.
  int threads = 1;              ///< 0 is all usable cores.
  Instrumentation instrumentation;
};

std::string serialize(const Manifest& manifest);

/// Throws Unsupported if another release wrote it.
Manifest deserialize_manifest(std::string_view bytes);

/// A constant of the object file. Each entry point passes its address on to the runtime's function
/// of the same name after `kRuntimePrefix`. Every field takes eight bytes.
struct ModelImage {
  const char* const* entry_points;  ///< Followed by null.
  const char* input_signature;
  const char* output_signature;
  const char* manifest;
  int64_t manifest_size;
  const char* weights;
  const KernelFunction* kernels;  ///< By level, and then as the program lists them.
  int64_t is_report_numbered;
};

inline constexpr std::string_view kRuntimePrefix = "onnxjit_";

}  // namespace oj
