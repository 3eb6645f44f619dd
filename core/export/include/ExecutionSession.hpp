// Loads a model that zdlc has compiled while a program runs. It is C++11 and needs no library,
// but for omTensorPrint, which is in libcruntime.a and in each model's.
#pragma once

#include <dlfcn.h>

#include <cctype>
#include <cerrno>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "OnnxMlirRuntime.h"
#include "onnx-mlir/Runtime/OMTensorDefinitions.hpp"

namespace onnx_mlir {

using entryPointFuncType = OMTensorList* (*)(OMTensorList*);
using queryEntryPointsFuncType = const char** (*)(int64_t*);
using signatureFuncType = const char* (*)(const char*);
using OMTensorUniquePtr = std::unique_ptr<OMTensor, decltype(&omTensorDestroy)>;

/// Failures throw std::runtime_error and set errno. Any number of threads may run a session at
/// once.
class ExecutionSession {
 public:
  /// An empty tag stands for the file's stem in lower case, if the library has that tag. "NONE"
  /// chooses the plain symbols.
  explicit ExecutionSession(std::string path, std::string tag = "", bool defaultEntryPoint = true) {
    handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ == nullptr && path.find('/') == std::string::npos)
      handle_ = dlopen(("./" + path).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ == nullptr) fail(EFAULT, "Cannot open library: '" + path + "'.");
    library_.reset(handle_, dlclose);

    const std::string suffix = suffixOf(std::move(path), std::move(tag));
    query_ = find<queryEntryPointsFuncType>("omQueryEntryPoints" + suffix);
    inputSignature_ = find<signatureFuncType>("omInputSignature" + suffix);
    outputSignature_ = find<signatureFuncType>("omOutputSignature" + suffix);
    if (defaultEntryPoint) setEntryPoint("run_main_graph" + suffix);
    for (const char** name = query_(nullptr); *name != nullptr; ++name) names_.emplace_back(*name);
    errno = 0;
  }

  /// An array of `*count` names.
  const std::string* queryEntryPoints(int64_t* count) const {
    if (count != nullptr) *count = static_cast<int64_t>(names_.size());
    return names_.data();
  }

  void setEntryPoint(const std::string& name) {
    entry_ = find<entryPointFuncType>(name);
    entryName_ = name;
    errno = 0;
  }

  /// The caller destroys both lists.
  OMTensorList* run(OMTensorList* inputs) {
    requireEntryPoint("run");
    OMTensorList* outputs = entry_(inputs);
    if (outputs == nullptr) {
      const int code = errno;
      fail(code, std::string("Runtime error during inference returning with ERRNO code '") +
                     std::strerror(code) + "'.");
    }
    errno = 0;
    return outputs;
  }

  std::vector<OMTensorUniquePtr> run(std::vector<OMTensorUniquePtr> inputs) {
    using ShallowList = std::unique_ptr<OMTensorList, decltype(&omTensorListDestroyShallow)>;
    std::vector<OMTensor*> tensors;
    tensors.reserve(inputs.size());
    for (const OMTensorUniquePtr& input : inputs) tensors.push_back(input.get());
    const ShallowList given(
        omTensorListCreate(tensors.data(), static_cast<int64_t>(tensors.size())),
        omTensorListDestroyShallow);
    const ShallowList results(run(given.get()), omTensorListDestroyShallow);
    std::vector<OMTensorUniquePtr> outputs;
    outputs.reserve(static_cast<size_t>(omTensorListGetSize(results.get())));
    for (int64_t i = 0; i < omTensorListGetSize(results.get()); ++i)
      outputs.emplace_back(omTensorListGetOmtByIndex(results.get(), i), omTensorDestroy);
    return outputs;
  }

  std::string inputSignature() const { return signature(inputSignature_); }
  std::string outputSignature() const { return signature(outputSignature_); }

  /// What dlopen returned.
  void*& getSharedLibraryHandle() { return handle_; }

 private:
  [[noreturn]] static void fail(int code, const std::string& message) {
    errno = code;
    throw std::runtime_error(message + "\n");
  }

  static std::string lowerCase(std::string text) {
    for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return text;
  }

  std::string suffixOf(std::string path, std::string tag) const {
    if (lowerCase(tag) == "none") return "";
    if (!tag.empty()) return "_" + lowerCase(std::move(tag));
    path.erase(0, path.rfind('/') + 1);
    const std::string suffix = "_" + lowerCase(path.substr(0, path.rfind('.')));
    return dlsym(handle_, ("run_main_graph" + suffix).c_str()) != nullptr ? suffix : "";
  }

  template <class Function>
  Function find(const std::string& name) const {
    void* address = dlsym(handle_, name.c_str());
    if (address == nullptr) fail(EFAULT, "Cannot load symbol: '" + name + "'.");
    return reinterpret_cast<Function>(address);
  }

  void requireEntryPoint(const std::string& caller) const {
    if (entry_ != nullptr) return;
    fail(EINVAL,
         "Must set an entry point (e.g. run_main_graph) before calling " + caller + " function.");
  }

  std::string signature(signatureFuncType function) const {
    requireEntryPoint("signature");
    const char* text = function(entryName_.c_str());
    if (text == nullptr) fail(EINVAL, "'" + entryName_ + "' is not an entry point.");
    errno = 0;
    return text;
  }

  void* handle_ = nullptr;
  std::shared_ptr<void> library_;
  queryEntryPointsFuncType query_ = nullptr;
  signatureFuncType inputSignature_ = nullptr;
  signatureFuncType outputSignature_ = nullptr;
  entryPointFuncType entry_ = nullptr;
  std::string entryName_;
  std::vector<std::string> names_;
};

}  // namespace onnx_mlir
