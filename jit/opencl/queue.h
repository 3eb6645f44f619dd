#pragma once

#include <map>
#include <vector>

#include "jit/opencl/context.h"

namespace oj::opencl {

/// A command queue without kernels. Small copies go through memory of its own, so the host need not
/// wait for them, and a run that fails leaves none under way that touches the caller's memory.
class CopyQueue : public Queue {
 public:
  explicit CopyQueue(ContextRef context);
  ~CopyQueue() override;

  int64_t launch(const Dispatch& dispatch) override;
  void copy(const Transfer& transfer) override;
  Tensor allocate(DType dtype, Extents shape) override;
  void finish() override;
  int64_t bytes_held() const override { return bytes_held_; }

 protected:
  const Context& context() const { return *context_; }
  bool is_idle() const { return is_idle_; }

  /// The driver's queue, for a command that `finish` then waits for.
  Handle for_command();

 private:
  struct Staged {
    std::vector<std::byte> bytes;
    std::byte* destination;  ///< Of a download.
  };

  void copy_rows(const Transfer& transfer, Handle* event);

  ContextRef context_;
  Owned queue_;
  bool is_idle_ = true;
  std::vector<Staged> staged_;
  int64_t staged_bytes_ = 0;
  std::vector<Owned> downloads_;                                      // Their events.
  std::multimap<int64_t, std::shared_ptr<const DeviceBuffer>> idle_;  // By size.
  int64_t bytes_held_ = 0;
};

}  // namespace oj::opencl
