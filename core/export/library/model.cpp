#include "core/export/library/model.h"

#include <cstdlib>
#include <cstring>

#include "core/base/malloc_block.h"
#include "core/os/cpu_features.h"
#include "core/os/file.h"
#include "core/os/fork.h"
#include "core/os/pages.h"
#include "core/os/shared_library.h"
#include "core/runtime/host_executable.h"
#include "core/runtime/serialization.h"
#include "core/runtime/thread_pool.h"

namespace oj {

// These routines need RE2, which a library does not carry. The exporter refuses their models.
std::span<const RoutineEntry> patterns_routines() { return {}; }

namespace {

size_t best_level(const Manifest& manifest) {
  std::vector<std::string> missing;
  for (size_t level = 0; level < manifest.levels.size(); ++level) {
    missing = manifest.levels[level];
    std::erase_if(missing, std::not_fn(cpu_lacks));
    if (missing.empty()) return level;
  }
  unsupported("the model was compiled for CPU features that this machine lacks: {}", join(missing));
}

std::vector<std::string> constants_folders(const ModelImage& image) {
  if (const char* chosen = std::getenv("OM_CONSTANT_PATH"); chosen != nullptr && *chosen != '\0')
    return {std::string(chosen) + "/"};
  const std::string path = SharedLibrary::path_of(&image);
  return {"./", path.substr(0, path.rfind('/') + 1)};
}

/// Mapped, so that processes share it, unless another host could take it away.
Bytes content_of(const File& file) {
  const int64_t size = file.identity().size;
  if (size > 0 && file.storage() != FileStorage::Remote) return file.map();
  const std::shared_ptr<std::byte> block = allocate_pages(size);
  file.read(0, {block.get(), static_cast<size_t>(size)});
  return {block, size};
}

Bytes map_constants(const ModelImage& image, const Manifest& manifest) {
  std::vector<std::string> tried;
  for (const std::string& folder : constants_folders(image)) {
    const std::string path = folder + manifest.constants_file;
    try {
      const Bytes file = content_of(File(path));
      if (file.size == manifest.weight_bytes + std::ssize(manifest.constants_stamp) &&
          file.view().ends_with(manifest.constants_stamp)) {
        prefer_huge_pages(file);
        return file.slice(0, manifest.weight_bytes);
      }
      tried.push_back(format("'{}', which is from another compilation", path));
    } catch (const std::system_error&) {
      tried.push_back(format("'{}'", path));
    }
  }
  throw std::system_error(
      ENOENT, std::generic_category(),
      format("set OM_CONSTANT_PATH to the folder of the model's constants; tried {}",
             join(tried, " and ")));
}

/// A library is mapped in small pages, which slow a large model by a sixth. So its weights move to
/// huge ones, a piece at a time, and the pages that they leave are given up.
Bytes embedded_weights(const ModelImage& image, const Manifest& manifest) {
  constexpr int64_t kPiece = 4 << 20;
  const int64_t size = manifest.weight_bytes;
  if (size < kPiece) return Bytes::borrow({image.weights, static_cast<size_t>(size)});
  const std::shared_ptr<std::byte> block = allocate_pages(size);
  for (int64_t done = 0; done < size; done += kPiece) {
    const std::string_view piece(image.weights + done, std::min(kPiece, size - done));
    std::memcpy(block.get() + done, piece.data(), piece.size());
    drop_file_pages(piece);
  }
  return {block, size};
}

Executor make_executor(const ModelImage& image, const Manifest& manifest) {
  Artifact artifact{.program = deserialize_program(manifest.program)};
  const std::vector<int64_t>& sizes = artifact.program.weight_sizes;
  const size_t count = artifact.program.backends.front().kernels.size();
  const KernelFunction* const first = image.kernels + best_level(manifest) * count;
  artifact.code = {
      {.loaded = std::make_shared<NativeExecutable>(std::vector(first, first + count))}};
  const Bytes weights = manifest.constants_file.empty() ? embedded_weights(image, manifest)
                                                        : map_constants(image, manifest);
  const std::vector<int64_t> offsets = offsets_of_weights(sizes);
  for (size_t i = 0; i < sizes.size(); ++i)
    artifact.weights.push_back({.bytes = weights.slice(offsets[i], sizes[i])});
  return Executor(std::move(artifact));
}

int count_threads(int compiled_for) {
  if (compiled_for == 1) return 1;
  int64_t threads = compiled_for;
  for (const char* variable : {"OMP_NUM_THREADS", "ONNXJIT_THREADS"}) {
    const char* value = std::getenv(variable);
    if (const int64_t asked = value != nullptr ? std::strtoll(value, nullptr, 10) : 0; asked > 0)
      threads = asked;
  }
  return threads_for(threads);
}

/// A program that links object files may have several models over one copy of this runtime.
struct LoadedModel {
  const ModelImage* image;
  std::shared_ptr<const Model> model;
  std::unique_ptr<LoadedModel> next;
};

// Neither is ever destroyed, since other threads may be running a model while the process exits.
ForkSafeMutex loaded_mutex;
LoadedModel* loaded = nullptr;

[[gnu::destructor]] void unload_models() {
  const std::unique_lock lock(loaded_mutex, std::try_to_lock);
  if (lock) delete std::exchange(loaded, nullptr);
}

}  // namespace

Model::Model(const ModelImage& image)
    : manifest_(deserialize_manifest({image.manifest, static_cast<size_t>(image.manifest_size)})),
      executor_(make_executor(image, manifest_)),
      threads_(count_threads(manifest_.threads)) {
  std::string().swap(manifest_.program);
  allocate_freeable_blocks();
}

std::shared_ptr<const Model> Model::of(const ModelImage& image) {
  const std::scoped_lock lock(loaded_mutex);
  for (const LoadedModel* entry = loaded; entry != nullptr; entry = entry->next.get()) {
    if (entry->image == &image) return entry->model;
  }
  auto model = std::make_shared<const Model>(image);
  loaded = new LoadedModel{&image, model, std::unique_ptr<LoadedModel>(loaded)};
  return model;
}

std::vector<Datum> Model::run(std::span<const Datum> inputs) const try {
  RunOptions options;
  if (manifest_.instrumentation.is_on()) options.instrumentation = &manifest_.instrumentation;
  return executor_.run(inputs, threads_, options);
} catch (const VariantNeeded& needed) {
  if (needed.site == kUnusualSizes) invalid_input("{}", needed.origin);
  invalid_input("{}: the value {} is not the one that --assume gave when the model was compiled",
                needed.origin, bracketed(needed.value.reals()));
}

}  // namespace oj
