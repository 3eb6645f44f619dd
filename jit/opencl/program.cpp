#include "jit/opencl/program.h"

#include "core/os/log.h"

namespace oj::opencl {
namespace {

class BuiltProgram : public Executable {
 public:
  BuiltProgram(const Context& context, Owned program, std::span<const KernelInfo> kernels)
      : context_(context),
        program_(std::move(program)),
        symbols_(map_to_vector(kernels, [](const KernelInfo& kernel) { return kernel.symbol; })) {}

  Handle program() const { return program_.get(); }
  const DeviceMemory* memory() const override { return &context_; }
  std::unique_ptr<Queue> open_queue() const override {
    return context_.open_queue(program_.get(), symbols_);
  }

 private:
  const Context& context_;
  Owned program_;
  std::vector<std::string> symbols_;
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

Owned build_source(const Context& context, std::string_view source) {
  const char* text = source.data();
  const size_t size = source.size();
  return build(create("take the kernels", api().clCreateProgramWithSource, context.handle(), 1U,
                      &text, &size),
               context.device());
}

Owned build_binary(const Context& context, std::string_view binary) {
  const char* bytes = binary.data();
  const size_t size = binary.size();
  Handle device = context.device();
  return build(create("load a binary", api().clCreateProgramWithBinary, context.handle(), 1U,
                      &device, &size, &bytes, nullptr),
               device);
}

/// Empty if the driver will not say.
std::string binary_of(Handle program) {
  std::string bytes(ask_number<size_t>(api().clGetProgramInfo, program, Query::ProgramBinarySize),
                    '\0');
  char* place = bytes.data();
  const bool is_read =
      !bytes.empty() && api().clGetProgramInfo(program, Query::ProgramBinary, sizeof place,
                                               static_cast<void*>(&place), nullptr) == 0;
  return is_read ? bytes : "";
}

}  // namespace

void build_program(const Context& context, std::string_view source,
                   std::span<const KernelInfo> kernels, Code& code) {
  Owned program = build_source(context, source);
  code.objects = {Bytes::copy_of(source)};
  code.loaded = std::make_shared<BuiltProgram>(context, std::move(program), kernels);
}

void add_binary(Code& code) {
  const std::string binary = binary_of(static_cast<const BuiltProgram&>(*code.loaded).program());
  if (!binary.empty()) code.objects.push_back(Bytes::copy_of(binary));
}

std::shared_ptr<const Executable> load_program(const Context& context, const Code& code,
                                               std::span<const KernelInfo> kernels) {
  try {
    if (code.objects.size() > 1)
      return std::make_shared<BuiltProgram>(context, build_binary(context, code.objects[1].view()),
                                            kernels);
  } catch (const DeviceFailure& failure) {
    log(LogLevel::Info, "{}; building from source instead", failure.what());
  }
  return std::make_shared<BuiltProgram>(context, build_source(context, code.objects.at(0).view()),
                                        kernels);
}

}  // namespace oj::opencl
