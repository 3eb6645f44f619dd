#include "core/cache/serialization.h"

#include "core/cache/entry.h"
#include "core/onnx/build/import.h"
#include "core/runtime/fields.h"
#include "core/runtime/serialization.h"

namespace oj {

ONNXJIT_FIELDS(Assumptions, input_shapes, dim_values, leading_sizes, dim_names,
               equal_names_are_equal, fed_initializers, facts)
ONNXJIT_FIELDS(CacheKey, model, build, options, cpu)
ONNXJIT_FIELDS(EntryContents, weight_keys, weight_sizes, weight_files, artifact)
ONNXJIT_FIELDS(EntryLabel, key, model, cpu, features, is_baseline)

void save(Writer& archive, const Bytes& bytes) { archive(std::string(bytes.view())); }

void load(Reader& archive, Bytes& bytes) {
  std::string content;
  archive(content);
  bytes = Bytes::copy_of(content);
}

template <class Archive>
void serialize(Archive& archive, Code& code) {
  auto& [objects, features, loaded_in_this_process] = code;
  archive(objects, features);
}

template <class Archive>
void serialize(Archive& archive, PackedWeight& weight) {
  archive(weight.key);
}

void save(Writer& archive, const Artifact& artifact) {
  const auto& [program, code, weights] = artifact;
  archive(serialize(program), code, weights);
}

void load(Reader& archive, Artifact& artifact) {
  std::string program;
  archive(program, artifact.code, artifact.weights);
  artifact.program = deserialize_program(program);
}

std::string serialize_code(const Artifact& artifact) { return to_bytes(artifact); }
Artifact deserialize_code(std::string_view bytes) { return from_bytes<Artifact>(bytes); }

std::string serialize(const EntryContents& contents) { return to_bytes(contents); }
EntryContents deserialize_contents(std::string_view bytes) {
  return from_bytes<EntryContents>(bytes);
}

std::string serialize(const EntryLabel& label) { return to_bytes(label); }
EntryLabel deserialize_label(std::string_view bytes) { return from_bytes<EntryLabel>(bytes); }

std::string serialize(const std::vector<std::string>& texts) { return to_bytes(texts); }
std::vector<std::string> deserialize_texts(std::string_view bytes) {
  return from_bytes<std::vector<std::string>>(bytes);
}

std::string serialize(const Assumptions& assumptions) { return to_bytes(assumptions); }

}  // namespace oj
