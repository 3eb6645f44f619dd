#include "bindings/c/loading.h"
#include "bindings/c/run.h"
#include "core/tuner/tuner.h"

using namespace oj;
using namespace oj::c;

namespace {

constexpr double kUsualSeconds = 60;

oj_tuning to_c(const TuningReport& x) {
  return {x.candidates, x.tried, x.rejected, x.changed, x.seconds_before, x.seconds_after};
}

oj_tuning tune(const ModelLocation& model, const oj_options* options,
               std::span<const oj_value* const> inputs, const oj_tune_options* given) {
  const oj_tune_options how =
      given != nullptr ? *given : oj_tune_options{.struct_size = sizeof how};
  if (how.struct_size != sizeof how) {
    invalid_input("struct_size must be sizeof(oj_tune_options), {} in this library, but is {}",
                  sizeof how, how.struct_size);
  }
  const StopConditions stop = options ? options->stop.conditions() : StopConditions();
  return loading(options, [&](const Options& chosen) {
    Tuner tuner(model, chosen, how.seconds == 0 ? kUsualSeconds : how.seconds, stop);
    std::vector<Datum> storage;
    const auto data =
        ordered_inputs(Description(tuner.signature()), inputs, how.input_names, storage);
    return to_c(tuner.tune(data, [&](const TuningReport& report) {
      const oj_tuning so_far = to_c(report);
      if (how.on_progress != nullptr) how.on_progress(how.context, &so_far);
    }));
  });
}

}  // namespace

oj_status* oj_tune(const char* path, const oj_options* options, const oj_value* const* inputs,
                   size_t input_count, const oj_tune_options* how, oj_tuning* result) {
  return guarded([&] {
    oj_tuning& out = *required(result, "result");
    out = tune(in_file(path, options), options, required(inputs, input_count, "inputs"), how);
  });
}

oj_status* oj_tune_bytes(const void* bytes, size_t size, const oj_options* options,
                         const oj_value* const* inputs, size_t input_count,
                         const oj_tune_options* how, oj_tuning* result) {
  return guarded([&] {
    oj_tuning& out = *required(result, "result");
    out = tune(in_memory(bytes, size, options), options, required(inputs, input_count, "inputs"),
               how);
  });
}
