#include "core/export/exporter.h"

#include <cstdio>
#include <cstring>

#include "core/base/byte_order.h"
#include "core/cache/chunked_hash.h"
#include "core/compile/confinement.h"
#include "core/compile/placement_report.h"
#include "core/export/abi/signature_json.h"
#include "core/export/final_schedule.h"
#include "core/os/fork.h"
#include "core/runtime/float_mode.h"
#include "core/runtime/serialization.h"

namespace oj {
namespace {

/// The weights in the byte order of `target`.
Bytes pack_for(const Target& target, const Compiler& compiler, std::vector<Weight> weights) {
  const auto dtypes =
      map_to_vector(weights, [](const Weight& weight) { return weight.value.dtype(); });
  Packer packer =
      compiler.packer(map_to_vector(weights, [](const Weight& weight) { return weight.value; }));
  weights.clear();
  packer.run();
  if (target.triple.starts_with("s390x") == kIsBigEndian) return packer.block();
  for (size_t i = 0; i < dtypes.size(); ++i) {
    const Bytes weight = packer.weight(i);
    swap_byte_order(dtypes[i], std::span(const_cast<std::byte*>(weight.data.get()), weight.size));
  }
  return packer.block();
}

bool stores_constants_apart(const Program& program, const ExportSettings& settings) {
  int64_t bytes = 0;
  for (const int64_t size : program.weight_sizes)
    bytes += size > settings.small_constant_bytes ? size : 0;
  return !settings.constants_output.empty() && bytes > settings.most_embedded_bytes;
}

void write_file(const std::string& path, std::initializer_list<std::string_view> parts) {
  std::FILE* const file = std::fopen(path.c_str(), "we");
  bool is_written = file != nullptr;
  for (const std::string_view part : parts)
    is_written = is_written && std::fwrite(part.data(), 1, part.size(), file) == part.size();
  if (file != nullptr && std::fclose(file) != 0) is_written = false;
  if (!is_written) run_failure("cannot write '{}': {}", path, std::strerror(errno));
}

void write_constants_file(const std::string& path, const Bytes& weights, Manifest& manifest) {
  manifest.constants_file = path.substr(path.rfind('/') + 1);
  manifest.constants_stamp = to_hex(hash_in_chunks(weights.view(), jit().hash));
  write_file(path, {weights.view(), manifest.constants_stamp});
}

void write_export(const ModelLocation& model, const Options& options,
                  const ExportSettings& settings, const ObjectWriter& writer) {
  const DefaultFloatMode float_mode;
  const std::vector<BackendRef> levels = writer.levels(options, settings.is_portable);
  const PlacementPolicy policy = PlacementPolicy::of_library(options, levels.front());
  const Compiler compiler(options, policy);
  const auto report = [&](const Program& program) { report_placement(program, policy, options); };
  ModelSource source(model, options.base_dir, nullptr);
  if (!settings.stage.empty() && !contains(levels.front()->text_forms(), settings.stage))
    return write_file(settings.output, {compiler.dump(source.parse(), settings.stage, report)});
  if (!options.custom_operators.empty())
    unsupported("a library cannot call a session's own operators");

  Schedule schedule =
      make_final_schedule(compiler, source, assumptions_of(options), settings.assumed);
  Program& program = schedule.program;
  warn_of_empty_stage(options.instrumentation, program);
  report(program);
  program.placement.clear();
  const auto features_of = [](const BackendRef& level) { return level->target()->features; };
  ImageContent image{.tag = settings.tag,
                     .input_signature = input_signature_json(program.signature),
                     .output_signature = output_signature_json(program.signature),
                     .manifest = {.program = serialize(program),
                                  .levels = map_to_vector(levels, features_of),
                                  .weight_bytes = weight_bytes(program),
                                  .threads = settings.threads,
                                  .instrumentation = options.instrumentation}};
  Bytes weights;
  if (settings.stage.empty()) {
    weights = pack_for(*levels.front()->target(), compiler, std::move(schedule.weights));
    if (stores_constants_apart(program, settings))
      write_constants_file(settings.constants_output, std::exchange(weights, {}), image.manifest);
  }
  write_file(settings.output,
             {writer.write(levels, schedule.kernels[kJit], program.backends[kJit].kernels, image,
                           weights.size, settings.stage),
              weights.view()});
}

}  // namespace

void export_model(const ModelLocation& model, const Options& chosen, const ExportSettings& settings,
                  const ObjectWriter& writer) {
  const ForkDelay delay;
  const Options options = resolve_options(chosen);
  compile_within(options, [&] { write_export(model, options, settings, writer); });
}

}  // namespace oj
