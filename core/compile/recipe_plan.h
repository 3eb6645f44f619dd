#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "core/compile/backend.h"
#include "core/runtime/host_executable.h"

namespace oj {

/// The distinct kernels that some recipes need on one back end, which works in the host's memory.
class RecipeKernels {
 public:
  explicit RecipeKernels(BackendRef backend) : backend_(std::move(backend)) {}

  const Backend& backend() const { return *backend_; }

  /// Takes the kernel of `call`, unless it has an equal one. Returns its number, and sets `launch`
  /// in terms of what the call's parameters are made of.
  size_t add(KernelCall& call, int64_t work, Launch& launch);

  /// Compiles them all, on this thread.
  void load();

  const HostExecutable& executable() const {
    return static_cast<const HostExecutable&>(*code_.loaded);
  }

 private:
  BackendRef backend_;
  std::vector<Kernel> kernels_;
  std::vector<Launch> launches_;
  std::map<std::string, size_t> by_text_;
  int64_t work_ = 0;  // Of all calls, in operations on one element.
  Code code_;
};

/// How one constant is evaluated into memory, in units that any threads can share.
///
/// A recipe is cut into slices along one loop. Each slice streams what it needs of its sources,
/// from the model's file or from other recipes, into buffers that stay in the cache.
class RecipePlan {
 public:
  /// A recipe goes to `compiled` if it is large enough to repay that. One that `is_streamed` into
  /// another is cut along its first axis.
  RecipePlan(Value constant, RecipeKernels& compiled, RecipeKernels& interpreted,
             bool is_streamed = false);

  /// Writes part number `part` of `parts` of the constant to zeroed memory, once the kernels have
  /// been loaded.
  void evaluate(std::byte* destination, int64_t part = 0, int64_t parts = 1) const;

 private:
  /// One buffer of the kernel. Its result is the one that is no constant.
  struct Source {
    Value value;
    std::unique_ptr<RecipePlan> recipe;  ///< If it is the result of another.
    std::vector<Dim> offsets;            ///< If it is streamed: those of its loads.
    mutable Tensor whole;                ///< Otherwise its elements, once they are needed.
  };

  /// Some values of the loop `axis_`, and a share of the kernel's tasks for them.
  struct Slice {
    int64_t first;
    int64_t count;
    int64_t part = 0;
    int64_t parts = 1;
  };

  using Windows = std::map<const Source*, Tensor>;

  void choose_slices(const Compute& recipe, const ValueMap<std::vector<Dim>>& streamed);
  void evaluate_sources() const;
  void run(std::byte* destination, const Slice& slice, Windows& windows) const;

  /// Gets what `slice` needs of a streamed source, into its window unless it is in memory already.
  /// Returns where the whole source would start.
  std::byte* read_window(const Source& source, const Slice& slice, Windows& windows) const;

  Value constant_;
  const RecipeKernels* kernels_ = nullptr;
  size_t kernel_ = 0;
  Launch launch_;
  std::vector<Dim> parameters_;
  std::vector<Source> buffers_;
  mutable std::mutex mutex_;

  // A slice takes up to `slice_length_` values of the loop `axis_`, unless that is 0.
  Dim axis_;
  int64_t slice_length_ = 1;
  Dim first_ = Dim::symbol("first");
  Dim count_ = Dim::symbol("count");
};

}  // namespace oj
