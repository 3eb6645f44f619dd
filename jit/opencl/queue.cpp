#include "jit/opencl/queue.h"

#include <array>
#include <chrono>
#include <map>

#include "jit/opencl/writer.h"

namespace oj::opencl {
namespace {

using Clock = std::chrono::steady_clock;

// A device cannot be stopped, so it gets a long kernel in slices of up to about this long.
constexpr auto kSliceTime = std::chrono::milliseconds(20);

class Buffer : public DeviceBuffer {
 public:
  // OpenCL has no empty buffers.
  Buffer(const Context& context, int64_t bytes)
      : DeviceBuffer(context),
        handle_(create(format("allocate {} bytes", bytes), api().clCreateBuffer, context.handle(),
                       kReadWrite, static_cast<size_t>(std::max<int64_t>(bytes, 1)), nullptr),
                api().clReleaseMemObject) {}

  static Handle behind(const Address& address) {
    return static_cast<const Buffer*>(address.buffer)->handle_.get();
  }

 private:
  Owned handle_;
};

class CommandQueue : public Queue {
 public:
  CommandQueue(const Context& context, Handle program, const std::vector<std::string>& symbols)
      : context_(context),
        queue_(create("open a queue", api().clCreateCommandQueue, context.handle(),
                      context.device(), Flags{0}),
               api().clReleaseCommandQueue) {
    if (symbols.empty()) return;
    fault_ = context.allocate(sizeof(int64_t));
    int64_t none = 0;
    transfer({{reinterpret_cast<std::byte*>(&none)}, fault_word(), sizeof none});
    // A kernel object holds its arguments, so each queue has its own.
    for (const std::string& symbol : symbols) {
      kernels_.emplace_back(create("find a kernel", api().clCreateKernel, program, symbol.c_str()),
                            api().clReleaseKernel);
    }
  }

  ~CommandQueue() override { api().clFinish(queue_.get()); }

  int64_t launch(const Dispatch& call) override {
    int64_t done = 0;
    while (call.can_be_stopped) {
      const int64_t slice = std::max<int64_t>(call.tasks / (call.work / slice_work_ + 1), 1);
      if (slice >= call.tasks - done) break;
      finish();
      const Clock::time_point start = Clock::now();
      enqueue(call, done, done + slice);
      finish();
      done += slice;
      const Clock::duration time = Clock::now() - start;
      if (time < kSliceTime / 2) slice_work_ = saturating_mul(slice_work_, 2);
      if (time > kSliceTime) slice_work_ = ceil_div(slice_work_, 2);
      call.cancellation->check();
    }
    enqueue(call, done, call.tasks);
    int64_t fault = 0;
    if (call.can_fault)
      transfer({fault_word(), {reinterpret_cast<std::byte*>(&fault)}, sizeof fault});
    return fault;
  }

  void copy(const Transfer& request) override { transfer(request); }

  // Kernels run in order, so a buffer can be given out again while its last reader still waits.
  Tensor allocate(DType dtype, Extents shape) override {
    const int64_t bytes = saturating_mul(element_count(shape), byte_size(dtype));
    auto fit = idle_.lower_bound(bytes);
    if (fit == idle_.end()) {
      // The new buffer replaces the largest, so that growing sizes do not pile them up.
      if (!idle_.empty()) bytes_held_ -= idle_.extract(std::prev(fit)).key();
      fit = idle_.emplace(bytes, context_.allocate(bytes));
      bytes_held_ += bytes;
    }
    const DeviceBuffer* const buffer = fit->second.get();
    auto give_back = [this, entry = idle_.extract(fit)](const DeviceBuffer*) mutable {
      idle_.insert(std::move(entry));
    };
    return Tensor::on_device(dtype, std::move(shape), {buffer, std::move(give_back)});
  }

  void finish() override { check(api().clFinish(queue_.get()), "run a kernel"); }
  int64_t bytes_held() const override { return bytes_held_; }

 private:
  Address fault_word() const { return {.buffer = fault_.get()}; }

