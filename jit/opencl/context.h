#pragma once

#include <atomic>

#include "core/runtime/executable.h"
#include "jit/opencl/api.h"

namespace oj::opencl {

/// A device, and the functions that drive it.
struct Device {
  Api api;
  Handle handle;

  template <class Number>
  Number number(Query query) const {
    return ask_number<Number>(api.clGetDeviceInfo, handle, query);
  }
  std::string text(Query query) const { return ask_text(api.clGetDeviceInfo, handle, query); }
};

/// An open device and its memory. Sessions share it until it is lost.
class Context : public DeviceMemory, public std::enable_shared_from_this<Context> {
 public:
  explicit Context(const Device& device);

  const Device& device() const { return device_; }
  const Api& api() const { return device_.api; }
  Handle handle() const { return context_.get(); }

  /// Whether a command has failed, or the driver has reported an error. NVIDIA's may then fail all
  /// that follows, or give wrong results.
  bool is_lost() const { return is_lost_; }

  /// As `check`, for a status whose failure loses the context.
  void check_command(Status status, std::string_view action) const;

  std::shared_ptr<const DeviceBuffer> allocate(int64_t bytes) const override;
  int64_t largest_buffer() const override { return largest_buffer_; }
  std::unique_ptr<Queue> open_queue() const override;

 private:
  Device device_;
  std::atomic<bool>& is_lost_;
  Owned context_;
  int64_t largest_buffer_;
};

using ContextRef = std::shared_ptr<const Context>;

/// The driver's handle for the buffer that holds `address`.
Handle buffer_behind(const Address& address);

}  // namespace oj::opencl
