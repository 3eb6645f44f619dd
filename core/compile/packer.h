#pragma once

#include <atomic>
#include <deque>
#include <functional>

#include "core/compile/recipe_plan.h"
#include "core/os/early_pages.h"

namespace oj {

/// Evaluates a model's weights into one block, each straight into the layout that its kernels read.
/// A recipe is a Compute, so the large ones are compiled like any other kernel.
class Packer {
 public:
  /// Is told of each part of the block once that is final, on the thread that finished it.
  using Observer = std::function<void(const Bytes& block, int64_t offset, int64_t size)>;

  /// `host` runs kernels in this process.
  Packer(std::vector<Value> weights, BackendRef host, EarlyPages& pages, Observer on_packed);

  /// Plans the recipes and compiles their kernels. The first job that needs them would do so too.
  void prepare();

  /// All the work, to be started in order. Each weight's sources are let go of once it is packed,
  /// so that a model is never in memory twice.
  std::vector<Job> jobs();

  /// Runs those jobs on all cores.
  void run();

  Bytes block() const { return {block_, offsets_.back()}; }
  Bytes take_block() { return {std::move(block_), offsets_.back()}; }
  Bytes weight(size_t index) const { return block().slice(offsets_[index], sizes_[index]); }

 private:
  struct Pending {
    Value value;
    std::unique_ptr<RecipePlan> plan;
    bool is_copy = false;
    int64_t parts = 1;
    std::atomic<int64_t> parts_done = 0;
  };

  void pack(size_t index, int64_t part);

  std::vector<int64_t> sizes_;
  std::vector<int64_t> offsets_;
  std::shared_ptr<std::byte> block_;
  std::deque<Pending> pending_;
  Observer on_packed_;
  RecipeKernels compiled_;
  RecipeKernels interpreted_{interpreter_backend()};
  std::mutex preparing_;
  bool is_prepared_ = false;
};

}  // namespace oj
