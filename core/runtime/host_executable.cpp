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
      parallel_for(call.tasks, threads, run_tasks, {call.grain, call.threads});
    } else {
      buffers_.push_back(scratch_.get() + all_scratch);
      run_in_lockstep(call.tasks, call.steps, call.parts, threads, run_tasks);
    }
    return fault;
  }

  // Kernels that cannot keep all threads busy are cut into pieces of about equal work, and all
  // their pieces are shared out at once.
  void launch_together(std::span<const Dispatch> calls, std::span<int64_t> statuses) override {
    members_.clear();
    for (size_t i = 0; i < calls.size(); ++i) {
      if (std::min(calls[i].work, calls[i].tasks / kPiecesPerThread) >= calls[i].threads) {
        statuses[i] = launch(calls[i]);
      } else if (calls[i].tasks > 0) {
        members_.push_back({&calls[i], &statuses[i]});
      }
    }
    if (members_.size() == 1) *members_.front().status = launch(*members_.front().call);
    if (members_.size() > 1) run_members();
  }

  void copy(const Transfer& transfer) override { copy_on_host(transfer, /*threads=*/1); }

  Tensor allocate(DType dtype, Extents shape) override {
    return Tensor::uninitialized(dtype, std::move(shape));
  }

  void finish() override {}
  int64_t bytes_held() const override { return scratch_bytes_; }

 private:
  static constexpr int64_t kPiecesPerThread = 2;

  /// One of the kernels that run side by side.
  struct Member {
    const Dispatch* call;
    int64_t* status;
    size_t first_buffer = 0;
    int64_t first_piece = 0;
    int64_t pieces = 0;

    int64_t first_task(int64_t piece) const {
      const int64_t own = std::clamp<int64_t>(piece - first_piece, 0, pieces);
      return call->tasks / pieces * own + call->tasks % pieces * own / pieces;
    }
  };

  void run_members() {
    const Dispatch& first = *members_.front().call;
    int64_t work = 0;
    int64_t scratch_bytes = 0;
    for (const Member& member : members_) {
      work = saturating_add(work, member.call->work);
      scratch_bytes = std::max(scratch_bytes, aligned(member.call->scratch_bytes));
    }
    const int threads = static_cast<int>(std::clamp<int64_t>(work, 1, first.threads));
    const int64_t piece_work = std::max<int64_t>(work / (threads * kPiecesPerThread), 1);
    int64_t pieces = 0;
    buffers_.clear();
    for (Member& member : members_) {
      member.first_buffer = buffers_.size();
      for (const Address& address : member.call->buffers) buffers_.push_back(address.host);
      member.pieces = std::clamp<int64_t>(member.call->work / piece_work, 1, member.call->tasks);
      member.first_piece = std::exchange(pieces, pieces + member.pieces);
    }
    reserve_scratch(saturating_mul(scratch_bytes, threads));
    const auto run_pieces = [&](int64_t begin, int64_t end, int thread) {
      for (const Member& member : members_) {
        if (member.first_task(begin) == member.first_task(end)) continue;
        const int64_t status =
            kernels_.run(member.call->kernel, buffers_.data() + member.first_buffer,
                         member.call->parameters.data(), scratch_.get() + thread * scratch_bytes,
                         member.first_task(begin), member.first_task(end));
        if (status != 0) std::atomic_ref(*member.status) = status;
        if (first.cancellation != nullptr) first.cancellation->check_known();
      }
    };
    parallel_for(pieces, threads, run_pieces, {.team = first.threads});
  }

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
  std::vector<Member> members_;
  std::shared_ptr<std::byte> scratch_;
  int64_t scratch_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Queue> HostExecutable::open_queue() const {
  return std::make_unique<HostQueue>(*this);
}

}  // namespace oj
