#include "core/runtime/transfers.h"

#include <cstring>

#include "core/runtime/thread_pool.h"

namespace oj {
namespace {

// What another thread must be given to repay waking it.
constexpr int64_t kBytesPerThread = 64 << 10;

}  // namespace

Tensor allocate_in(const DeviceMemory* memory, DType dtype, Extents shape) {
  if (memory == nullptr) return Tensor::uninitialized(dtype, std::move(shape));
  auto buffer = memory->allocate(saturating_mul(element_count(shape), byte_size(dtype)));
  return Tensor::on_device(dtype, std::move(shape), std::move(buffer));
}

Transfer transfer_of(const Tensor& from, const Tensor& to, const Rows& rows) {
  if (from.size() == 0 || to.size() == 0) return {.runs = 0};
  const std::span<const int64_t> shape = from.shape();
  const int64_t row_bytes = element_count(shape.subspan(rows.axis + 1)) * byte_size(from.dtype());
  return {.from = Address::of(from) + rows.first_read * row_bytes,
          .to = Address::of(to) + rows.first_written * row_bytes,
          .run_bytes = rows.count * row_bytes,
          .runs = element_count(shape.first(rows.axis)),
          .from_pitch = from.capacity(rows.axis) * row_bytes,
          .to_pitch = to.capacity(rows.axis) * row_bytes};
}

Transfer transfer_of(const Tensor& from, const Tensor& to) {
  if (!from.can_grow()) return {Address::of(from), Address::of(to), from.bytes()};
  return transfer_of(from, to, {from.growing_axis(), from.shape()[from.growing_axis()]});
}

void copy_on_host(const Transfer& transfer, int threads) {
  const int64_t bytes = transfer.runs * transfer.run_bytes;
  if (bytes == 0) return;
  threads = static_cast<int>(std::clamp<int64_t>(bytes / kBytesPerThread, 1, threads));
  parallel_for(transfer.runs, threads, [&](int64_t begin, int64_t end, int) {
    for (int64_t run = begin; run < end; ++run) {
      std::memcpy(transfer.to.host + run * transfer.to_pitch,
                  transfer.from.host + run * transfer.from_pitch, transfer.run_bytes);
    }
  });
}

void copy_now(const Transfer& transfer) {
  const DeviceBuffer* buffer = transfer.from.buffer ? transfer.from.buffer : transfer.to.buffer;
  if (buffer == nullptr) return copy_on_host(transfer, /*threads=*/1);
  const std::unique_ptr<Queue> queue = buffer->memory().open_queue();
  queue->copy(transfer);
  queue->finish();
}

Tensor plain_copy(const Tensor& tensor) {
  if (tensor.is_plain()) return tensor.clone();
  Tensor copy = Tensor::uninitialized(tensor.dtype(), tensor.shape());
  copy_now(transfer_of(tensor, copy));
  return copy;
}

void UndoLog::add(Tensor tensor, Tensor saved, size_t axis, int64_t first) {
  const Rows rows{.axis = axis, .count = saved.shape()[axis], .first_written = first};
  const std::scoped_lock lock(mutex_);
  entries_.push_back({std::move(tensor), std::move(saved), rows});
}

void UndoLog::roll_back() {
  for (const Entry& entry : entries_) copy_now(transfer_of(entry.saved, entry.tensor, entry.rows));
  clear();
}

void UndoLog::clear() {
  if (entries_.empty()) return;
  const std::scoped_lock lock(mutex_);
  entries_.clear();
}

}  // namespace oj
