#include "core/cache/entry.h"

#include <cstring>

#include "core/base/error.h"
#include "core/cache/layout.h"
#include "core/cache/reading.h"
#include "core/cache/serialization.h"
#include "core/os/pages.h"

namespace oj {
namespace {

/// The version is of the trailer and the label. That of the code is the build, in the key.
constexpr std::array<char, 16> kFormat{"onnxjit entry 2"};

Digest section_checksum(std::string_view bytes) { return hash_in_chunks(bytes, checksum); }

Entry::Section describe(std::string_view bytes) {
  return {std::ssize(bytes), section_checksum(bytes)};
}

/// On NFS, a mapping raises SIGBUS once another host has evicted the entry.
bool maps_weights(const File& file, int64_t size) {
  return size >= kLargeFile && file.storage() != FileStorage::Remote;
}

}  // namespace

void write_entry(const CacheFolder& folder, const EntryLabel& label, Artifact& artifact) {
  const std::string_view weights = artifact.weights.view();
  const std::string code = serialize_code(artifact);
  const std::string label_bytes = serialize(label);
  const Entry::Trailer trailer{describe(weights), describe(code), describe(label_bytes), kFormat};
  const std::unique_ptr<File> file =
      folder.publish(label.key.name(), kEntryFile, {weights, code, label_bytes, bytes_of(trailer)});
  if (!maps_weights(*file, trailer.weights.size)) return;
  artifact.weights = file->map().slice(0, trailer.weights.size);
  prefer_huge_pages(artifact.weights);
  prefault(artifact.weights);
}

Entry::Entry(std::unique_ptr<File> file) : file_(std::move(file)) {
  constexpr int64_t kTrailerSize = sizeof(Trailer);
  int64_t rest = file_->identity().size - kTrailerSize;
  if (rest < 0) run_failure("it is truncated");
  std::memcpy(&trailer_, read_range(*file_, rest, kTrailerSize).data.get(), kTrailerSize);
  if (trailer_.format != kFormat) run_failure("it is truncated, or of another format");
  for (const Section& section : {trailer_.weights, trailer_.code, trailer_.label})
    rest = section.size >= 0 && section.size <= rest ? rest - section.size : -1;
  if (rest != 0) run_failure("its sections do not add up to its size");
  const int64_t offset = trailer_.weights.size + trailer_.code.size;
  label_ = deserialize_label(read(trailer_.label, offset, "label").view());
}

Bytes Entry::read(const Section& section, int64_t offset, const char* what) const {
  Bytes bytes = read_range(*file_, offset, section.size);
  if (section_checksum(bytes.view()) != section.checksum)
    run_failure("the checksum of its {} is wrong", what);
  return bytes;
}

Bytes Entry::weights(const Index& index) const {
  if (!maps_weights(*file_, trailer_.weights.size)) return read(trailer_.weights, 0, "weights");
  Bytes mapped = file_->map();
  if (mapped.size < trailer_.weights.size) run_failure("it is truncated");
  mapped.size = trailer_.weights.size;
  prefer_huge_pages(mapped);
  prefault(mapped);
  const auto compute = [&] { return section_checksum(mapped.view()); };
  const Digest found =
      index.about_file(*file_, Index::Writers::None, "checksum of the weights", compute).digest;
  if (found != trailer_.weights.checksum) run_failure("the checksum of its weights is wrong");
  return mapped;
}

Artifact Entry::artifact(const Index& index) const {
  Artifact artifact = deserialize_code(read(trailer_.code, trailer_.weights.size, "code").view());
  artifact.weights = weights(index);
  return artifact;
}

}  // namespace oj
