#include "core/cache/serialization.h"

#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>

#include <sstream>

#include "core/cache/entry.h"
#include "core/onnx/import.h"

namespace oj {

using Writer = cereal::BinaryOutputArchive;
using Reader = cereal::BinaryInputArchive;

// The binding stops compiling when a struct gains a field, so none can be left out of the cache.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define ONNXJIT_FIELDS(Type, ...)                 \
  template <class Archive>                        \
  void serialize(Archive& archive, Type& value) { \
    auto& [__VA_ARGS__] = value;                  \
    archive(__VA_ARGS__);                         \
  }
// NOLINTEND(bugprone-macro-parentheses)

ONNXJIT_FIELDS(PortDim, size, name)
ONNXJIT_FIELDS(Port, name, kind, optional, dtype, key_dtype, shape)
ONNXJIT_FIELDS(Metadata, producer_name, producer_version, graph_name, graph_description, domain,
               description, model_version, ir_version, opsets, properties, operator_counts)
ONNXJIT_FIELDS(Signature, inputs, outputs, overridable, metadata)
ONNXJIT_FIELDS(Formula, kind, a, b, constant, name)
ONNXJIT_FIELDS(Slot, home, is_tensor, dtype, shape, bytes, offset, base, symbol_axes, output)
ONNXJIT_FIELDS(KernelStep, kernel, parameters, tasks, scratch_bytes, flops, faults)
ONNXJIT_FIELDS(RoutineStep, routine)
ONNXJIT_FIELDS(ReadStep, symbols)
ONNXJIT_FIELDS(DemandStep, site, assumed)
ONNXJIT_FIELDS(IfStep, then_block, else_block)
ONNXJIT_FIELDS(LoopStep, body)
ONNXJIT_FIELDS(Step, action, inputs, outputs, born, dying, origins)
ONNXJIT_FIELDS(SizeCheck, condition, message, shown, origins)
ONNXJIT_FIELDS(Segment, symbols, formulas, checks, steps)
ONNXJIT_FIELDS(Block, parameters, segments, results, last_use_of_result, dying)
ONNXJIT_FIELDS(RoutineCall, name, attributes)
ONNXJIT_FIELDS(Program, signature, formulas, slots, blocks, kernels, routines, strings, has_demands)
ONNXJIT_FIELDS(Assumptions, input_shapes, dim_values, equal_names_are_equal, fed_initializers,
               facts)
ONNXJIT_FIELDS(CacheKey, model, build, options, cpu)
ONNXJIT_FIELDS(EntryLabel, key, model, cpu, features, is_baseline)

#undef ONNXJIT_FIELDS

template <class Archive>
void serialize(Archive& archive, Artifact& artifact) {
  auto& [program, objects, features, weights_stored_apart] = artifact;
  archive(program, objects, features);
}

void save(Writer& archive, const Bytes& bytes) { archive(std::string(bytes.view())); }

void load(Reader& archive, Bytes& bytes) {
  std::string content;
  archive(content);
  bytes = Bytes::copy_of(content);
}

// A string tensor takes its whole table along, so that its handles stay as they are.
void save(Writer& archive, const Tensor& tensor) {
  archive(tensor.dtype());
  if (!tensor) return;
  std::vector<std::string> strings;
  for (int64_t handle = 0; tensor.strings() && handle < tensor.strings()->size(); ++handle)
    strings.push_back(tensor.strings()->at(handle));
  archive(tensor.shape(), strings, cereal::binary_data(tensor.data(), tensor.bytes()));
}

void load(Reader& archive, Tensor& tensor) {
  DType dtype = DType::Undefined;
  archive(dtype);
  if (dtype == DType::Undefined) return;
  Extents shape;
  std::vector<std::string> strings;
  archive(shape, strings);
  tensor = Tensor::uninitialized(dtype, std::move(shape));
  archive(cereal::binary_data(tensor.data(), tensor.bytes()));
  if (strings.empty()) return;
  const auto table = std::make_shared<StringTable>();
  for (const std::string& text : strings) table->intern(text);
  tensor.set_strings(table);
}

namespace {

template <class T>
std::string to_bytes(const T& value) {
  std::ostringstream stream;
  Writer archive(stream);
  archive(value);
  return std::move(stream).str();
}

template <class T>
T from_bytes(std::string_view bytes) {
  std::istringstream stream{std::string(bytes)};
  Reader archive(stream);
  T value;
  archive(value);
  return value;
}

}  // namespace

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
