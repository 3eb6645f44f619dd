#include "core/runtime/serialization.h"

#include "core/base/byte_order.h"
#include "core/runtime/fields.h"

namespace oj {

ONNXJIT_FIELDS(PortDim, size, name)
ONNXJIT_FIELDS(Port, name, kind, optional, dtype, key_dtype, shape, extends)
ONNXJIT_FIELDS(Metadata, producer_name, producer_version, graph_name, graph_description, domain,
               description, model_version, ir_version, opsets, properties, operator_counts)
ONNXJIT_FIELDS(Signature, inputs, outputs, overridable, metadata)
ONNXJIT_FIELDS(Formula, kind, a, b, constant, name)
ONNXJIT_FIELDS(Growth, axis, capacity, past, kept, needed, end, may_overwrite)
ONNXJIT_FIELDS(Slot, home, memory, is_tensor, dtype, shape, bytes, weight, base, symbol_axes,
               is_passed_on, only_crosses, output, growth)
ONNXJIT_FIELDS(Fault, message, bounds)
ONNXJIT_FIELDS(KernelLaunch, condition, kernel, buffers, parameters, tasks, grain, scratch_bytes,
               faults, largest_index, steps, parts, shared_bytes)
ONNXJIT_FIELDS(KernelStep, backend, launches, flops)
ONNXJIT_FIELDS(RoutineStep, routine)
ONNXJIT_FIELDS(ReadStep, symbols)
ONNXJIT_FIELDS(DemandStep, site, assumed)
ONNXJIT_FIELDS(IfStep, then_block, else_block)
ONNXJIT_FIELDS(LoopStep, body)
ONNXJIT_FIELDS(Step, action, inputs, outputs, born, dying, origins, joins_previous)
ONNXJIT_FIELDS(SizeCheck, condition, message, shown, origins, is_assumption)
ONNXJIT_FIELDS(Segment, symbols, formulas, growing, checks, steps)
ONNXJIT_FIELDS(Block, parameters, segments, results, last_use_of_result, dying)
ONNXJIT_FIELDS(RoutineCall, name, attributes)
ONNXJIT_FIELDS(SourceNode, type, name, is_nameless)
ONNXJIT_FIELDS(PlacedNode, node, backend, is_accelerated, reason)
ONNXJIT_FIELDS(KernelInfo, symbol, plan)
ONNXJIT_FIELDS(BackendKernels, name, is_accelerator, kernels)
ONNXJIT_FIELDS(Program, signature, formulas, slots, blocks, backends, routines, weight_sizes,
               strings, nodes, placement, has_demands, has_assumptions, last_positions)

template <class Archive, class Empty>
  requires std::is_same_v<Empty, CopyStep> || std::is_same_v<Empty, GrowStep>
void serialize(Archive&, Empty&) {}

namespace {

/// The archive orders the bytes of each word by the type that it is given.
template <class Archive>
void transfer_elements(Archive& archive, const Tensor& tensor) {
  visit_word(tensor.dtype(), [&]<class Word>(Word) {
    archive(cereal::binary_data(tensor.data<Word>(), tensor.bytes()));
  });
}

}  // namespace

// A string tensor takes its whole table along, so that its handles stay as they are.
void save(Writer& archive, const Tensor& tensor) {
  archive(tensor.dtype());
  if (!tensor) return;
  std::vector<std::string> strings;
  for (int64_t handle = 0; tensor.strings() && handle < tensor.strings()->size(); ++handle)
    strings.emplace_back(tensor.strings()->at(handle));
  archive(tensor.shape(), strings);
  transfer_elements(archive, tensor);
}

void load(Reader& archive, Tensor& tensor) {
  DType dtype = DType::Undefined;
  archive(dtype);
  if (dtype == DType::Undefined) return;
  if (!dtype_from_number(static_cast<int64_t>(dtype))) run_failure("a tensor has an unknown type");
  Extents shape;
  std::vector<std::string> strings;
  archive(shape, strings);
  BoundedReader::expect_room(archive, element_count(shape));
  tensor = Tensor::uninitialized(dtype, std::move(shape));
  transfer_elements(archive, tensor);
  if (strings.empty()) return;
  const auto table = std::make_shared<StringTable>();
  for (const std::string& text : strings) table->add(text);
  tensor.set_strings(table);
}

std::string serialize(const Program& program) { return to_bytes(program); }
Program deserialize_program(std::string_view bytes) { return from_bytes<Program>(bytes); }

}  // namespace oj
