#include "jit/opencl/api.h"

#include <atomic>
#include <deque>

#include "core/os/fork.h"
#include "core/os/shared_library.h"
#include "core/runtime/executable.h"

namespace oj::opencl {
namespace {

constexpr const char* kLoader = "libOpenCL.so.1";
constexpr const char* kNvidiaDriver = "libnvidia-opencl.so.1";

using ListPlatforms = Status(uint32_t room, Handle* platforms, uint32_t* count);

std::atomic<bool> is_forked = false;

/// `find` gets a function's name, and its slot in the dispatch table of the extension cl_khr_icd.
Api make_api(FunctionRef<void*(const char* name, int slot)> find) {
  Api api{};
  const auto fill = [&]<class Function>(Function*& function, const char* name, int slot) {
    function = reinterpret_cast<Function*>(find(name, slot));
    if (function == nullptr) throw DeviceFailure(format("OpenCL has no {}", name));
  };
#define ONNXJIT_FIND(name, slot) fill(api.name, #name, slot)
  ONNXJIT_FIND(clGetPlatformInfo, 1);
  ONNXJIT_FIND(clGetDeviceIDs, 2);
  ONNXJIT_FIND(clGetDeviceInfo, 3);
  ONNXJIT_FIND(clCreateContext, 4);
  ONNXJIT_FIND(clReleaseContext, 7);
  ONNXJIT_FIND(clCreateCommandQueue, 9);
  ONNXJIT_FIND(clReleaseCommandQueue, 11);
  ONNXJIT_FIND(clCreateBuffer, 14);
  ONNXJIT_FIND(clReleaseMemObject, 18);
  ONNXJIT_FIND(clCreateProgramWithSource, 26);
  ONNXJIT_FIND(clCreateProgramWithBinary, 27);
  ONNXJIT_FIND(clReleaseProgram, 29);
  ONNXJIT_FIND(clBuildProgram, 30);
  ONNXJIT_FIND(clGetProgramInfo, 32);
  ONNXJIT_FIND(clGetProgramBuildInfo, 33);
  ONNXJIT_FIND(clCreateKernel, 34);
  ONNXJIT_FIND(clReleaseKernel, 37);
  ONNXJIT_FIND(clSetKernelArg, 38);
  ONNXJIT_FIND(clGetEventInfo, 42);
  ONNXJIT_FIND(clReleaseEvent, 44);
  ONNXJIT_FIND(clFinish, 47);
  ONNXJIT_FIND(clEnqueueReadBuffer, 48);
  ONNXJIT_FIND(clEnqueueWriteBuffer, 49);
  ONNXJIT_FIND(clEnqueueNDRangeKernel, 59);
  ONNXJIT_FIND(clEnqueueReadBufferRect, 86);
  ONNXJIT_FIND(clEnqueueWriteBufferRect, 87);
  ONNXJIT_FIND(clEnqueueCopyBufferRect, 88);
#undef ONNXJIT_FIND
  return api;
}

// It is never closed, since drivers leave threads running in their code.
const SharedLibrary& open_library(const char* name) try {
  static auto* const libraries = new std::deque<SharedLibrary>;
  return libraries->emplace_back(name);
} catch (const std::runtime_error& error) {
  throw DeviceFailure(format("OpenCL's loader is missing: {}: {}", name, error.what()));
}

std::vector<Platform> platforms_of_loader() {
  const SharedLibrary& loader = open_library(kLoader);
  const Api api = make_api([&](const char* name, int) { return loader.find<void>(name); });
  auto* const list = loader.find<ListPlatforms>("clGetPlatformIDs");
  if (list == nullptr) return {};
  return map_to_vector(list_all(list), [&](Handle handle) { return Platform{api, handle}; });
}

/// As a loader does it. Each of a driver's objects starts with the address of its dispatch table.
std::vector<Platform> platforms_of_driver(const char* name) try {
  auto* const look_up =
      open_library(name).find<void*(const char*)>("clGetExtensionFunctionAddress");
  void* const list = look_up == nullptr ? nullptr : look_up("clIcdGetPlatformIDsKHR");
  if (list == nullptr) return {};
  return map_to_vector(list_all(reinterpret_cast<ListPlatforms*>(list)), [](Handle handle) {
    void* const* const table = *static_cast<void* const* const*>(handle);
    return Platform{make_api([&](const char*, int slot) { return table[slot]; }), handle};
  });
} catch (const DeviceFailure&) {
  return {};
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

std::vector<Platform> open_platforms() {
  call_in_forked_child([] { is_forked = true; });
  std::vector<Platform> platforms;
  std::exception_ptr failure;
  try {
    platforms = platforms_of_loader();
  } catch (const DeviceFailure&) {
    failure = std::current_exception();
  }
  for (const Platform& platform : platforms_of_driver(kNvidiaDriver)) {
    if (std::ranges::count(platforms, platform.handle, &Platform::handle) == 0)
      platforms.push_back(platform);
  }
  if (platforms.empty() && failure) std::rethrow_exception(failure);
  return platforms;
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
