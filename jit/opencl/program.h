#pragma once

#include <mutex>

#include "core/runtime/artifact.h"
#include "jit/opencl/context.h"

namespace oj::opencl {

/// Kernels that the driver has built. All of these throw DeviceFailure.
class BuiltProgram : public Executable {
 public:
  /// It takes `binary` in place of the source, unless that is empty.
  BuiltProgram(ContextRef context, std::string_view source, std::string_view binary,
               std::span<const KernelInfo> kernels);

  const ContextRef& context() const { return context_; }

  /// Empty if the driver will not say.
  std::string binary() const;

  /// Indices have 32 bits. The first call for 64 builds the program again.
  Owned open_kernel(size_t number, bool has_wide_indices) const;

  const DeviceMemory* memory() const override { return context_.get(); }
  std::unique_ptr<Queue> open_queue() const override;

 private:
  Owned build(Handle program, std::string options) const;
  Owned build_source(std::string options) const;
  Owned build_binary(std::string_view binary) const;

  ContextRef context_;
  std::string source_;
  std::vector<std::string> symbols_;
  Owned narrow_;
  mutable std::mutex mutex_;
  mutable Owned wide_{nullptr, nullptr};
};

}  // namespace oj::opencl
