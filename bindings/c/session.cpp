#include <algorithm>

#include "bindings/c/boundary.h"
#include "bindings/c/handles.h"
#include "bindings/c/loading.h"
#include "bindings/c/run.h"
#include "core/base/util.h"
#include "core/export/abi/signature_json.h"
#include "core/os/log.h"
#include "core/runtime/thread_pool.h"
#include "core/session/loader.h"
#include "jit/engine/object_writer.h"

using namespace oj;
using namespace oj::c;

namespace {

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

/// A library takes tuned plans only on request, so that it does not depend on a cache by surprise.
Options for_export(const ModelLocation& model, const Options& chosen,
                   const ExportSettings& settings) {
  Options options = resolve_options(chosen);
  if (!options.tuned.value_or(false)) return chosen;
  if (settings.is_portable)
    options.cpu = llvm_object_writer().levels(options, true).front()->target()->cpu;
  options.backend = "cpu";
  Options tuned = chosen;
  tuned.tuning = with_stored_tuning(model, options).tuning;
  if (tuned.tuning.winners.empty()) {
    log(LogLevel::Warning,
        "the cache has no tuned plans for these options: run `onnxjit tune --mcpu={}`",
        options.cpu.empty() ? "native" : options.cpu);
  }
  return tuned;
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
      const ModelLocation model = in_file(path, options);
      const ExportSettings how = settings_of(*required(settings, "settings"));
      export_model(model, for_export(model, chosen, how), how, llvm_object_writer());
    });
  });
}
