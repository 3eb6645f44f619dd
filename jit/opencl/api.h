#pragma once

// The part of OpenCL 1.2's binary interface that the back end uses. It is declared here and found
// with dlopen, so that neither building nor running onnxjit needs OpenCL.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace oj::opencl {

/// A platform, device, context, queue, program, kernel, buffer or event.
using Handle = void*;
using Status = int32_t;
using Flags = uint64_t;

enum class Query : uint32_t {
  PlatformVersion = 0x0901,
  PlatformName = 0x0902,
  DeviceType = 0x1000,
  DeviceComputeUnits = 0x1002,
  DeviceLargestGroup = 0x1004,
  DeviceLargestBuffer = 0x1010,
  DeviceFloatSupport = 0x101B,
  DeviceMemory = 0x101F,
  DeviceLocalMemory = 0x1023,
  DeviceIsLittleEndian = 0x1026,
  DeviceIsAvailable = 0x1027,
  DeviceHasCompiler = 0x1028,
  DeviceName = 0x102B,
  DriverVersion = 0x102D,
  DeviceProfile = 0x102E,
  DeviceVersion = 0x102F,
  DeviceExtensions = 0x1030,
  DeviceSharesHostMemory = 0x1035,
  ProgramBinarySize = 0x1165,
  ProgramBinary = 0x1166,
  ProgramBuildLog = 0x1183,
  EventStatus = 0x11D3,
  NvidiaComputeCapability = 0x4000,
};

inline constexpr Flags kCpuDevice = 1 << 1;
inline constexpr Flags kGpuDevice = 1 << 2;
inline constexpr Flags kAnyDevice = UINT32_MAX;
inline constexpr Flags kReadWrite = 1 << 0;
inline constexpr Flags kRoundsDivisionCorrectly = 1 << 7;

using GetInfo = Status(Handle object, Query query, size_t size, void* answer, size_t* needed);
using ErrorCallback = void(const char* message, const void* detail, size_t size, void* argument);
using Release = Status(Handle object);
using HostCopy = Status(Handle queue, Handle buffer, uint32_t blocking, size_t offset, size_t bytes,
                        void* host, uint32_t waits, const Handle* events, Handle* event);

// An origin or a region is three sizes: bytes, rows and slices.
using HostRectCopy = Status(Handle queue, Handle buffer, uint32_t blocking,
                            const size_t* buffer_origin, const size_t* host_origin,
                            const size_t* region, size_t buffer_row_pitch,
                            size_t buffer_slice_pitch, size_t host_row_pitch,
                            size_t host_slice_pitch, void* host, uint32_t waits,
                            const Handle* events, Handle* event);
using RectCopy = Status(Handle queue, Handle from, Handle to, const size_t* from_origin,
                        const size_t* to_origin, const size_t* region, size_t from_row_pitch,
                        size_t from_slice_pitch, size_t to_row_pitch, size_t to_slice_pitch,
                        uint32_t waits, const Handle* events, Handle* event);

/// The functions of the system's loader or of one driver, under OpenCL's names.
// NOLINTBEGIN(readability-identifier-naming)
struct Api {
  Status (*clGetDeviceIDs)(Handle platform, Flags types, uint32_t room, Handle* devices,
                           uint32_t* count);
  Handle (*clCreateContext)(const intptr_t* properties, uint32_t count, const Handle* devices,
                            ErrorCallback* callback, void* argument, Status* status);
  Handle (*clCreateCommandQueue)(Handle context, Handle device, Flags properties, Status* status);
  Handle (*clCreateBuffer)(Handle context, Flags flags, size_t bytes, const void* host,
                           Status* status);
  Handle (*clCreateProgramWithSource)(Handle context, uint32_t count, const char* const* texts,
                                      const size_t* sizes, Status* status);
  Handle (*clCreateProgramWithBinary)(Handle context, uint32_t count, const Handle* devices,
                                      const size_t* sizes, const char* const* binaries,
                                      Status* statuses, Status* status);
  Status (*clBuildProgram)(Handle program, uint32_t count, const Handle* devices,
                           const char* options, void* callback, void* argument);
  Status (*clGetProgramBuildInfo)(Handle program, Handle device, Query query, size_t size,
                                  void* answer, size_t* needed);
  Handle (*clCreateKernel)(Handle program, const char* name, Status* status);
  Status (*clSetKernelArg)(Handle kernel, uint32_t position, size_t size, const void* value);
  Status (*clEnqueueNDRangeKernel)(Handle queue, Handle kernel, uint32_t rank, const size_t* offset,
                                   const size_t* items, const size_t* items_of_group,
                                   uint32_t waits, const Handle* events, Handle* event);
  Status (*clFinish)(Handle queue);
  GetInfo *clGetPlatformInfo, *clGetDeviceInfo, *clGetProgramInfo, *clGetEventInfo;
  HostCopy *clEnqueueReadBuffer, *clEnqueueWriteBuffer;
  HostRectCopy *clEnqueueReadBufferRect, *clEnqueueWriteBufferRect;
  RectCopy* clEnqueueCopyBufferRect;
  Release *clReleaseContext, *clReleaseEvent, *clReleaseCommandQueue, *clReleaseMemObject,
      *clReleaseProgram, *clReleaseKernel;
};
// NOLINTEND(readability-identifier-naming)

struct Platform {
  Api api;
  Handle handle;
};

/// Those of the system's loader, and NVIDIA's if its library is there without an ICD file or a
/// loader. Throws DeviceFailure if neither library is.
std::vector<Platform> open_platforms();

/// Throws DeviceFailure in a process that was forked after OpenCL was opened. It lacks the
/// drivers' threads, and would wait for them for ever.
void check_process();

/// Throws DeviceFailure unless `status` is success. `action` reads "build the kernels".
void check(Status status, std::string_view action);

using Owned = std::unique_ptr<void, Release*>;

/// The object that `create` makes, given a place for its status after `arguments`.
template <class Create, class... Args>
Handle create(std::string_view action, Create* create, Args... arguments) {
  check_process();
  Status status = 0;
  Handle object = create(arguments..., &status);
  check(status, action);
  return object;
}

/// The handles that `list` gives after `arguments`. To OpenCL, that there are none is an error.
template <class List, class... Args>
std::vector<Handle> list_all(List* list, Args... arguments) {
  uint32_t count = 0;
  if (list(arguments..., 0, nullptr, &count) != 0 || count == 0) return {};
  std::vector<Handle> handles(count);
  if (list(arguments..., count, handles.data(), nullptr) != 0) return {};
  return handles;
}

/// The answer that `ask` gives after `arguments`; zero if it has none.
template <class Number, class Ask, class... Args>
Number ask_number(Ask* ask, Args... arguments) {
  Number answer = 0;
  return ask(arguments..., sizeof answer, &answer, nullptr) == 0 ? answer : 0;
}

/// The same for text, without the spaces and NULs that drivers pad it with.
template <class Ask, class... Args>
std::string ask_text(Ask* ask, Args... arguments) {
  constexpr std::string_view kPadding{" \n\0", 3};
  size_t size = 0;
  if (ask(arguments..., 0, nullptr, &size) != 0) return {};
  std::string text(size, '\0');
  if (ask(arguments..., size, text.data(), nullptr) != 0) return {};
  text.erase(text.find_last_not_of(kPadding) + 1);
  return text.erase(0, text.find_first_not_of(kPadding));
}

}  // namespace oj::opencl
