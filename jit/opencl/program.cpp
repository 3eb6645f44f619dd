#include "jit/opencl/program.h"

#include "core/os/log.h"
#include "jit/opencl/kernel_queue.h"

namespace oj::opencl {

BuiltProgram::BuiltProgram(ContextRef context, std::string_view source, std::string_view binary,
                           std::span<const KernelInfo> kernels)
    : context_(std::move(context)),
      source_(source),
      symbols_(map_to_vector(kernels, [](const KernelInfo& kernel) { return kernel.symbol; })),
      narrow_(binary.empty() ? build_source("") : build_binary(binary)) {}

/// Takes `program` over.
Owned BuiltProgram::build(Handle program, std::string options) const {
  const Device& device = context_->device();
  Owned owner(program, device.api.clReleaseProgram);
  options += " -cl-std=CL1.2 -w";
  if ((device.number<Flags>(Query::DeviceFloatSupport) & kRoundsDivisionCorrectly) != 0)
    options += " -cl-fp32-correctly-rounded-divide-sqrt";
  const Status status =
      device.api.clBuildProgram(program, 1, &device.handle, options.c_str(), nullptr, nullptr);
  if (status != 0) {
    log(LogLevel::Info, "OpenCL's compiler says: {}",
        ask_text(device.api.clGetProgramBuildInfo, program, device.handle, Query::ProgramBuildLog));
  }
  check(status, "build the kernels");
  return owner;
}

Owned BuiltProgram::build_source(std::string options) const {
  const char* text = source_.data();
  const size_t size = source_.size();
  return build(create("take the kernels", context_->api().clCreateProgramWithSource,
                      context_->handle(), 1U, &text, &size),
               std::move(options));
}

Owned BuiltProgram::build_binary(std::string_view binary) const {
  const char* bytes = binary.data();
  const size_t size = binary.size();
  return build(create("load a binary", context_->api().clCreateProgramWithBinary,
                      context_->handle(), 1U, &context_->device().handle, &size, &bytes, nullptr),
               "");
}

std::string BuiltProgram::binary() const {
  GetInfo* const ask = context_->api().clGetProgramInfo;
  std::string bytes(ask_number<size_t>(ask, narrow_.get(), Query::ProgramBinarySize), '\0');
  char* place = bytes.data();
  const bool is_read = !bytes.empty() && ask(narrow_.get(), Query::ProgramBinary, sizeof place,
                                             static_cast<void*>(&place), nullptr) == 0;
  return is_read ? bytes : "";
}

Owned BuiltProgram::open_kernel(size_t number, bool has_wide_indices) const {
  const std::scoped_lock lock(mutex_);
  if (has_wide_indices && !wide_) wide_ = build_source("-DWIDE_INDICES");
  const Api& api = context_->api();
  return {create("find a kernel", api.clCreateKernel, (has_wide_indices ? wide_ : narrow_).get(),
                 symbols_[number].c_str()),
          api.clReleaseKernel};
}

std::unique_ptr<Queue> BuiltProgram::open_queue() const { return open_kernel_queue(*this); }

}  // namespace oj::opencl
