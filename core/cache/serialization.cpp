#include "core/cache/serialization.h"

#include "core/cache/entry.h"
#include "core/onnx/build/import.h"
#include "core/runtime/fields.h"
#include "core/runtime/serialization.h"

namespace oj {

ONNXJIT_FIELDS(Assumptions, input_shapes, dim_values, leading_sizes, dim_names,
               equal_names_are_equal, fed_initializers, facts)
ONNXJIT_FIELDS(AcceleratorCode, source, binary)
ONNXJIT_FIELDS(CacheKey, model, build, options, cpu)
ONNXJIT_FIELDS(EntryLabel, key, model, cpu, features, is_baseline)

void save(Writer& archive, const Bytes& bytes) { archive(std::string(bytes.view())); }

void load(Reader& archive, Bytes& bytes) {
  std::string content;
  archive(content);
  bytes = Bytes::copy_of(content);
}

void save(Writer& archive, const Artifact& artifact) {
  const auto& [program, objects, features, weights_stored_apart, accelerator_code] = artifact;
  archive(serialize(program), objects, features, accelerator_code);
}

void load(Reader& archive, Artifact& artifact) {
  std::string program;
  archive(program, artifact.objects, artifact.features, artifact.accelerator_code);
  artifact.program = deserialize_program(program);
}

std::string serialize_code(const Artifact& artifact) { return to_bytes(artifact); }
Artifact deserialize_code(std::string_view bytes) { return from_bytes<Artifact>(bytes); }

std::string serialize(const EntryLabel& label) { return to_bytes(label); }
EntryLabel deserialize_label(std::string_view bytes) { return from_bytes<EntryLabel>(bytes); }

std::string serialize(const std::vector<std::string>& texts) { return to_bytes(texts); }
std::vector<std::string> deserialize_texts(std::string_view bytes) {
  return from_bytes<std::vector<std::string>>(bytes);
}

std::string serialize(const Assumptions& assumptions) { return to_bytes(assumptions); }

}  // namespace oj
