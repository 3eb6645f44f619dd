#include <algorithm>

#include "bindings/c/boundary.h"
#include "bindings/c/handles.h"
#include "bindings/c/run.h"
#include "core/base/util.h"
#include "core/export/abi/signature_json.h"
#include "core/os/log.h"
#include "core/runtime/thread_pool.h"
#include "jit/engine/object_writer.h"

using namespace oj;
using namespace oj::c;

namespace {

GivenWeights given_in(const oj_options* options) {
  return options ? options->given : GivenWeights();
}

ModelLocation in_file(const char* path, const oj_options* options) {
  if (*required(path, "path") == '\0') invalid_model("the model's path is empty");
  return {.path = path, .given = given_in(options)};
}

ModelLocation in_memory(const void* bytes, size_t size, const oj_options* options) {
  const auto text = required(static_cast<const char*>(bytes), size, "bytes");
  return {.bytes = {text.data(), text.size()}, .given = given_in(options)};
}

/// Calls `work` with the options of a load, under their conditions for stopping it.
template <class Work>
auto loading(const oj_options* options, const Work& work) {
  const StopConditions stop = options ? options->stop.conditions() : StopConditions();
  Cancellation cancellation("the load", stop);
  cancellation.check();
  Options chosen = options ? options->options : Options::defaults();
  if (std::ranges::count(chosen.custom_operators, "", &CustomOperator::version) > 0)
    chosen.set("cache", "false");
  return work(std::move(chosen));
}

oj_session* load(const ModelLocation& model, const oj_options* options) {
  return loading(options, [&](Options chosen) {
    log(LogLevel::Debug, "loading {} for the back end {}",
        model.path.empty() ? format("{} bytes", model.bytes.size()) : model.path, chosen.backend);
    return new oj_session(model, std::move(chosen));
  });
}

oj_value* dump(const ModelLocation& model, const oj_options* options, const char* stage) {
  return loading(options, [&](const Options& chosen) {
    return new_value(Tensor::scalar(dump_model(model, chosen, required(stage, "stage"))));
  });
}

ExportSettings settings_of(const oj_export_settings& given) {
  if (given.struct_size != sizeof given) {
    invalid_input("struct_size must be sizeof(oj_export_settings), {} in this library, but is {}",
                  sizeof given, given.struct_size);
  }
  const auto text = [](const char* value) { return std::string(value != nullptr ? value : ""); };
  if (given.threads < 0) invalid_input("the number of threads is negative");
  return {.output = required(given.output, "output"),
          .stage = text(given.stage),
          .tag = text(given.tag),
          .is_portable = given.portable,
          .threads = given.threads,
          .constants_output = text(given.constants_output),
          .small_constant_bytes = given.small_constant_bytes,
          .most_embedded_bytes = given.most_embedded_bytes,
          .assumed = map_to_vector(required(given.assumed, given.assumed_count, "assumed"), text)};
}

struct StatsSnapshot : oj_stats {
  explicit StatsSnapshot(SessionStats stats)
      : oj_stats{.cache_hit = stats.cache_hit,
                 .kernels_compiled = stats.kernels_compiled,
                 .variants = stats.variants,
                 .weight_bytes = stats.weight_bytes,
                 .workspace_bytes = stats.workspace_bytes,
                 .flops = stats.flops},
        source(std::move(stats)),
        phases(map_to_vector(source.load_seconds, [](const auto& phase) {
          return oj_named_real{phase.first.c_str(), phase.second};
        })) {
    load_seconds = phases.data();
    phase_count = phases.size();
  }

  SessionStats source;
  std::vector<oj_named_real> phases;
};

}  // namespace

oj_status* oj_session_load(const char* path, const oj_options* options, oj_session** session) {
  return create(session, [&] { return load(in_file(path, options), options); });
}

oj_status* oj_session_load_bytes(const void* bytes, size_t size, const oj_options* options,
                                 oj_session** session) {
  return create(session, [&] { return load(in_memory(bytes, size, options), options); });
}

void oj_session_free(oj_session* session) {
  if (session) session->release();
}

const oj_signature* oj_session_signature(const oj_session* session) {
  return session ? &session->description.signature : nullptr;
}

const oj_metadata* oj_session_metadata(const oj_session* session) {
  return session ? &session->description.metadata : nullptr;
}

const char* oj_session_backend(const oj_session* session) {
  return session ? session->session.backend() : nullptr;
}

oj_status* oj_session_signature_json(const oj_session* session, bool of_outputs, oj_value** text) {
  return create(text, [&] {
    const Signature& signature = required(session, "session")->session.signature();
    return new_value(Tensor::scalar(of_outputs ? output_signature_json(signature)
                                               : input_signature_json(signature)));
  });
}

const char* oj_session_digest(const oj_session* session) {
  return session ? session->session.digest().c_str() : nullptr;
}

int oj_session_threads(const oj_session* session) {
  if (session == nullptr) return 0;
  const int asked = session->session.options().threads;
  return threads_for(std::max(asked, 0));
}

oj_status* oj_session_stats(const oj_session* session, oj_stats** stats) {
  return create(stats, [&] {
    const RunCounts& counts = required(session, "session")->counts;
    const int64_t queued = count_queued(*session);
    auto* snapshot = new StatsSnapshot(session->session.stats());
    snapshot->runs = counts.ended;
    snapshot->errors = counts.errors;
    snapshot->runs_in_flight = counts.started - snapshot->runs;
    snapshot->runs_queued = queued;
    snapshot->run_seconds = 1e-9 * static_cast<double>(counts.nanoseconds);
    return snapshot;
  });
}

int64_t oj_session_trim(const oj_session* session) { return session ? session->session.trim() : 0; }

void oj_stats_free(oj_stats* stats) { delete static_cast<StatsSnapshot*>(stats); }

oj_status* oj_cache_warm(const char* path, const oj_options* options, oj_stats** stats) {
  return create(stats, [&] {
    return loading(options, [&](const Options& chosen) {
      return new StatsSnapshot(warm_cache(in_file(path, options), chosen));
    });
  });
}

oj_status* oj_dump(const char* path, const oj_options* options, const char* stage,
                   oj_value** text) {
  return create(text, [&] { return dump(in_file(path, options), options, stage); });
}

oj_status* oj_dump_bytes(const void* bytes, size_t size, const oj_options* options,
                         const char* stage, oj_value** text) {
  return create(text, [&] { return dump(in_memory(bytes, size, options), options, stage); });
}

oj_status* oj_export(const char* path, const oj_options* options,
                     const oj_export_settings* settings) {
  return guarded([&] {
    loading(options, [&](const Options& chosen) {
      export_model(in_file(path, options), chosen, settings_of(*required(settings, "settings")),
                   llvm_object_writer());
    });
  });
}
