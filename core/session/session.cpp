#include "core/session/session.h"

#include <atomic>
#include <functional>
#include <mutex>
#include <thread>

#include "core/compile/confinement.h"
#include "core/compile/placement_report.h"
#include "core/export/library_loader.h"
#include "core/onnx/file/opsets.h"
#include "core/os/log.h"
#include "core/runtime/custom_calls.h"
#include "core/runtime/random_stream.h"
#include "core/runtime/thread_pool.h"
#include "core/runtime/transfers.h"
#include "core/session/variants.h"

namespace oj {
namespace {

struct InputAxis {
  size_t input;
  size_t axis;

  int64_t size_in(std::span<const Datum> inputs) const {
    return inputs[input].tensor.shape()[axis];
  }
};

/// The pairs of input axes that the program assumes to be equal, because they share a name.
std::vector<std::pair<InputAxis, InputAxis>> find_same_named_axes(const Program& program) {
  std::vector<std::pair<InputAxis, InputAxis>> pairs;
  std::map<Register, InputAxis> first_uses;
  const std::vector<SlotId>& parameters = program.blocks.front().parameters;
  for (size_t input = 0; input < program.signature.inputs.size(); ++input) {
    const std::vector<Register>& shape = program.slots[parameters[input]].shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (program.formulas[shape[axis]].kind != Formula::Kind::Symbol) continue;
      const auto [first, is_new] = first_uses.emplace(shape[axis], InputAxis{input, axis});
      if (!is_new) pairs.emplace_back(first->second, InputAxis{input, axis});
    }
  }
  return pairs;
}

/// Tools write an empty shape for one that they do not know, so such an input may have any rank.
bool is_declared_scalar(const Port& port) {
  return port.kind == Datum::Kind::Tensor && port.shape && port.shape->empty();
}

bool outranks(const Datum& input, const Port& port) {
  return is_declared_scalar(port) && input.kind == Datum::Kind::Tensor && input.tensor.rank() > 0 &&
         input.tensor.dtype() == port.dtype;
}

/// Keeps the model's source only if a run may need a variant of it, or have to do without the
/// accelerator.
void keep_source_if_needed(ModelSource& source, const Artifact& artifact, const Options& options,
                           SessionStats& stats) {
  const Program& program = artifact.program;
  const bool may_need_variant = program.has_demands || !program.signature.overridable.empty() ||
                                program.uses_accelerator() ||
                                !find_same_named_axes(program).empty();
  const bool seldom_needs_one =
      program.has_assumptions || std::ranges::any_of(program.signature.inputs, is_declared_scalar);
  if (!(may_need_variant || seldom_needs_one) || options.max_variants == 0) return source.release();
  PhaseTimer timer(stats);
  // A variant that is seldom needed is not worth a copy of the model in the cache.
  source.retain(may_need_variant ? std::optional(weight_bytes(artifact.program)) : std::nullopt);
  timer.lap("retain");
}

Options for_one_session(Options options) {
  options.custom_operators = with_shared_kernels(std::move(options.custom_operators));
  return resolve_options(std::move(options));
}

}  // namespace

class Session::Loaded : public std::enable_shared_from_this<Loaded> {
 public:
  Loaded(const ModelLocation& location, Options chosen)
      : options(for_one_session(std::move(chosen))),
        loader_(location, options, /*is_baking=*/false),
        variants_(load(load_stats_)),
        same_named_axes_(find_same_named_axes(original().program())),
        can_vary_(options.max_variants > 0 && !is_library(location.path)) {
    if (load_stats_.cache_hit) warn_of_newer_opsets(signature().metadata.opsets);
    PhaseTimer timer(load_stats_);
    digest = to_hex(loader_.source().checksum());
    if (!load_stats_.cache_hit) timer.lap("checksum");
    keep_source_if_needed(loader_.source(), original().artifact(), options, load_stats_);
    warn_of_empty_stage(options.instrumentation, original().program());
    report_placement(original().program(), loader_.policy(), options);
  }

  const char* backend() const {
    const PlacementPolicy policy = loader_.policy();
    return policy
        .backends[policy.usual == kAccelerator && policy.device_has_failed ? kJit : policy.usual]
        ->name();
  }

