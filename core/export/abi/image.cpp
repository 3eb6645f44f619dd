#include "core/export/abi/image.h"

#include "core/runtime/fields.h"

namespace oj {

ONNXJIT_FIELDS(Instrumentation, stage, operators, actions, is_numbered)
ONNXJIT_FIELDS(Manifest, program, levels, weight_bytes, constants_file, constants_stamp, threads,
               instrumentation)

namespace {

// An object file can be linked with the runtime archive of another release, which cannot read it.
constexpr std::string_view kHeading = "onnxjit " ONNXJIT_VERSION "\n";

}  // namespace

std::string serialize(const Manifest& manifest) {
  return std::string(kHeading) + to_bytes(manifest);
}

Manifest deserialize_manifest(std::string_view bytes) {
  if (!bytes.starts_with(kHeading)) {
    unsupported("the model was compiled by {}, but linked with the runtime of onnxjit {}",
                bytes.substr(0, bytes.find('\n')), ONNXJIT_VERSION);
  }
  return from_bytes<Manifest>(bytes.substr(kHeading.size()));
}

}  // namespace oj
