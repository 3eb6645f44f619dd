// Operators that are written against ONNX Runtime's interface, as operators of onnxjit's.
#include <dlfcn.h>

#include "bindings/onnxruntime/kernel.h"
#include "bindings/onnxruntime/options.h"
#include "bindings/onnxruntime/table.h"

extern "C" const OrtApiBase* OrtGetApiBase() noexcept;

namespace onnxjit::ort {
namespace {

// The versions of OrtCustomOp that added members.
constexpr uint32_t kWithPresence = 8;
constexpr uint32_t kWithStatuses = 16;
constexpr uint32_t kWithOpsets = 17;

/// What an operator declares of its inputs or of its outputs.
struct Side {
  std::vector<oj_dtype> types;  ///< OJ_UNDEFINED allows any.
  std::vector<Presence> presences;

  /// Where it declares the one at `index`, which for a variadic one is last. Absent if it does not.
  std::optional<size_t> declared(size_t index) const {
    if (index < types.size()) return index;
    if (types.empty() || presences.back() != Presence::Variadic) return std::nullopt;
    return types.size() - 1;
  }
};

/// One kernel of an operator. There may be several, for different types and opsets.
struct Overload {
  explicit Overload(const OrtCustomOp* given) : op(given) {
    const bool tells = op->version >= kWithPresence;
    for (size_t i = 0; i < op->input_count(op); ++i) {
      inputs.types.push_back(to_dtype(op->input_type(op, i)));
      inputs.presences.push_back(tells ? op->input_presence(op, i) : Presence::Required);
    }
    for (size_t i = 0; i < op->output_count(op); ++i) {
      outputs.types.push_back(to_dtype(op->output_type(op, i)));
      outputs.presences.push_back(tells ? op->output_presence(op, i) : Presence::Required);
    }
    if (op->version >= kWithOpsets && op->first_opset != nullptr) first_opset = op->first_opset(op);
    if (op->version >= kWithOpsets && op->last_opset != nullptr) last_opset = op->last_opset(op);
  }

  bool takes(const Node& node) const {
    for (size_t i = 0; i < std::max(node.input_types.size(), inputs.types.size()); ++i) {
      const oj_dtype given = i < node.input_types.size() ? node.input_types[i].dtype : OJ_UNDEFINED;
      const std::optional<size_t> place = inputs.declared(i);
      if (!place) return false;
      const oj_dtype wanted = inputs.types[*place];
      if (given == OJ_UNDEFINED ? inputs.presences[*place] == Presence::Required
                                : wanted != OJ_UNDEFINED && wanted != given)
        return false;
    }
    return (node.outputs.empty() || outputs.declared(node.outputs.size() - 1)) &&
           node.opset >= first_opset && node.opset <= last_opset;
  }

  /// An output of any type has that of the first input of any type.
  std::vector<oj_dtype> output_types(const Node& node) const {
    const size_t open = std::ranges::find(inputs.types, OJ_UNDEFINED) - inputs.types.begin();
    std::vector<oj_dtype> types(node.outputs.size());
    for (size_t i = 0; i < types.size(); ++i) {
      types[i] = outputs.types[outputs.declared(i).value_or(0)];
      if (types[i] == OJ_UNDEFINED && open < node.input_types.size())
        types[i] = node.input_types[open].dtype;
    }
    return types;
  }

  /// All that `output_types` depends on.
  std::string text() const {
    std::string text = std::to_string(first_opset) + "-" + std::to_string(last_opset);
    for (const Side* side : {&inputs, &outputs}) {
      for (size_t i = 0; i < side->types.size(); ++i)
        text += " " + std::to_string(side->types[i]) + "?" +
                std::to_string(static_cast<int>(side->presences[i]));
      text += ";";
    }
    return text;
  }

  const OrtCustomOp* op;
  Side inputs;
  Side outputs;
  int64_t first_opset = 1;
  int64_t last_opset = INT64_MAX;
};

const Overload& choose(const std::vector<Overload>& overloads, const Node& node) {
  const auto fits = [&](const Overload& overload) { return overload.takes(node); };
  const auto found = std::ranges::find_if(overloads, fits);
  if (found == overloads.end())
    throw InvalidModel("no kernel of the operator takes such inputs and outputs");
  return *found;
}

class OrtKernel {
 public:
  OrtKernel(const Overload& overload, OrtKernelInfo info)
      : op_(overload.op), outputs_(overload.outputs), info_(std::move(info)) {
    if (op_->version >= kWithStatuses && op_->try_create_kernel != nullptr) {
      throw_status(op_->try_create_kernel(op_, api_table(), &info_, &state_));
    } else {
      state_ = op_->create_kernel(op_, api_table(), &info_);
    }
  }
  OrtKernel(const OrtKernel&) = delete;
  OrtKernel& operator=(const OrtKernel&) = delete;
  ~OrtKernel() { op_->destroy_kernel(state_); }

