#include "core/base/budget.h"

#include <utility>

#include "core/base/error.h"

namespace oj {
namespace {

// A block also costs its padding, its count of owners and the Tensor that holds it.
constexpr int64_t kBookkeeping = 256;

thread_local MemoryBudget* current = nullptr;

}  // namespace

MemoryBudget::MemoryBudget(int64_t limit, const char* refusal, int64_t already_held)
    : limit_(limit), held_(already_held), refusal_(refusal), outer_(std::exchange(current, this)) {}

MemoryBudget::~MemoryBudget() { current = outer_; }

void MemoryBudget::charge(int64_t bytes) {
  MemoryBudget* const budget = current;
  if (budget == nullptr) return;
  if (budget->held_ + bytes + kBookkeeping > budget->limit_) {
    budget->has_refused_ = true;
    run_failure("out of memory: {}", format(budget->refusal_, budget->limit_));
  }
  budget->held_ += bytes + kBookkeeping;
}

void MemoryBudget::refund(int64_t bytes) {
  if (MemoryBudget* const budget = current) budget->held_ -= bytes + kBookkeeping;
}

}  // namespace oj
