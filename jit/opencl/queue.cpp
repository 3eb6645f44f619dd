#include "jit/opencl/queue.h"

#include <array>

namespace oj::opencl {
namespace {

// Beyond these, copying the bytes once more would cost more than a wait does.
constexpr int64_t kLargestStagedCopy = 1 << 20;
constexpr int64_t kMostStagedBytes = 16 << 20;

constexpr uint32_t kBlocking = 1;

}  // namespace

CopyQueue::CopyQueue(ContextRef context)
    : context_(std::move(context)),
      queue_(create("open a queue", context_->api().clCreateCommandQueue, context_->handle(),
                    context_->device().handle, Flags{0}),
             context_->api().clReleaseCommandQueue) {}

CopyQueue::~CopyQueue() {
  if (!is_idle_) context_->api().clFinish(queue_.get());
}

int64_t CopyQueue::launch(const Dispatch& /*dispatch*/) {
  internal_error("a queue has no kernels");
}

Handle CopyQueue::for_command() {
  check_process();
  is_idle_ = false;
  return queue_.get();
}

void CopyQueue::copy(const Transfer& transfer) {
  const auto& [from, to, bytes, runs, from_pitch, to_pitch] = transfer;
  if (bytes == 0 || runs == 0) return;
  if (staged_bytes_ > kMostStagedBytes) finish();
  const Api& api = context_->api();
  Handle event = nullptr;
  if (runs > 1 || (from.buffer != nullptr && to.buffer != nullptr)) {
    copy_rows(transfer, &event);
  } else {
    const bool is_staged = bytes <= kLargestStagedCopy;
    std::byte* host = transfer.is_download() ? to.host : from.host;
    if (is_staged) {
      Staged& staged =
          staged_.emplace_back(transfer.is_download() ? Staged{std::vector<std::byte>(bytes), host}
                                                      : Staged{{host, host + bytes}, nullptr});
      host = staged.bytes.data();
      staged_bytes_ += bytes;
    }
    const uint32_t blocking = is_staged ? 0 : kBlocking;
    context_->check_command(
        transfer.is_download()
            ? api.clEnqueueReadBuffer(for_command(), buffer_behind(from), blocking, from.offset,
                                      bytes, host, 0, nullptr, &event)
            : api.clEnqueueWriteBuffer(for_command(), buffer_behind(to), blocking, to.offset, bytes,
                                       host, 0, nullptr, nullptr),
        "copy a tensor");
  }
  if (event != nullptr) downloads_.emplace_back(event, api.clReleaseEvent);
}

void CopyQueue::copy_rows(const Transfer& transfer, Handle* event) {
  const auto& [from, to, bytes, runs, from_pitch, to_pitch] = transfer;
  using Sizes = std::array<size_t, 3>;
  const Sizes region{static_cast<size_t>(bytes), static_cast<size_t>(runs), 1};
  const Sizes from_origin{static_cast<size_t>(from.offset)};
  const Sizes to_origin{static_cast<size_t>(to.offset)};
  const Api& api = context_->api();
  Status status = 0;
  if (transfer.is_download()) {
    status = api.clEnqueueReadBufferRect(for_command(), buffer_behind(from), kBlocking,
                                         from_origin.data(), to_origin.data(), region.data(),
                                         from_pitch, 0, to_pitch, 0, to.host, 0, nullptr, event);
  } else if (from.buffer == nullptr) {
    status = api.clEnqueueWriteBufferRect(
        for_command(), buffer_behind(to), kBlocking, to_origin.data(), from_origin.data(),
        region.data(), to_pitch, 0, from_pitch, 0, from.host, 0, nullptr, nullptr);
  } else {
    status = api.clEnqueueCopyBufferRect(for_command(), buffer_behind(from), buffer_behind(to),
                                         from_origin.data(), to_origin.data(), region.data(),
                                         from_pitch, 0, to_pitch, 0, 0, nullptr, nullptr);
  }
  context_->check_command(status, "copy a tensor");
}

// Kernels run in order, so a buffer can be given out again while its last reader still waits.
Tensor CopyQueue::allocate(DType dtype, Extents shape) {
  const int64_t bytes = saturating_mul(element_count(shape), byte_size(dtype));
  auto fit = idle_.lower_bound(bytes);
  if (fit == idle_.end()) {
    // The new buffer replaces the largest, so that growing sizes do not pile them up.
    if (!idle_.empty()) bytes_held_ -= idle_.extract(std::prev(fit)).key();
    fit = idle_.emplace(bytes, context_->allocate(bytes));
    bytes_held_ += bytes;
  }
  const DeviceBuffer* const buffer = fit->second.get();
  auto give_back = [this, entry = idle_.extract(fit)](const DeviceBuffer*) mutable {
    idle_.insert(std::move(entry));
  };
  return Tensor::on_device(dtype, std::move(shape), {buffer, std::move(give_back)});
}

// A command that fails may show only in the events of those after it.
void CopyQueue::finish() {
  if (is_idle_) return;
  const Api& api = context_->api();
  context_->check_command(api.clFinish(for_command()), "run a kernel");
  is_idle_ = true;
  for (const Owned& event : std::exchange(downloads_, {})) {
    const auto status = ask_number<Status>(api.clGetEventInfo, event.get(), Query::EventStatus);
    context_->check_command(std::min(status, 0), "run a kernel");
  }
  for (const Staged& staged : std::exchange(staged_, {})) {
    if (staged.destination != nullptr) std::ranges::copy(staged.bytes, staged.destination);
  }
  staged_bytes_ = 0;
}

}  // namespace oj::opencl
