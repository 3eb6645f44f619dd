#include "jit/opencl/context.h"

#include <deque>
#include <mutex>

#include "jit/opencl/queue.h"

namespace oj::opencl {
namespace {

class Buffer : public DeviceBuffer {
 public:
  // OpenCL has no empty buffers.
  Buffer(ContextRef context, int64_t bytes)
      : DeviceBuffer(*context),
        context_(std::move(context)),
        handle_(create(format("allocate {} bytes", bytes), context_->api().clCreateBuffer,
                       context_->handle(), kReadWrite,
                       static_cast<size_t>(std::max<int64_t>(bytes, 1)), nullptr),
                context_->api().clReleaseMemObject) {}

  Handle handle() const { return handle_.get(); }

 private:
  ContextRef context_;
  Owned handle_;
};

/// A flag that lasts as long as the process, since a driver may call back after a context's
/// release.
std::atomic<bool>& make_flag() {
  static std::mutex mutex;
  static auto* const flags = new std::deque<std::atomic<bool>>;
  const std::scoped_lock lock(mutex);
  return flags->emplace_back(false);
}

void raise_flag(const char* /*message*/, const void* /*detail*/, size_t /*size*/, void* flag) {
  *static_cast<std::atomic<bool>*>(flag) = true;
}

}  // namespace

Context::Context(const Device& device)
    : device_(device),
      is_lost_(make_flag()),
      context_(create("open the device", api().clCreateContext, nullptr, 1U, &device_.handle,
                      raise_flag, &is_lost_),
               api().clReleaseContext),
      largest_buffer_(device.number<int64_t>(Query::DeviceLargestBuffer)) {}

void Context::check_command(Status status, std::string_view action) const {
  if (status != 0) is_lost_ = true;
  check(status, action);
}

std::shared_ptr<const DeviceBuffer> Context::allocate(int64_t bytes) const {
  return std::make_shared<Buffer>(shared_from_this(), bytes);
}

std::unique_ptr<Queue> Context::open_queue() const {
  return std::make_unique<CopyQueue>(shared_from_this());
}

Handle buffer_behind(const Address& address) {
  return static_cast<const Buffer*>(address.buffer)->handle();
}

}  // namespace oj::opencl
