// The members that a custom operator calls.
#include "bindings/onnxruntime/kernel.h"

#include "bindings/onnxruntime/environment.h"
#include "bindings/onnxruntime/memory.h"
#include "bindings/onnxruntime/table.h"

namespace onnxjit::ort {
namespace {

using Info = OrtKernelInfo;
using Context = OrtKernelContext;

const Value& attribute(const Info& info, std::string_view name) {
  const auto found = info.node.attributes.find(std::string(name));
  if (found == info.node.attributes.end())
    fail(ErrorCode::Fail, "the node has no attribute '" + std::string(name) + "'");
  return found->second;
}

/// A number or a string is of rank 0, and a list of rank 1.
const Value& attribute(const Info& info, std::string_view name, oj_dtype dtype, size_t rank) {
  const Value& value = attribute(info, name);
  if (value.dtype() != dtype || value.shape().size() != rank)
    fail(ErrorCode::Fail, "the attribute '" + std::string(name) + "' has another type");
  return value;
}

template <class T>
Entry number_entry(std::string_view member) {
  return entry(member, [](const Info& info, std::string_view name) -> T {
    return attribute(info, name, kDType<T>, 0).template view<T>()[0];
  });
}

template <class T>
Entry list_entry(std::string_view member) {
  return entry(member, [](const Info& info, std::string_view name, T* buffer, size_t& size) {
    const TensorView<T> numbers = attribute(info, name, kDType<T>, 1).template view<T>();
    const size_t room = std::exchange(size, numbers.size());
    if (buffer == nullptr) return;
    if (room < size) fail(ErrorCode::InvalidArgument, "the buffer is too small for the result");
    std::ranges::copy(numbers, buffer);
  });
}

template <class T>
const T& item_at(const std::vector<T>& items, size_t index) {
  if (index >= items.size())
    fail(ErrorCode::InvalidArgument, "the node has no such input or output");
  return items[index];
}

OrtTypeInfo* describe(const TensorType& type) {
  Shape shape = type.shape.value_or(Shape());
  for (int64_t& size : shape) size = std::max<int64_t>(size, -1);
  return new OrtTypeInfo(OrtTypeInfo::of({type.dtype, shape, {}, type.shape.has_value()}));
}

/// There is one log, so a logger holds nothing.
const void* logger_of(const void* owner) { return owner; }

Entries info_entries() {
  return {
      number_entry<float>("KernelInfoGetAttribute_float"),
      number_entry<int64_t>("KernelInfoGetAttribute_int64"),
      list_entry<float>("KernelInfoGetAttributeArray_float"),
      list_entry<int64_t>("KernelInfoGetAttributeArray_int64"),
      entry("KernelInfoGetAttribute_string",
            [](const Info& info, std::string_view name, char* buffer, size_t& size) {
              give_text(attribute(info, name, OJ_STRING, 0).strings().front(), buffer, size);
            }),
      entry("KernelInfoGetAttributeArray_string",
            [](const Info& info, std::string_view name, OrtAllocator& allocator, char*** texts,
               size_t& size) {
              const std::vector<std::string> strings =
                  attribute(info, name, OJ_STRING, 1).strings();
              size = strings.size();
              if (texts == nullptr) return;
              *texts = static_cast<char**>(allocate(allocator, size * sizeof(char*)));
              for (size_t i = 0; i < size; ++i) (*texts)[i] = copy_text(allocator, strings[i]);
            }),
      entry("KernelInfoGetAttribute_tensor",
            [](const Info& info, std::string_view name, const OrtAllocator*) {
              return new OrtValue(OrtValue::of(copy_of(attribute(info, name))));
            }),
      entry("KernelInfoGetConstantInput_tensor",
            [](const Info&, size_t, int& is_constant, const OrtValue*& value) {
              is_constant = 0;
              value = nullptr;
            }),
      entry("KernelInfoGetAllocator", [](const Info&, int) { return new_allocator(); }),
      entry("CopyKernelInfo", [](const Info& info) { return new Info(info); }),
      release<Info>("ReleaseKernelInfo"),

      entry("KernelInfo_GetInputCount", [](const Info& info) { return info.node.inputs.size(); }),
      entry("KernelInfo_GetOutputCount", [](const Info& info) { return info.node.outputs.size(); }),
      entry("KernelInfo_GetInputName",
            [](const Info& info, size_t index, char* buffer, size_t& size) {
              give_text(item_at(info.node.inputs, index), buffer, size);
            }),
      entry("KernelInfo_GetOutputName",
            [](const Info& info, size_t index, char* buffer, size_t& size) {
              give_text(item_at(info.node.outputs, index), buffer, size);
            }),
      entry("KernelInfo_GetInputTypeInfo",
            [](const Info& info, size_t index) {
              return describe(item_at(info.node.input_types, index));
            }),
      entry("KernelInfo_GetOutputTypeInfo",
            [](const Info& info, size_t index) {
              return describe({item_at(info.output_types, index)});
            }),
      entry("KernelInfo_GetNodeName",
            [](const Info& info, char* buffer, size_t& size) {
              give_text(info.node.name, buffer, size);
            }),
      entry("KernelInfo_GetOperatorDomain",
            [](const Info& info, char* buffer, size_t& size) {
              give_text(info.domain, buffer, size);
            }),
      entry("KernelInfo_GetOperatorType", [](const Info& info, char* buffer,
                                             size_t& size) { give_text(info.type, buffer, size); }),
      entry("KernelInfo_GetOperatorSinceVersion",
            [](const Info& info) { return static_cast<int>(info.node.opset); }),
      entry("KernelInfo_GetLogger", [](const Info& info) { return logger_of(&info); }),
  };
}

OrtValue* output_of(Context& context, size_t index, std::span<const int64_t> shape) {
  if (index >= context.outputs.size()) return nullptr;
  std::optional<OrtValue>& output = context.outputs[index];
  if (!output) output = OrtValue::tensor(context.info.output_types[index], shape);
  if (!std::ranges::equal(output->shape(), shape))
    fail(ErrorCode::Fail,
         "output " + std::to_string(index) + " was first asked for in another shape");
  return &*output;
}

Entries context_entries() {
  return {
      entry("KernelContext_GetInputCount",
            [](const Context& context) { return context.inputs.size(); }),
      entry("KernelContext_GetOutputCount",
            [](const Context& context) { return context.outputs.size(); }),
      entry("KernelContext_GetInput",
            [](const Context& context, size_t index) {
              const bool is_there =
                  index < context.inputs.size() && context.inputs[index].is_tensor();
              return is_there ? &context.inputs[index] : nullptr;
            }),
      entry("KernelContext_GetOutput",
            [](Context& context, size_t index, const int64_t* shape, size_t rank) {
              return output_of(context, index, array_of(shape, rank));
            }),
      entry("KernelContext_GetAllocator",
            [](const Context&, const OrtMemoryInfo& memory) {
              require_cpu(memory);
              return new_allocator();
            }),
      entry("KernelContext_GetScratchBuffer",
            [](const Context&, const OrtMemoryInfo& memory, size_t bytes) {
              require_cpu(memory);
              return allocate(*std::unique_ptr<OrtAllocator>(new_allocator()), bytes);
            }),
      entry("KernelContext_ParallelFor",
            [](const Context&, void (*body)(void*, size_t), size_t count, size_t, void* data) {
              for (size_t i = 0; i < count; ++i) body(data, i);
            }),
      entry("KernelContext_GetGPUComputeStream", [](const Context&) -> void* { return nullptr; }),
      entry("KernelContext_GetSyncStream", [](const Context&) -> void* { return nullptr; }),
      entry("KernelContext_GetLogger",
            [](const Context& context) { return logger_of(&context.info); }),

      entry("Logger_GetLoggingSeverityLevel", [](const void*) { return least_severity(); }),
      entry("Logger_LogMessage",
            [](const void*, Severity severity, std::string_view message, std::string_view file,
               int line) {
              const std::string location = std::string(file) + ":" + std::to_string(line);
              if (severity >= least_severity())
                log(severity, location.c_str(), std::string(message).c_str());
            }),
  };
}

}  // namespace

Entries kernel_entries() {
  Entries all = info_entries();
  std::ranges::copy(context_entries(), std::back_inserter(all));
  return all;
}

}  // namespace onnxjit::ort
