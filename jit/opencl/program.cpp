#include "jit/opencl/program.h"

#include <map>

#include "core/os/log.h"
#include "jit/opencl/writer.h"

namespace oj::opencl {
namespace {

Owned create_buffer(Handle context, Flags flags, int64_t bytes, const void* content) {
  // OpenCL has no empty buffers.
  if (bytes > 0 && content != nullptr) flags |= kCopyHostMemory;
  return {create(format("allocate {} bytes", bytes), api().clCreateBuffer, context, flags,
                 static_cast<size_t>(std::max<int64_t>(bytes, 1)), bytes > 0 ? content : nullptr),
          api().clReleaseMemObject};
}

/// A built program, and what it was built for.
struct Built {
  Handle context;
  Handle device;
  Owned program;
  std::vector<std::string> symbols;
};

class CommandQueue : public Queue {
 public:
  explicit CommandQueue(const Built& built)
      : context_(built.context),
        queue_(create("open a queue", api().clCreateCommandQueue, context_, built.device, Flags{0}),
               api().clReleaseCommandQueue),
        fault_(create_buffer(context_, kReadWrite, sizeof kNoFault, &kNoFault)) {
    // A kernel object holds its arguments, so each queue has its own.
    for (const std::string& symbol : built.symbols) {
      kernels_.emplace_back(
          create("find a kernel", api().clCreateKernel, built.program.get(), symbol.c_str()),
          api().clReleaseKernel);
    }
  }

  ~CommandQueue() override { api().clFinish(queue_.get()); }

  // Kernels run in order, so a buffer can be given out again while its last reader still waits.
  DeviceMemory allocate(int64_t bytes) override {
    auto fit = idle_.lower_bound(bytes);
    if (fit == idle_.end()) {
      // The new buffer replaces the largest, so that growing sizes do not pile them up.
      if (!idle_.empty()) bytes_held_ -= idle_.extract(std::prev(fit)).key();
      fit = idle_.emplace(bytes, create_buffer(context_, kReadWrite, bytes, nullptr));
      bytes_held_ += bytes;
    }
    auto* const handle = static_cast<std::byte*>(fit->second.get());
    return {handle, [this, entry = idle_.extract(fit)](std::byte*) mutable {
              idle_.insert(std::move(entry));
            }};
  }

  int64_t bytes_held() const override { return bytes_held_; }

  void upload(const void* source, void* handle, int64_t bytes) override {
    transfer(api().clEnqueueWriteBuffer, handle, const_cast<void*>(source), bytes);
  }

  void download(void* handle, void* destination, int64_t bytes) override {
    transfer(api().clEnqueueReadBuffer, handle, destination, bytes);
  }

  void launch(size_t kernel, std::span<void* const> handles, std::span<const int64_t> parameters,
              int64_t begin, int64_t end) override {
    if (begin >= end) return;
    check_process();
    Handle function = kernels_[kernel].get();
    uint32_t position = 0;
    const auto pass = [&]<class T>(const T& argument) {
      check(api().clSetKernelArg(function, position++, sizeof(T),
                                 static_cast<const void*>(&argument)),
            "pass an argument");
    };
    for (Handle buffer : handles) pass(buffer);
    for (const int64_t parameter : parameters) pass(parameter);
    pass(begin);
    pass(fault_.get());
    const size_t group = kGroupSize;
    const size_t items = saturating_mul(end - begin, kGroupSize);
    check(api().clEnqueueNDRangeKernel(queue_.get(), function, 1, nullptr, &items, &group, 0,
                                       nullptr, nullptr),
          "start a kernel");
  }

  void finish() override { check(api().clFinish(queue_.get()), "run a kernel"); }

  int64_t await_fault() override {
    int64_t fault = kNoFault;
    download(fault_.get(), &fault, sizeof fault);
    return fault;
  }

 private:
  static constexpr int64_t kNoFault = 0;

  void transfer(Transfer* function, Handle buffer, void* host, int64_t bytes) {
    if (bytes == 0) return;
    check_process();
    check(function(queue_.get(), buffer, kBlocking, 0, static_cast<size_t>(bytes), host, 0, nullptr,
                   nullptr),
          "copy a tensor");
  }

  Handle context_;
  Owned queue_;
  Owned fault_;
  std::vector<Owned> kernels_;
  std::multimap<int64_t, Owned> idle_;  // By size.
  int64_t bytes_held_ = 0;
};

class BuiltProgram : public Accelerator {
 public:
  explicit BuiltProgram(Built built) : built_(std::move(built)) {}

  DeviceMemory upload_constant(const void* source, int64_t bytes) const override {
    Owned buffer = create_buffer(built_.context, kReadOnly, bytes, source);
    return {static_cast<std::byte*>(buffer.release()), api().clReleaseMemObject};
  }

  std::unique_ptr<Queue> open_queue() const override {
    return std::make_unique<CommandQueue>(built_);
  }

  std::string binary() const override {
    Handle program = built_.program.get();
    std::string bytes(ask_number<size_t>(api().clGetProgramInfo, program, Query::ProgramBinarySize),
                      '\0');
    char* place = bytes.data();
    const bool is_read =
        !bytes.empty() && api().clGetProgramInfo(program, Query::ProgramBinary, sizeof place,
                                                 static_cast<void*>(&place), nullptr) == 0;
    return is_read ? bytes : "";
  }

 private:
  Built built_;
};

/// Takes `program` over, and builds it.
Owned build(Handle program, Handle device) {
  Owned owner(program, api().clReleaseProgram);
  const auto floats = ask_number<Flags>(api().clGetDeviceInfo, device, Query::DeviceFloatSupport);
  std::string options = "-cl-std=CL1.2 -w";
  if ((floats & kRoundsDivisionCorrectly) != 0)
    options += " -cl-fp32-correctly-rounded-divide-sqrt";
  const Status status =
      api().clBuildProgram(program, 1, &device, options.c_str(), nullptr, nullptr);
  if (status != 0) {
    log(LogLevel::Info, "OpenCL's compiler says: {}",
        ask_text(api().clGetProgramBuildInfo, program, device, Query::ProgramBuildLog));
  }
  check(status, "build the kernels");
  return owner;
}

Owned build_either(Handle context, Handle device, const AcceleratorCode& code) {
  const char* bytes = code.binary.data();
  size_t size = code.binary.size();
  try {
    if (size > 0) {
      return build(create("load a binary", api().clCreateProgramWithBinary, context, 1U, &device,
                          &size, &bytes, nullptr),
                   device);
    }
  } catch (const AcceleratorFailure& failure) {
    log(LogLevel::Info, "{}; building from source instead", failure.what());
  }
  bytes = code.source.data();
  size = code.source.size();
  return build(
      create("take the kernels", api().clCreateProgramWithSource, context, 1U, &bytes, &size),
      device);
}

}  // namespace

std::unique_ptr<Accelerator> build_program(Handle context, Handle device,
                                           const Artifact& artifact) {
  return std::make_unique<BuiltProgram>(
      Built{context, device, build_either(context, device, artifact.accelerator_code),
            artifact.program.accelerator_kernels});
}

}  // namespace oj::opencl
