#include "jit/engine/cpu_backend.h"

#include <array>
#include <chrono>
#include <mutex>
#include <numeric>

#include "core/base/cancellation.h"
#include "core/compile/backend_registry.h"
#include "core/ir/product_plan.h"
#include "core/lower/loop_plans.h"
#include "core/lower/lowering.h"
#include "core/os/machine.h"
#include "core/passes/passes.h"
#include "core/runtime/thread_pool.h"
#include "jit/cpu/generate.h"
#include "jit/emit/module.h"
#include "jit/engine/amx_check.h"
#include "jit/engine/blake3.h"
#include "jit/engine/linker.h"

namespace oj {
namespace {

// Each module pays for LLVM's set-up.
constexpr size_t kLeastKernelsPerModule = 2;

/// Deals kernels to modules so that all take about as long, going by the length of their text.
std::vector<std::vector<size_t>> share_out(std::span<const Kernel> kernels) {
  const size_t count =
      std::ranges::all_of(kernels, &Kernel::is_brief)
          ? 1
          : std::clamp<size_t>((kernels.size() + 1) / kLeastKernelsPerModule, 1, usable_cores());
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

const Target& host_target() {
  static const auto* const host = new Target(emit::find_target());
  return *host;
}

/// Whether a Compute has a product on AMX's real instructions.
bool uses_amx(const Compute& stage, const Target& target) {
  const std::optional<Expr> dot = stage.dot();
  const MicroKernel* const kernel = dot ? (*dot)->plan->micro_kernel : nullptr;
  return kernel != nullptr && kernel->is_amx() && kernel->rate(target) > 0;
}

/// The instructions are checked only when a plan first takes them.
void choose_checked_plans(Graph& graph, const Target& cpu, const CodeOptions& options) {
  const Target plain = cpu.without("amx-");
  if (options.amx == MatrixUnit::Portable)
    return choose_plans(graph, plain.with(kPortableAmx), options);
  if (options.amx == MatrixUnit::Auto && cpu.has("amx-tile")) {
    Graph planned = graph;
    choose_plans(planned, cpu, options);
    const auto takes_amx = [&](const Node& node) {
      return node.as<Compute>() != nullptr && uses_amx(*node.as<Compute>(), cpu);
    };
    if (std::ranges::none_of(planned.nodes, takes_amx) || amx_works(host_target())) {
      graph = std::move(planned);
      return;
    }
  }
  choose_plans(graph, plain, options);
}

class CpuBackend : public Backend {
 public:
  CpuBackend(std::string triple, std::string cpu)
      : triple_(std::move(triple)), cpu_(std::move(cpu)) {}
  explicit CpuBackend(const Target& target) : target_(target) {}

  const char* name() const override { return "cpu"; }

  DeviceInfo device() const override {
    const Target& cpu = *target();
    const std::string model = cpu_model_name();
    return {.name = model.empty() ? cpu.cpu : model,
            .kind = "cpu",
            .backend = "CPU",
            .driver = format("LLVM for {}, {}", cpu.triple, cpu.cpu),
            .memory = physical_memory(),
            .features = cpu.features};
  }

  // Looking up a named CPU sets up LLVM's code generators, which a cache hit has no need of.
  const Target* target() const override {
    const std::scoped_lock lock(mutex_);
    if (!target_)
      target_ = triple_.empty() && cpu_.empty() ? host_target() : emit::find_target(triple_, cpu_);
    return &*target_;
  }

  std::vector<Pass> passes(const CodeOptions& options) const override {
    const Target& cpu = *target();
    return {
        {"inline_views", inline_views},
        {"group_heads", group_heads},
        {"nest_concats", nest_concats},
        {"inline_dequantize", inline_dequantize},
        // Narrower products need constant weights to be at their best.
        {"fold_channel_scales",
         [&](Graph& graph) {
           if (options.precision != Precision::Int16 && options.precision != Precision::BF16)
             fold_channel_scales(graph);
         }},
        {"split_products", split_products},
        {"choose_plans", [&](Graph& graph) { choose_checked_plans(graph, cpu, options); },
         /*is_required=*/true},
        {"fuse_epilogues", fuse_epilogues},
        {"merge_products", [&](Graph& graph) { merge_products(graph, cpu, options.tuning); }},
        {"apply_plans", [&](Graph& graph) { apply_plans(graph, cpu); }, /*is_required=*/true},
        {"merge_equal_computes", merge_equal_computes},
        {"merge_low_bit_products", merge_low_bit_products},
        {"inline_producers", inline_producers},
        {"inline_masks", inline_masks},
        {"drop_negligible_weights", drop_negligible_weights},
        {"form_strips", [&](Graph& graph) { form_strips(graph, cpu, options.tuning); }},
        {"add_plans_by_size", [&](Graph& graph) { add_plans_by_size(graph, cpu); }},
        {"skip_hidden_keys", skip_hidden_keys},
        {"replace_divisions", [&](Graph& graph) { replace_divisions(graph, cpu); }},
        {"split_sums", split_sums},
        {"tile_attention", tile_attention},
        {"guard_empty_sums", guard_empty_sums, /*is_required=*/true},
    };
  }

  Launch plan(Kernel& kernel) const override {
    std::vector<std::string> texts;
    texts.reserve(kernel.body.stages.size());
    for (const Compute& stage : kernel.body.stages)
      texts.push_back(
          describe(stage, kernel.plans.emplace_back(list_loop_plans(stage, *target()).front())));
    Launch launch = launch_of(kernel);
    launch.plan = join(texts, " | ");
    return launch;
  }

  std::vector<Job> compile(std::span<const Kernel> kernels, std::span<const KernelInfo> names,
                           Code& code) const override {
    const std::vector<std::vector<size_t>> shares = share_out(kernels);
    const auto takes_amx = [&](const Kernel& kernel) {
      return std::ranges::any_of(kernel.body.stages,
                                 [&](const Compute& stage) { return uses_amx(stage, *target()); });
    };
    code.features =
        (std::ranges::any_of(kernels, takes_amx) ? *target() : target()->without("amx-")).features;
    code.objects.resize(shares.size());
    const emit::Module::Settings settings{
        .is_optimized = !std::ranges::all_of(kernels, &Kernel::is_brief),
        .shared = shares.size() > 1 ? std::make_shared<emit::SharedFunctions>() : nullptr};
    std::vector<Job> jobs;
    jobs.reserve(shares.size());
    for (const std::vector<size_t>& share : shares) {
      jobs.emplace_back([=, this, &object = code.objects[jobs.size()]] {
        emit::Module module(*target(), settings);
        for (const size_t i : share) {
          Cancellation::poll();
          generate_kernel(module, kernels[i], names[i].symbol);
        }
        object = module.compile();
      });
    }
    return jobs;
  }

  std::shared_ptr<const Executable> load(const Code& code,
                                         std::span<const KernelInfo> names) const override {
    std::vector<std::string> missing = code.features;
    std::erase_if(missing, [](const std::string& feature) { return host_target().has(feature); });
    if (!missing.empty())
      unsupported("the model was compiled for CPU features that this machine lacks: {}",
                  join(missing));
    if (contains(code.features, "amx-tile") && !amx_works(host_target()))
      unsupported("the model was compiled for AMX, which is faulty here; --amx=off avoids it");
    return link_kernels(code.objects, names);
  }

  std::vector<std::string> text_forms() const override { return {"llvm", "asm"}; }

  std::string code_text(std::span<const Kernel> kernels, std::span<const KernelInfo> names,
                        std::string_view form) const override {
    emit::Module module(*target());
    for (size_t i = 0; i < kernels.size(); ++i)
      generate_kernel(module, kernels[i], names[i].symbol);
    return form == "llvm" ? module.llvm_text() : module.assembly();
  }

 private:
  std::string triple_;
  std::string cpu_;
  mutable std::mutex mutex_;
  mutable std::optional<Target> target_;
};

}  // namespace

void register_cpu_backend() {
  const auto open = [](const std::string& triple, const std::string& cpu) -> BackendRef {
    return std::make_shared<CpuBackend>(triple, cpu);
  };
  register_jit({open, blake3});
}

BackendRef cpu_backend_for(const Target& target) { return std::make_shared<CpuBackend>(target); }

double measure_peak_flops(int threads) {
  constexpr int64_t kIterations = 2'000'000;
  constexpr int kRounds = 8;
  emit::Module module(host_target());
  const int64_t flops_per_iteration = generate_peak_kernel(module, "peak");
  const auto kernel = link_kernels(std::array{module.compile()}, std::array{KernelInfo{"peak"}});

  threads = std::clamp(threads == 0 ? usable_cores() : threads, 1, usable_cores());
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int round = 0; round < kRounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    parallel_for(threads, threads, [&](int64_t begin, int64_t end, int) {
      std::array<float, 64> scratch{};
      kernel->run(0, nullptr, nullptr, scratch.data(), begin * kIterations, end * kIterations);
    });
    best = std::min<std::chrono::duration<double>>(best, std::chrono::steady_clock::now() - start);
  }
  return static_cast<double>(flops_per_iteration * kIterations * threads) / best.count();
}

}  // namespace oj
