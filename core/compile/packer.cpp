#include "core/compile/packer.h"

#include "core/runtime/thread_pool.h"

namespace oj {
namespace {

// A weight is shared between jobs only where it is much larger than a huge page, since two threads
// that fault in the same page both clear it. A product is shared by its multiply-adds.
constexpr int64_t kBytesOfPart = 16 << 20;
constexpr int64_t kWorkOfPart = 1 << 27;

int64_t size_of(const Value& value) {
  return product(value.shape()).value() * byte_size(value.dtype());
}

}  // namespace

Packer::Packer(std::vector<Value> weights, BackendRef host, EarlyPages& pages, Observer on_packed)
    : sizes_(map_to_vector(weights, size_of)),
      offsets_(offsets_of_weights(sizes_)),
      block_(pages.take(offsets_.back())),
      on_packed_(std::move(on_packed)),
      compiled_(std::move(host)) {
  for (Value& value : weights) {
    Pending& weight = pending_.emplace_back();
    const int64_t work = value.recipe() == nullptr ? 0 : value.recipe()->work();
    weight.parts = std::max({size_of(value) / kBytesOfPart, work / kWorkOfPart, int64_t{1}});
    // A plain copy needs no kernel, and so need not wait for any.
    if (value.recipe() == nullptr) {
      weight.plan = std::make_unique<RecipePlan>(std::move(value), compiled_, interpreted_);
    } else {
      weight.value = std::move(value);
    }
    weight.is_copy = weight.plan != nullptr;
  }
}

void Packer::prepare() {
  const std::scoped_lock lock(preparing_);
  if (is_prepared_) return;
  for (Pending& weight : pending_) {
    Cancellation::poll();
    if (weight.is_copy || weight.plan) continue;
    weight.plan = std::make_unique<RecipePlan>(weight.value, compiled_, interpreted_);
    weight.value = {};
  }
  compiled_.load();
  interpreted_.load();
  is_prepared_ = true;
}

void Packer::pack(size_t index, int64_t part) {
  Pending& weight = pending_[index];
  if (!weight.is_copy) prepare();
  weight.plan->evaluate(block_.get() + offsets_[index], part, weight.parts);
  if (++weight.parts_done < weight.parts) return;
  weight.plan.reset();
  if (on_packed_) on_packed_(block(), offsets_[index], offsets_[index + 1] - offsets_[index]);
}

std::vector<Job> Packer::jobs() {
  std::vector<Job> jobs;
  for (const bool copies : {true, false}) {
    for (size_t index = 0; index < pending_.size(); ++index) {
      if (pending_[index].is_copy != copies) continue;
      for (int64_t part = 0; part < pending_[index].parts; ++part)
        jobs.emplace_back([this, index, part] { pack(index, part); });
    }
  }
  return jobs;
}

void Packer::run() {
  const std::vector<Job> all = jobs();
  parallel_jobs(all.size(), [&](size_t job) { all[job](); });
}

}  // namespace oj
