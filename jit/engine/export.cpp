#include "jit/engine/export.h"

#include <bit>
#include <cstdio>
#include <cstring>

#include "core/compile/confinement.h"
#include "core/compile/placement_report.h"
#include "core/config/config_file.h"
#include "core/export/abi/signature_json.h"
#include "core/export/final_schedule.h"
#include "core/os/fork.h"
#include "core/runtime/byte_order.h"
#include "core/runtime/float_mode.h"
#include "core/runtime/serialization.h"
#include "jit/cpu/generate.h"
#include "jit/engine/blake3.h"
#include "jit/engine/image_writer.h"

namespace oj {
namespace {

/// The CPUs that the library has code for, the best first. They share one program and one packing,
/// so the later ones work in the vectors and tiles of the first, which LLVM splits for them.
std::vector<Target> choose_levels(const Options& options, bool is_portable) {
  const std::string triple = library_triple(options.triple);
  if (!is_portable) return {emit::find_target(options.cpu.empty() ? "" : triple, options.cpu)};
  if (triple.starts_with("aarch64")) return {emit::find_target(triple, "generic")};
  const bool is_x86 = triple.starts_with("x86");
  const Target best = emit::find_target(triple, is_x86 ? "x86-64-v3" : "z14");
  Target least = best;
  least.cpu = is_x86 ? "x86-64" : "z196";
  least.features = emit::find_target(triple, least.cpu).features;
  return {best, least};
}

/// Returns the symbols of the kernels of all levels, as ModelImage lists them.
std::vector<std::string> generate_levels(emit::Module& module, const Plan& plan,
                                         const std::vector<Target>& levels) {
  std::vector<std::string> symbols;
  for (const Target& level : levels) {
    module.switch_target(level);
    for (size_t i = 0; i < plan.kernels.size(); ++i) {
      if (plan_launch(plan.kernels[i], level) != plan_launch(plan.kernels[i], levels.front()))
        internal_error("{} divides otherwise on {}", plan.program.kernels[i], level.cpu);
      generate_kernel(module, plan.kernels[i], plan.program.kernels[i]);
      symbols.push_back(level.cpu + "." + plan.program.kernels[i]);
    }
  }
  module.switch_target(levels.back());
  return symbols;
}

Bytes pack_for(Plan& plan, const Target& target) {
  if (target.triple.starts_with("s390x") == (std::endian::native == std::endian::big))
    return pack_weights(std::move(plan.weights), plan.weight_bytes);
  Bytes weights = pack_weights(plan.weights, plan.weight_bytes);
  for (const Weight& weight : plan.weights) {
    auto* const first = const_cast<std::byte*>(weights.data.get()) + weight.offset;
    visit_word(weight.value.dtype(), [&, end = first + weight.bytes()](auto word) {
      for (std::byte* next = first; next != end; next += sizeof word)
        std::reverse(next, next + sizeof word);
    });
  }
  return weights;
}

bool stores_constants_apart(const Plan& plan, const ExportSettings& settings) {
  int64_t bytes = 0;
  for (const Weight& weight : plan.weights)
    bytes += weight.bytes() > settings.small_constant_bytes ? weight.bytes() : 0;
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

/// Moves the weights to a file of their own if they belong there, and returns those that stay.
Bytes place_weights(Plan& plan, const Target& target, const ExportSettings& settings,
                    Manifest& manifest) {
  const bool are_apart = stores_constants_apart(plan, settings);
  Bytes weights = pack_for(plan, target);
  if (!are_apart) return weights;
  const std::string& path = settings.constants_output;
  manifest.constants_file = path.substr(path.rfind('/') + 1);
  manifest.constants_stamp = to_hex(hash_in_chunks(weights.view(), blake3));
  write_file(path, {weights.view(), manifest.constants_stamp});
  return {};
}

void write_export(const ModelLocation& model, const Options& options,
                  const ExportSettings& settings) {
  const DefaultFloatMode float_mode;
  const PlacementPolicy policy = PlacementPolicy::of_library(options);
  const std::vector<Target> levels = choose_levels(options, settings.is_portable);
  const std::shared_ptr<const Backend> backend = find_backend("cpu");
  const Compiler compiler(*backend, options, policy, levels.front());
  ModelSource source(model, options.base_dir, nullptr);
  if (!settings.stage.empty() && settings.stage != "llvm" && settings.stage != "asm")
    return write_file(settings.output, {compiler.dump(source, settings.stage)});

  Plan plan = make_final_plan(compiler, source, assumptions_of(options), settings.assumed);
  warn_of_empty_stage(options.instrumentation, plan.program);
  report_placement(plan.program, policy, options);
  plan.program.placement.clear();
  ImageContent image{.tag = settings.tag,
                     .input_signature = input_signature_json(plan.program.signature),
                     .output_signature = output_signature_json(plan.program.signature),
                     .manifest = {.program = serialize(plan.program),
                                  .levels = map_to_vector(
                                      levels, [](const Target& level) { return level.features; }),
                                  .weight_bytes = plan.weight_bytes,
                                  .threads = settings.threads,
                                  .instrumentation = options.instrumentation}};
  const Bytes weights = settings.stage.empty()
                            ? place_weights(plan, levels.front(), settings, image.manifest)
                            : Bytes();
  // The entry points have to run on every CPU.
  emit::Module module(levels.back());
  image.kernels = generate_levels(module, plan, levels);
  add_image(module, image);
  if (settings.stage.empty())
    return write_file(settings.output,
                      {compile_before_weights(module, weights.size), weights.view()});
  write_file(settings.output, {settings.stage == "llvm" ? module.llvm_text() : module.assembly()});
}

}  // namespace

void export_model(const ModelLocation& model, const Options& chosen,
                  const ExportSettings& settings) {
  const ForkDelay delay;
  const Options options = with_config_file(chosen);
  compile_within(options.limits, [&] { write_export(model, options, settings); });
}

}  // namespace oj