  std::vector<Value> run(const std::vector<Value>& inputs) const {
    OrtKernelContext context{info_, detail::collect(inputs, OrtValue::of)};
    context.outputs.resize(info_.output_types.size());
    if (op_->version >= kWithStatuses && op_->try_compute != nullptr) {
      throw_status(op_->try_compute(state_, &context));
    } else {
      op_->compute(state_, &context);
    }
    std::vector<Value> results;
    for (const std::optional<OrtValue>& output : context.outputs) {
      const size_t index = results.size();
      const Presence presence = outputs_.presences[outputs_.declared(index).value_or(0)];
      if (!output && presence == Presence::Required && !info_.node.outputs[index].empty())
        throw RunError("it gave no output " + std::to_string(index));
      results.push_back(output ? output->native()
                               : OrtValue::tensor(info_.output_types[index], Shape{0}).native());
    }
    return results;
  }

 private:
  const OrtCustomOp* op_;
  Side outputs_;
  OrtKernelInfo info_;
  void* state_ = nullptr;
};

// Its shapes are left to the run, so an operator's own shape rule is never asked.
Operator translate(const std::string& domain, const std::string& type,
                   const std::vector<Overload>& overloads) {
  const auto infer = [overloads](const Node& node) {
    return detail::collect(choose(overloads, node).output_types(node),
                           [](oj_dtype dtype) { return TensorType{dtype}; });
  };
  const auto make_kernel = [=](const Node& node) -> Kernel {
    const Overload& overload = choose(overloads, node);
    const auto kernel = std::make_shared<const OrtKernel>(
        overload, OrtKernelInfo{node, domain, type, overload.output_types(node)});
    return std::bind_front(&OrtKernel::run, kernel);
  };
  std::string version;
  for (const Overload& overload : overloads) version += overload.text();
  return {domain.empty() ? type : domain + "." + type, infer, make_kernel, version};
}

void call_registration(OrtSessionOptions& options, void* library, const std::string& name) {
  using Register = OrtStatus* (*)(OrtSessionOptions*, const OrtApiBase*);
  const auto function = reinterpret_cast<Register>(dlsym(library, name.c_str()));
  if (function == nullptr) fail(ErrorCode::Fail, "the library has no function " + name);
  throw_status(function(&options, OrtGetApiBase()));
}

/// It is never unloaded, since sessions keep its code and may outlive the options.
void* register_library(OrtSessionOptions& options, std::string_view path) {
  void* library = dlopen(std::string(path).c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr)
    fail(ErrorCode::Fail, "Failed to load library " + std::string(path) + ": " + dlerror());
  call_registration(options, library, "RegisterCustomOps");
  return library;
}

}  // namespace

void add_operators(oj_options* options, std::span<const OrtCustomOpDomain* const> domains) {
  std::map<std::pair<std::string, std::string>, std::vector<Overload>> by_name;
  for (const OrtCustomOpDomain* domain : domains) {
    for (const OrtCustomOp* op : domain->operators) {
      const char* provider = op->provider(op);
      if (provider == nullptr || std::string_view(provider) == kCpuProvider)
        by_name[{domain->name, op->name(op)}].emplace_back(op);
    }
  }
  for (const auto& [name, overloads] : by_name)
    add_operator(options, translate(name.first, name.second, overloads));
}

Entries custom_operator_entries() {
  return {
      entry("CreateCustomOpDomain",
            [](std::string_view name) { return new OrtCustomOpDomain{std::string(name)}; }),
      release<OrtCustomOpDomain>("ReleaseCustomOpDomain"),
      entry("CustomOpDomain_Add", [](OrtCustomOpDomain& domain,
                                     const OrtCustomOp& op) { domain.operators.push_back(&op); }),
      entry("AddCustomOpDomain",
            [](OrtSessionOptions& options, const OrtCustomOpDomain& domain) {
              options.domains.push_back(&domain);
            }),
      entry("RegisterCustomOpsLibrary",
            [](OrtSessionOptions& options, std::string_view path) {
              return register_library(options, path);
            }),
      entry("RegisterCustomOpsLibrary_V2",
            [](OrtSessionOptions& options, std::string_view path) {
              register_library(options, path);
            }),
      entry("RegisterCustomOpsUsingFunction",
            [](OrtSessionOptions& options, std::string_view name) {
              call_registration(options, RTLD_DEFAULT, std::string(name));
            }),
  };
}

}  // namespace onnxjit::ort

/// For `onnxjit.ort`: adds the operators of some libraries to options of onnxjit's own.
extern "C" OJ_API oj_status* onnxjit_add_ort_operators(oj_options* options,
                                                       const char* const* paths,
                                                       size_t count) noexcept {
  return onnxjit::detail::reporting([&] {
    OrtSessionOptions receiver;
    for (const char* path : std::span(paths, count)) onnxjit::ort::register_library(receiver, path);
    onnxjit::ort::add_operators(options, receiver.domains);
  });
}
