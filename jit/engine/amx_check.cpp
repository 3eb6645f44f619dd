#include "jit/engine/amx_check.h"

#include <array>
#include <atomic>
#include <bit>
#include <random>

#include "core/lower/plan_costs.h"
#include "core/os/log.h"
#include "jit/cpu/generate.h"
#include "jit/emit/module.h"
#include "jit/engine/linker.h"

namespace oj {
namespace {

constexpr int64_t kSide = int64_t{2} * kAmxSide;
constexpr int64_t kSteps = int64_t{3} * kAmxSide;

/// Groups of random bytes, or of small whole numbers in bf16, whose sums are exact in any order.
std::vector<uint32_t> make_operand(const MicroKernel& kernel, unsigned seed) {
  std::mt19937 random(seed);
  const auto bf16 = [&] { return std::bit_cast<uint32_t>(static_cast<float>(random() % 31) - 15); };
  std::vector<uint32_t> groups(kSide * kSteps);
  for (uint32_t& group : groups) {
    group = is_float(kernel.sum) ? bf16() : random();
    if (is_float(kernel.sum)) group |= bf16() >> 16;
  }
  return groups;
}

std::vector<uint32_t> try_tile(const MicroKernel& kernel, const Target& host) {
  const ProductPlan plan =
      with_tile({ProductPlan::Algorithm::Gemm, &kernel, kernel.left, kernel.right, kernel.sum}, 2,
                {.depth = kSteps * kernel.group, .columns = kSide}, host);
  emit::Module module(host);
  generate_amx_trial(module, plan, "trial");
  const auto code = link_kernels(std::array{module.compile()}, std::array{KernelInfo{"trial"}});

  std::vector<uint32_t> left = make_operand(kernel, 1);
  std::vector<uint32_t> right = make_operand(kernel, 2);
  std::vector<uint32_t> sums(kSide * kSide);
  void* first_row = left.data();
  const std::array<void*, 3> buffers{static_cast<void*>(&first_row), right.data(), sums.data()};
  const int64_t pitch = kSteps * sizeof(uint32_t);
  code->run(0, buffers.data(), &pitch, nullptr, 0, kSteps);
  return sums;
}

bool try_all(const Target& host) {
  for (const MicroKernel& kernel : micro_kernels()) {
    if (!kernel.is_amx() || kernel.rate(host) == 0) continue;
    if (amx_kernels_agree(kernel, micro_kernel_named(format("portable_{}", kernel.name)), host))
      continue;
    log(LogLevel::Warning, "this CPU's {} gives wrong sums, so AMX is not used", kernel.name);
    return false;
  }
  return true;
}

}  // namespace

bool amx_kernels_agree(const MicroKernel& first, const MicroKernel& second, const Target& host) {
  return try_tile(first, host) == try_tile(second, host);
}

// Threads that come at once each try, since a lock could be lost in a fork.
bool amx_works(const Target& host) {
  static std::atomic<int> verdict = 0;
  if (verdict == 0) verdict = try_all(host) ? 1 : -1;
  return verdict > 0;
}

}  // namespace oj
