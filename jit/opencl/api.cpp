#include "jit/opencl/api.h"

#include <atomic>

#include "core/os/fork.h"
#include "core/os/shared_library.h"
#include "core/runtime/executable.h"

namespace oj::opencl {
namespace {

constexpr const char* kLoader = "libOpenCL.so.1";

std::atomic<bool> is_forked = false;

template <class Function>
void find(const SharedLibrary& library, const char* name, Function*& function) {
  function = library.find<Function>(name);
  if (function == nullptr) throw DeviceFailure(format("{} has no {}", kLoader, name));
}

// It is never closed, since drivers leave threads running in their code.
const SharedLibrary& open_library() try {
  static const auto* const library = new SharedLibrary(kLoader);
  return *library;
} catch (const std::runtime_error& error) {
  throw DeviceFailure(format("OpenCL's loader is missing: {}: {}", kLoader, error.what()));
}

Api open_loader() {
  const SharedLibrary& library = open_library();
  Api functions{};
#define ONNXJIT_FIND(name) find(library, #name, functions.name)
  ONNXJIT_FIND(clGetPlatformIDs);
  ONNXJIT_FIND(clGetDeviceIDs);
  ONNXJIT_FIND(clCreateContext);
  ONNXJIT_FIND(clCreateCommandQueue);
  ONNXJIT_FIND(clCreateBuffer);
  ONNXJIT_FIND(clCreateProgramWithSource);
  ONNXJIT_FIND(clCreateProgramWithBinary);
  ONNXJIT_FIND(clBuildProgram);
  ONNXJIT_FIND(clGetProgramBuildInfo);
  ONNXJIT_FIND(clCreateKernel);
  ONNXJIT_FIND(clSetKernelArg);
  ONNXJIT_FIND(clEnqueueNDRangeKernel);
  ONNXJIT_FIND(clFinish);
  ONNXJIT_FIND(clGetPlatformInfo);
  ONNXJIT_FIND(clGetDeviceInfo);
  ONNXJIT_FIND(clGetProgramInfo);
  ONNXJIT_FIND(clEnqueueReadBuffer);
  ONNXJIT_FIND(clEnqueueWriteBuffer);
  ONNXJIT_FIND(clEnqueueReadBufferRect);
  ONNXJIT_FIND(clEnqueueWriteBufferRect);
  ONNXJIT_FIND(clEnqueueCopyBufferRect);
  ONNXJIT_FIND(clReleaseCommandQueue);
  ONNXJIT_FIND(clReleaseMemObject);
  ONNXJIT_FIND(clReleaseProgram);
  ONNXJIT_FIND(clReleaseKernel);
#undef ONNXJIT_FIND
  call_in_forked_child([] { is_forked = true; });
  return functions;
}

const char* meaning_of(Status status) {
  switch (status) {
    case -2: return "the device is not available";
    case -4: return "the device is out of memory";
    case -5: return "the device is out of resources";
    case -6: return "the host is out of memory";
    case -11: return "its compiler failed";
    case -43: return "its compiler's options are wrong";
    case -61: return "the buffer is larger than the device allows";
    default: return "the driver refused";
  }
}

}  // namespace

const Api& api() {
  static const Api kFunctions = open_loader();
  return kFunctions;
}

void check_process() {
  if (is_forked) throw DeviceFailure("OpenCL does not survive a fork");
}

void check(Status status, std::string_view action) {
  if (status == 0) return;
  throw DeviceFailure(
      format("OpenCL could not {}: {} (error {})", action, meaning_of(status), status));
}

}  // namespace oj::opencl
