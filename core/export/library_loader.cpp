#include "core/export/library_loader.h"

#include <nlohmann/json.hpp>

#include <filesystem>
#include <numeric>

#include "core/export/abi/conversion.h"
#include "core/export/abi/signature_json.h"
#include "core/onnx/build/shape_hints.h"
#include "core/os/file.h"
#include "core/os/shared_library.h"

namespace oj {
namespace {

constexpr const char* kEntryPoint = "run_main_graph";

/// The loader knows a library by its path, and would answer with an earlier file that is still
/// loaded. So the path spells out the file's inode, in parts that lead nowhere else.
std::string unique_spelling(const std::string& path) {
  const std::filesystem::path whole = std::filesystem::absolute(path);
  std::string spelling = whole.parent_path().string() + "/";
  for (uint64_t bits = File(path).identity().inode; bits != 0; bits /= 2)
    spelling += bits % 2 == 0 ? "./" : ".//";
  return spelling + whole.filename().string();
}

DType dtype_named(const std::string& name) {
  for (int number = 1; const std::optional<DType> dtype = dtype_from_number(number); ++number) {
    if (signature_type(*dtype) == name) return *dtype;
  }
  unsupported("the library has a tensor of the unknown type '{}'", name);
}

std::vector<Port> parse_ports(const char* signature) {
  return map_to_vector(nlohmann::json::parse(signature), [](const nlohmann::json& entry) {
    return Port{
        .name = entry.at("name"),
        .dtype = dtype_named(entry.at("type")),
        .shape = map_to_vector(entry.at("dims"), [](int64_t size) { return PortDim{size}; })};
  });
}

SharedLibrary open_library(const std::string& path) try {
  return SharedLibrary(unique_spelling(path));
} catch (const std::runtime_error& error) {
  invalid_model("cannot load the library '{}': {}", path, error.what());
}

class Library {
 public:
  explicit Library(const std::string& path)
      : path_(path),
        library_(open_library(path)),
        run_(find<OMTensorList*(OMTensorList*)>(kEntryPoint)),
        last_error_(find<const char*()>("omLastError")) {}

  std::vector<Port> ports(const char* query) const try {
    return parse_ports(find<const char*(const char*)>(query)(kEntryPoint));
  } catch (const nlohmann::json::exception& error) {
    invalid_model("cannot read the signature of '{}': {}", path_, error.what());
  }

  std::vector<Datum> operator()(std::span<Datum> inputs, const RoutineContext&) const {
    const TensorList given = lend(inputs);
    const TensorList outputs(run_(given.get()), omTensorListDestroy);
    if (!outputs) {
      const int code = errno;
      const std::string message = last_error_();
      if (message.starts_with("Wrong ")) throw Error(ErrorKind::InvalidInput, message);
      throw Error(code == EPERM ? ErrorKind::Unsupported : ErrorKind::Run, message);
    }
    return map_to_vector(std::span(outputs->tensors, outputs->size),
                         [](OMTensor* output) { return Datum(take_over(*output)); });
  }

 private:
  template <class Function>
  Function* find(const char* name) const {
    auto* const address = library_.find<Function>(name);
    if (address == nullptr)
      invalid_model("'{}' was not made by our zdlc: it has no {}", path_, name);
    return address;
  }

  std::string path_;
  SharedLibrary library_;
  OMTensorList* (*run_)(OMTensorList*) = nullptr;
  const char* (*last_error_)() = nullptr;
};

/// Its slots hold whatever they are given, since the library does the checking.
Program program_of_one_call(Signature signature, const std::string& name) {
  std::vector<SlotId> slots(signature.inputs.size() + signature.outputs.size());
  std::iota(slots.begin(), slots.end(), 0);
  const Step call{.action = RoutineStep{0},
                  .inputs = subrange(slots, 0, signature.inputs.size()),
                  .outputs = subrange(slots, signature.inputs.size()),
                  .origins = {0}};
  return {.signature = std::move(signature),
          .formulas = {Formula{}},
          .slots = std::vector(slots.size(), Slot{.is_tensor = false}),
          .blocks = {{.parameters = call.inputs,
                      .segments = {{.steps = {call}}},
                      .results = call.outputs,
                      .last_use_of_result = std::vector(call.outputs.size(), true),
                      .dying = slots}},
          .routines = {{kEntryPoint}},
          .nodes = {{"Library", name}}};
}

}  // namespace

std::shared_ptr<const Executor> load_library(const std::string& path,
                                             const Assumptions& assumptions) {
  const Library library(path);
  Signature signature{.inputs = library.ports("omInputSignature"),
                      .outputs = library.ports("omOutputSignature")};
  apply_hints(signature.inputs, assumptions);
  const CustomOperator entry_point{.name = kEntryPoint,
                                   .prepare = [&](const CustomNode&) { return Routine(library); }};
  return std::make_shared<const Executor>(
      Artifact{program_of_one_call(std::move(signature), std::filesystem::path(path).filename())},
      std::span(&entry_point, 1));
}

}  // namespace oj
