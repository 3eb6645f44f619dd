#include "core/cache/entry.h"

#include <cstring>

#include "core/base/byte_order.h"
#include "core/base/error.h"
#include "core/cache/reading.h"
#include "core/cache/serialization.h"
#include "core/os/fork.h"
#include "core/os/pages.h"

namespace oj {
namespace {

/// This version covers the trailer and the label. The contents are versioned by the build id in the
/// key.
constexpr std::array<char, 16> kFormat{"onnxjit entry 2"};

/// The process's one mapping of a file, so that sessions that share weights also share page tables.
Bytes map_once(const File& file) {
  struct Mappings {
    ForkSafeMutex mutex;
    std::vector<std::pair<FileIdentity, std::weak_ptr<const std::byte>>> by_file;
  };
  static auto* const known = new Mappings;
  const FileIdentity identity = file.identity();
  const std::scoped_lock lock(known->mutex);
  std::erase_if(known->by_file, [](const auto& entry) { return entry.second.expired(); });
  for (const auto& [other, mapping] : known->by_file) {
    if (Bytes bytes{mapping.lock(), identity.size}; bytes.data && other == identity) return bytes;
  }
  Bytes bytes = file.map();
  prefer_huge_pages(bytes);
  known->by_file.emplace_back(identity, bytes.data);
  return bytes;
}

/// Converts to or from the file's form, which machines of either byte order may share.
Entry::Trailer little_endian(Entry::Trailer trailer) {
  for (Entry::Section* section : {&trailer.weights, &trailer.contents, &trailer.label})
    section->size = oj::little_endian(section->size);
  return trailer;
}

}  // namespace

// On NFS, a mapping raises SIGBUS once another host has evicted the file.
bool maps_weights(const File& file, int64_t size) {
  return size >= kLargeFile && file.storage() != FileStorage::Remote;
}

std::string Entry::tail(const Section& weights, const EntryContents& contents,
                        const EntryLabel& label) {
  const std::string contents_bytes = serialize(contents);
  const std::string label_bytes = serialize(label);
  const Trailer trailer{weights, Section::of(contents_bytes), Section::of(label_bytes), kFormat};
  return (contents_bytes + label_bytes).append(bytes_of(little_endian(trailer)));
}

Entry::Entry(std::unique_ptr<File> file) : file_(std::move(file)) {
  constexpr int64_t kTrailerSize = sizeof(Trailer);
  int64_t rest = file_->identity().size - kTrailerSize;
  if (rest < 0) run_failure("it is truncated");
  std::memcpy(&trailer_, read_range(*file_, rest, kTrailerSize).data.get(), kTrailerSize);
  trailer_ = little_endian(trailer_);
  if (trailer_.format != kFormat) run_failure("it is truncated, or of another format");
  for (const Section& section : {trailer_.weights, trailer_.contents, trailer_.label})
    rest = section.size >= 0 && section.size <= rest ? rest - section.size : -1;
  if (rest != 0) run_failure("its sections do not add up to its size");
  const int64_t offset = trailer_.weights.size + trailer_.contents.size;
  label_ = deserialize_label(read(trailer_.label, offset, "label").view());
}

Bytes Entry::read(const Section& section, int64_t offset, const char* what) const {
  Bytes bytes = read_range(*file_, offset, section.size);
  if (Section::of(bytes.view()).checksum != section.checksum)
    run_failure("the checksum of its {} is wrong", what);
  return bytes;
}

EntryContents Entry::contents() const {
  return deserialize_contents(read(trailer_.contents, trailer_.weights.size, "contents").view());
}

Bytes Entry::weight_block(const Index* index) const {
  if (!maps_weights(*file_, trailer_.weights.size)) return read(trailer_.weights, 0, "weights");
  Bytes mapped = map_once(*file_);
  if (mapped.size < trailer_.weights.size) run_failure("it is truncated");
  mapped.size = trailer_.weights.size;
  if (index == nullptr) return mapped;
  prefault(mapped);
  const auto compute = [&] { return Section::of(mapped.view()).checksum; };
  if (index->about_file(*file_, Index::Writers::None, "checksum of the weights", compute).digest !=
      trailer_.weights.checksum)
    run_failure("the checksum of its weights is wrong");
  return mapped;
}

WeightsByKey Entry::weights(const EntryContents& contents, const Index* index) const {
  const Bytes block = weight_block(index);
  if (contents.weight_keys.size() != contents.weight_sizes.size())
    run_failure("its list of weights is damaged");
  WeightsByKey weights;
  int64_t offset = 0;
  for (size_t i = 0; i < contents.weight_keys.size(); ++i) {
    const int64_t size = contents.weight_sizes[i];
    if (size < 0 || size > block.size - offset) run_failure("its weights are not all there");
    weights.emplace(contents.weight_keys[i], block.slice(offset, size));
    offset += round_up(size, kAlignment);
  }
  return weights;
}

}  // namespace oj