  const Program& program() const { return in_use_.load()->original().executor->program(); }

  const Signature& signature() const { return original().program().signature; }

  SessionStats stats() const {
    SessionStats stats = load_stats_;
    const Variants* in_use = in_use_;
    if (in_use != variants_.get()) stats.kernels_compiled += fallback_stats_.kernels_compiled;
    in_use->report(stats);
    return stats;
  }

  int64_t trim() const {
    const Variants* in_use = in_use_;
    return variants_->trim() + (in_use != variants_.get() ? in_use->trim() : 0);
  }

  std::vector<Datum> run(std::span<const Datum> inputs, const RunOptions& run_options) {
    const std::vector<Port>& ports = signature().inputs;
    if (inputs.size() < ports.size() ||
        inputs.size() > ports.size() + signature().overridable.size()) {
      invalid_input("wrong number of inputs: expected {} ({}), but got {}", ports.size(),
                    join(ports, ", ", std::mem_fn(&Port::name)), inputs.size());
    }
    for (size_t i = 0; i < ports.size(); ++i) {
      if (!can_vary_ || !outranks(inputs[i], ports[i])) check_input(ports[i], inputs[i]);
    }
    return may_update_input(run_options) || !options.custom_operators.empty()
               ? run_with_logs(inputs, run_options)
               : run_checked(inputs, run_options);
  }

  void stop_loading_variants() const {
    variants_->stop_loading();
    in_use_.load()->stop_loading();
  }

  const Options options;
  std::string digest;
  RandomStream random_stream;

 private:
  const Executor& original() const { return *variants_->original().executor; }

  std::unique_ptr<Variants> load(SessionStats& stats) {
    const Assumptions assumptions = assumptions_of(options);
    return std::make_unique<Variants>(
        loader_, Variant{assumptions, {}, loader_.load(assumptions, stats)}, options.max_variants);
  }

  bool may_update_input(const RunOptions& run_options) const {
    for (size_t i = 0; i < run_options.destinations.size(); ++i) {
      if (run_options.destinations[i] && !signature().outputs[i].extends.empty()) return true;
    }
    return false;
  }

  /// The caller's buffer is restored before an error leaves, since it may be freed afterwards.
  std::vector<Datum> run_with_logs(std::span<const Datum> inputs, RunOptions run_options) {
    UndoLog undo;
    CallLog calls;
    run_options.calls = &calls;
    if (run_options.undo == nullptr) run_options.undo = &undo;
    try {
      return run_checked(inputs, run_options);
    } catch (...) {
      run_options.undo->roll_back();
      throw;
    }
  }

  std::vector<Datum> run_checked(std::span<const Datum> inputs, const RunOptions& run_options) try {
    return run(*in_use_.load(std::memory_order_acquire), inputs, run_options);
  } catch (const DeviceFailure& failure) {
    if (options.max_variants == 0) throw;
    const Cancellation cancellation("the run", run_options.stop);
    return run(fall_back(failure), inputs, run_options);
  }

  /// Loads the model again without the accelerator, for this run and all later ones.
  Variants& fall_back(const DeviceFailure& failure) {
    loader_.give_up_accelerator(failure);
    const ForkDelay delay;
    const std::scoped_lock lock(fallback_mutex_);
    if (!fallback_) fallback_ = load(fallback_stats_);
    return *(in_use_ = fallback_.get());
  }

