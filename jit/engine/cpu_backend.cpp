#include "jit/engine/cpu_backend.h"

#include <array>
#include <chrono>
#include <numeric>

#include "core/base/cancellation.h"
#include "core/compile/backend.h"
#include "core/runtime/thread_pool.h"
#include "jit/cpu/generate.h"
#include "jit/emit/module.h"
#include "jit/engine/blake3.h"
#include "jit/engine/linker.h"

namespace oj {
namespace {

// Each module pays for its own copy of the register tiles, and for LLVM's set-up.
constexpr size_t kLeastKernelsPerModule = 2;

/// Deals kernels to modules so that all take about as long, going by the length of their text.
std::vector<std::vector<size_t>> share_out(std::span<const Kernel> kernels) {
  const size_t count =
      std::clamp<size_t>((kernels.size() + 1) / kLeastKernelsPerModule, 1, usable_cores());
  std::vector<size_t> order(kernels.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(),
                    [&](size_t i) { return std::pair(kernels[i].text.size(), i); });
  std::vector<std::vector<size_t>> shares(count);
  std::vector<size_t> loads(count);
  for (const size_t kernel : order) {
    const auto lightest = std::ranges::min_element(loads);
    *lightest += kernels[kernel].text.size();
    shares[lightest - loads.begin()].push_back(kernel);
  }
  return shares;
}

class CpuBackend : public Backend {
 public:
  std::optional<Target> target(const std::string& triple, const std::string& cpu) const override {
    return emit::find_target(triple, cpu);
  }

  HashFunction hash_function() const override { return blake3; }

  Launch launch(const Kernel& kernel, const std::optional<Target>& target) const override {
    return plan_launch(kernel, target.value());
  }

  size_t compile(std::span<const Kernel> kernels, const std::optional<Target>& target,
                 Artifact& artifact) const override {
    if (kernels.empty()) return 0;
    const std::vector<std::vector<size_t>> shares = share_out(kernels);
    artifact.features = target.value().features;
    artifact.objects.resize(shares.size());
    parallel_jobs(shares.size(), [&](size_t share) {
      emit::Module module(target.value());
      for (const size_t i : shares[share]) {
        Cancellation::poll();
        generate_kernel(module, kernels[i], artifact.program.kernels[i]);
      }
      artifact.objects[share] = module.compile();
    });
    return kernels.size();
  }

  std::unique_ptr<Device> load(const Artifact& artifact, std::vector<Kernel>) const override {
    static const Target kHost = emit::find_target();
    std::vector<std::string> missing = artifact.features;
    std::erase_if(missing, [](const std::string& feature) { return kHost.has(feature); });
    if (!missing.empty())
      unsupported("the model was compiled for CPU features that this machine lacks: {}",
                  join(missing));
    return link_kernels(artifact);
  }

  std::string disassemble(std::span<const Kernel> kernels, const std::optional<Target>& target,
                          std::string_view form) const override {
    emit::Module module(target.value());
    for (size_t i = 0; i < kernels.size(); ++i)
      generate_kernel(module, kernels[i], kernel_symbol(kernels[i], i));
    return form == "llvm" ? module.llvm_text() : module.assembly();
  }
};

}  // namespace

void register_cpu_backend() { register_backend("cpu", std::make_shared<CpuBackend>()); }

double measure_peak_flops(int threads) {
  constexpr int64_t kIterations = 2'000'000;
  constexpr int kRounds = 8;
  const Target target = emit::find_target();
  emit::Module module(target);
  Artifact artifact{.program = {.kernels = {"peak"}}};
  const int64_t flops_per_iteration = generate_peak_kernel(module, "peak");
  artifact.objects = {module.compile()};
  const std::unique_ptr<Device> device = link_kernels(artifact);

  threads = std::clamp(threads == 0 ? usable_cores() : threads, 1, usable_cores());
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int round = 0; round < kRounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    parallel_for(threads, threads, [&](int64_t begin, int64_t end, int) {
      std::array<float, 64> scratch{};
      device->run(0, {nullptr, nullptr, scratch.data()}, begin * kIterations, end * kIterations);
    });
    best = std::min<std::chrono::duration<double>>(best, std::chrono::steady_clock::now() - start);
  }
  return static_cast<double>(flops_per_iteration * kIterations * threads) / best.count();
}

}  // namespace oj
