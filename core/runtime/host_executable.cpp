#include "core/runtime/host_executable.h"

#include <atomic>

#include "core/os/pages.h"
#include "core/runtime/lockstep.h"
#include "core/runtime/transfers.h"

namespace oj {
namespace {

int64_t aligned(int64_t bytes) { return round_up(std::min(bytes, kLargestBlock), kAlignment); }

class HostQueue : public Queue {
 public:
  explicit HostQueue(const HostExecutable& kernels) : kernels_(kernels) {}

  int64_t launch(const Dispatch& call) override {
    buffers_.clear();
    for (const Address& address : call.buffers) buffers_.push_back(address.host);
    const int threads = static_cast<int>(std::clamp<int64_t>(call.work, 1, call.threads));
    const int64_t scratch_bytes = aligned(call.scratch_bytes);
    const int64_t all_scratch = saturating_mul(scratch_bytes, threads);
    reserve_scratch(saturating_add(all_scratch, aligned(call.shared_bytes)));
    Cancellation* const cancellation = call.cancellation;
    std::atomic<int64_t> fault = 0;
    const auto run_tasks = [&](int64_t begin, int64_t end, int thread) {
      if (const int64_t status = kernels_.run(call.kernel, buffers_.data(), call.parameters.data(),
                                              scratch_.get() + thread * scratch_bytes, begin, end))
        fault = status;
      if (cancellation != nullptr) cancellation->check_known();
    };
    if (call.parts.empty() && threads == 1 && call.tasks > 0) {
      run_tasks(0, call.tasks, 0);
    } else if (call.parts.empty()) {
      parallel_for(call.tasks, threads, run_tasks);
    } else {
      buffers_.push_back(scratch_.get() + all_scratch);
      run_in_lockstep(call.tasks, call.steps, call.parts, threads, run_tasks);
    }
    return fault;
  }

  void copy(const Transfer& transfer) override { copy_on_host(transfer, /*threads=*/1); }

  Tensor allocate(DType dtype, Extents shape) override {
    return Tensor::uninitialized(dtype, std::move(shape));
  }

  void finish() override {}
  int64_t bytes_held() const override { return scratch_bytes_; }

 private:
  void reserve_scratch(int64_t bytes) {
    if (scratch_ && bytes <= scratch_bytes_) return;
    const int64_t grown = with_headroom(bytes, scratch_bytes_);
    scratch_.reset();
    scratch_bytes_ = 0;
    scratch_ = allocate_pages(grown);
    scratch_bytes_ = grown;
  }

  const HostExecutable& kernels_;
  std::vector<void*> buffers_;
  std::shared_ptr<std::byte> scratch_;
  int64_t scratch_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Queue> HostExecutable::open_queue() const {
  return std::make_unique<HostQueue>(*this);
}

}  // namespace oj