  /// Starts tasks `begin` to `end` - 1.
  void enqueue(const Dispatch& call, int64_t begin, int64_t end) {
    if (begin >= end) return;
    check_process();
    Handle function = kernels_[call.kernel].get();
    uint32_t position = 0;
    const auto pass = [&]<class T>(const T& argument) {
      check(api().clSetKernelArg(function, position++, sizeof(T),
                                 static_cast<const void*>(&argument)),
            "pass an argument");
    };
    for (const Address& address : call.buffers) {
      pass(Buffer::behind(address));
      pass(address.offset);
    }
    for (const int64_t parameter : call.parameters) pass(parameter);
    pass(begin);
    pass(Buffer::behind(fault_word()));
    const size_t group = kGroupSize;
    const size_t items = saturating_mul(end - begin, kGroupSize);
    check(api().clEnqueueNDRangeKernel(queue_.get(), function, 1, nullptr, &items, &group, 0,
                                       nullptr, nullptr),
          "start a kernel");
  }

  void transfer(const Transfer& request) {
    const auto& [from, to, run_bytes, runs, from_pitch, to_pitch] = request;
    if (run_bytes == 0 || runs == 0) return;
    check_process();
    using Sizes = std::array<size_t, 3>;
    const Sizes region{static_cast<size_t>(run_bytes), static_cast<size_t>(runs), 1};
    const Sizes from_origin{static_cast<size_t>(from.offset)};
    const Sizes to_origin{static_cast<size_t>(to.offset)};
    Handle queue = queue_.get();
    Status status = 0;
    if (from.buffer != nullptr && to.buffer != nullptr) {
      status = api().clEnqueueCopyBufferRect(queue, Buffer::behind(from), Buffer::behind(to),
                                             from_origin.data(), to_origin.data(), region.data(),
                                             from_pitch, 0, to_pitch, 0, 0, nullptr, nullptr);
    } else if (runs == 1) {
      status = from.buffer != nullptr
                   ? api().clEnqueueReadBuffer(queue, Buffer::behind(from), kBlocking, from.offset,
                                               run_bytes, to.host, 0, nullptr, nullptr)
                   : api().clEnqueueWriteBuffer(queue, Buffer::behind(to), kBlocking, to.offset,
                                                run_bytes, from.host, 0, nullptr, nullptr);
    } else if (from.buffer != nullptr) {
      status = api().clEnqueueReadBufferRect(
          queue, Buffer::behind(from), kBlocking, from_origin.data(), to_origin.data(),
          region.data(), from_pitch, 0, to_pitch, 0, to.host, 0, nullptr, nullptr);
    } else {
      status = api().clEnqueueWriteBufferRect(
          queue, Buffer::behind(to), kBlocking, to_origin.data(), from_origin.data(), region.data(),
          to_pitch, 0, from_pitch, 0, from.host, 0, nullptr, nullptr);
    }
    check(status, "copy a tensor");
  }

  const Context& context_;
  Owned queue_;
  std::shared_ptr<const DeviceBuffer> fault_;
  std::vector<Owned> kernels_;
  std::multimap<int64_t, std::shared_ptr<const DeviceBuffer>> idle_;  // By size.
  int64_t bytes_held_ = 0;
  int64_t slice_work_ = 100;  // What the device has been seen to do in a few milliseconds.
};

}  // namespace

Context::Context(Handle device)
    : device_(device),
      context_(create("open the device", api().clCreateContext, nullptr, 1U, &device_, nullptr,
                      nullptr)),
      largest_buffer_(
          ask_number<int64_t>(api().clGetDeviceInfo, device, Query::DeviceLargestBuffer)) {}

std::shared_ptr<const DeviceBuffer> Context::allocate(int64_t bytes) const {
  return std::make_shared<Buffer>(*this, bytes);
}

std::unique_ptr<Queue> Context::open_queue(Handle program,
                                           const std::vector<std::string>& symbols) const {
  return std::make_unique<CommandQueue>(*this, program, symbols);
}

}  // namespace oj::opencl
