#include "jit/engine/object_writer.h"

#include "jit/cpu/generate.h"
#include "jit/engine/cpu_backend.h"
#include "jit/engine/image_writer.h"

namespace oj {
namespace {

/// A lower level works in the vectors and tiles of the higher, which LLVM splits for it.
std::vector<Target> choose_levels(const Options& options, bool is_portable) {
  const std::string triple = library_triple(options.triple);
  // A library does not ask the system for permission to use AMX.
  if (!is_portable)
    return {emit::find_target(options.cpu.empty() ? "" : triple, options.cpu).without("amx-")};
  if (triple.starts_with("aarch64")) return {emit::find_target(triple, "generic")};
  const bool is_x86 = triple.starts_with("x86");
  const Target best = emit::find_target(triple, is_x86 ? "x86-64-v3" : "z14");
  Target least = best;
  least.cpu = is_x86 ? "x86-64" : "z196";
  least.features = emit::find_target(triple, least.cpu).features;
  return {best, least};
}

class LlvmObjectWriter : public ObjectWriter {
 public:
  std::vector<BackendRef> levels(const Options& options, bool is_portable) const override {
    return map_to_vector(choose_levels(options, is_portable), cpu_backend_for);
  }

  std::string write(const std::vector<BackendRef>& levels, std::span<const Kernel> kernels,
                    std::span<const KernelInfo> names, const ImageContent& image,
                    int64_t weight_bytes, std::string_view form) const override {
    // The entry points have to run on every CPU.
    const Target& least = *levels.back()->target();
    emit::Module module(least);
    std::vector<std::string> symbols;
    for (const BackendRef& level : levels) {
      module.switch_target(*level->target());
      for (size_t i = 0; i < kernels.size(); ++i) {
        generate_kernel(module, kernels[i], names[i].symbol);
        symbols.push_back(level->target()->cpu + "." + names[i].symbol);
      }
    }
    module.switch_target(least);
    add_image(module, image, symbols);
    if (form.empty()) return compile_before_weights(module, weight_bytes);
    return form == "llvm" ? module.llvm_text() : module.assembly();
  }
};

}  // namespace

const ObjectWriter& llvm_object_writer() {
  static const LlvmObjectWriter kWriter;
  return kWriter;
}

}  // namespace oj