  std::vector<Datum> run(Variants& variants, std::span<const Datum> inputs,
                         const RunOptions& run_options) {
    const Executor& usual = *variants.original().executor;
    const std::vector<Port>& ports = signature().inputs;
    const auto is_fed = [](const Datum& input) { return input.kind != Datum::Kind::None; };
    const bool names_hold = std::ranges::all_of(same_named_axes_, [&](const auto& pair) {
      return pair.first.size_in(inputs) == pair.second.size_in(inputs);
    });
    const bool ranks_hold =
        std::ranges::mismatch(inputs, ports, std::not_fn(outranks)).in2 == ports.end();
    if (names_hold && ranks_hold && !usual.program().has_demands &&
        std::ranges::none_of(inputs.subspan(ports.size()), is_fed)) {
      try {
        return usual.run(inputs.first(ports.size()), threads_, run_options);
      } catch (const VariantNeeded& needed) {
        log(LogLevel::Debug, "the run starts again: {}", needed.origin);
      }
    }

    Assumptions assumptions = variants.original().assumptions;
    assumptions.equal_names_are_equal = names_hold;
    for (size_t i = 0; i < ports.size(); ++i) {
      if (outranks(inputs[i], ports[i]))
        assumptions.input_shapes[ports[i].name] = Extents(inputs[i].tensor.rank(), -1);
    }
    std::vector<Datum> arguments(inputs.begin(), inputs.begin() + std::ssize(ports));
    for (size_t i = ports.size(); i < inputs.size(); ++i) {
      if (!is_fed(inputs[i])) continue;
      const Port& port = signature().overridable[i - ports.size()];
      check_input(port, inputs[i]);
      assumptions.fed_initializers.push_back(port.name);
      arguments.push_back(inputs[i]);
    }
    return variants.run(assumptions, arguments, threads_, run_options, shared_from_this());
  }

  int threads_ = threads_for(options.threads);
  SessionStats load_stats_;
  Loader loader_;
  std::unique_ptr<Variants> variants_;
  std::atomic<Variants*> in_use_ = variants_.get();
  std::mutex fallback_mutex_;
  SessionStats fallback_stats_;
  std::unique_ptr<Variants> fallback_;
  std::vector<std::pair<InputAxis, InputAxis>> same_named_axes_;
  bool can_vary_;
};

Session::Session(const ModelLocation& model, Options options) {
  const ForkDelay delay;
  loaded_ = std::make_shared<Loaded>(model, std::move(options));
}

Session::~Session() {
  loaded_->stop_loading_variants();
  if (loaded_->options.custom_operators.empty()) return;
  // The caller may free its operators next, so a variant's thread must not be the one to free their
  // kernels. The wait has an end, since that thread may have been lost in a fork.
  using namespace std::chrono_literals;
  const auto deadline = RunOptions::Clock::now() + 5s;
  while (loaded_.use_count() > 1 && RunOptions::Clock::now() < deadline)
    std::this_thread::sleep_for(100us);
}

const Signature& Session::signature() const { return loaded_->signature(); }
const Options& Session::options() const { return loaded_->options; }
const std::string& Session::digest() const { return loaded_->digest; }
const char* Session::backend() const { return loaded_->backend(); }
const std::vector<PlacedNode>& Session::placement() const { return loaded_->program().placement; }
SessionStats Session::stats() const { return loaded_->stats(); }
int64_t Session::trim() const { return loaded_->trim(); }

std::vector<Datum> Session::run(std::span<const Datum> inputs, const RunOptions& options) const {
  const RandomStream::Run draws(loaded_->random_stream);
  if (!loaded_->options.instrumentation.is_on()) return loaded_->run(inputs, options);
  RunOptions instrumented = options;
  instrumented.instrumentation = &loaded_->options.instrumentation;
  return loaded_->run(inputs, instrumented);
}

std::string dump_model(const ModelLocation& model, const Options& chosen, std::string_view stage) {
  if (is_library(model.path) && stage == "placement") return placement_as_json({});
  const ForkDelay delay;
  const Options options = with_stored_tuning(model, resolve_options(chosen));
  const PlacementPolicy policy = PlacementPolicy::of(options);
  ModelSource source(model, options.base_dir, nullptr);
  std::string text;
  compile_within(options, [&] {
    text = Compiler(options, policy).dump(source.parse(), stage, [&](const Program& outline) {
      report_placement(outline, policy, options);
    });
  });
  return text;
}

SessionStats warm_cache(const ModelLocation& model, const Options& chosen) {
  const ForkDelay delay;
  const Options options = resolve_options(chosen);
  SessionStats stats;
  Loader loader(model, options, /*is_baking=*/true);
  const Artifact artifact = loader.obtain(assumptions_of(options), stats);
  keep_source_if_needed(loader.source(), artifact, options, stats);
  report_placement(artifact.program, loader.policy(), options);
  stats.weight_bytes = weight_bytes(artifact.program);
  return stats;
}

}  // namespace oj
