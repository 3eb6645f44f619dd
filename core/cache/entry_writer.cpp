#include "core/cache/entry_writer.h"

#include <set>

#include "core/cache/layout.h"
#include "core/cache/reading.h"
#include "core/cache/serialization.h"

namespace oj {

EntryWriter::EntryWriter(const Cache& cache, EntryLabel label, const std::vector<Digest>& keys,
                         const std::vector<int64_t>& sizes)
    : cache_(cache), label_(std::move(label)) {
  if (offsets_of_weights(sizes).back() >= kLargeFile) {
    // Another process may be packing the same weights for other options.
    lock_ = cache_.lock(label_.key.build_prefix());
    find_stored(keys, sizes);
  }
  for (size_t i = 0; i < keys.size(); ++i) {
    if (stored_.contains(keys[i])) continue;
    packed_.weight_keys.push_back(keys[i]);
    packed_.weight_sizes.push_back(sizes[i]);
  }
  const int64_t bytes = offsets_of_weights(packed_.weight_sizes).back();
  if (bytes < kLargeFile) {
    lock_.reset();
    return;
  }
  bytes_done_ = std::vector<std::atomic<int64_t>>(chunk_count(bytes));
  checksums_.resize(bytes_done_.size(), checksum(""));
  try {
    draft_ = cache_.folder().start(weights_label().key.name(), kWeightsFile, bytes);
  } catch (const std::exception&) {
    failure_ = std::current_exception();
  }
}

void EntryWriter::find_stored(const std::vector<Digest>& keys, const std::vector<int64_t>& sizes) {
  int64_t needed = 0;
  const std::set<Digest> wanted(keys.begin(), keys.end());
  const auto is_missing = [&](const Digest& key) {
    return wanted.contains(key) && !stored_.contains(key);
  };
  for (const std::filesystem::path& path :
       cache_.folder().search(label_.key.build_prefix(), kWeightsFile)) {
    // A file that holds few of the missing weights is not worth mapping in every session.
    const auto is_useful = [&](const EntryLabel& label, const EntryContents& contents) {
      int64_t bytes = 0;
      for (size_t i = 0; i < contents.weight_keys.size(); ++i)
        bytes += is_missing(contents.weight_keys[i]) ? contents.weight_sizes.at(i) : 0;
      return label.key.model == label_.key.model && label.key.build == label_.key.build &&
             bytes >= std::min(kLargeFile, offsets_of_weights(contents.weight_sizes).back() / 2);
    };
    if (std::optional<Cache::WeightFile> file = cache_.read_weights(path, is_useful)) {
      for (const auto& [key, bytes] : file->weights) needed += bytes.size;
      stored_.merge(file->weights);
      weight_files_.push_back(file->key);
    }
  }
  // Those files may hold much that this entry has no use for, and all has to fit at once.
  for (size_t i = 0; i < keys.size(); ++i) needed += stored_.contains(keys[i]) ? 0 : sizes[i];
  if (cache_.folder().can_hold(needed)) return;
  stored_.clear();
  weight_files_.clear();
}

// A weight file is named after its weights' keys, in the place of an entry's options.
EntryLabel EntryWriter::weights_label() const {
  const CacheKey key{label_.key.model, label_.key.build,
                     hash_digests(packed_.weight_keys, cache_.hash())};
  return {.key = key, .model = label_.model, .cpu = label_.cpu};
}

void EntryWriter::add_packed(const Bytes& block, int64_t offset, int64_t size) {
  for (const int64_t end = offset + size; draft_ && offset < end;) {
    const int64_t start = offset / kHashChunk * kHashChunk;
    const int64_t length = std::min(kHashChunk, block.size - start);
    const int64_t part = std::min(end, start + length) - offset;
    if ((bytes_done_[start / kHashChunk] += part) == length)
      write_chunk(block.slice(start, length), start);
    offset += part;
  }
}

// A disk error must not end the load, so it is kept for `finish` to report.
void EntryWriter::write_chunk(const Bytes& chunk, int64_t offset) try {
  checksums_[offset / kHashChunk] = checksum(chunk.view());
  draft_->write(chunk.view(), offset);
} catch (const std::system_error&) {
  const std::scoped_lock lock(failing_);
  failure_ = std::current_exception();
}

void EntryWriter::publish_weights(Bytes block, Artifact& artifact) {
  const int64_t size = block.size;
  const EntryLabel label = weights_label();
  draft_->write(Entry::tail({size, hash_digests(checksums_, checksum)}, packed_, label), size);
  std::unique_ptr<File> file = draft_->publish();
  lock_.reset();
  weight_files_.push_back(label.key);
  if (!maps_weights(*file, size)) return;
  const WeightsByKey mapped = Entry(std::move(file)).weights(packed_, /*index=*/nullptr);
  for (PackedWeight& weight : artifact.weights) {
    if (mapped.contains(weight.key)) weight.bytes = mapped.at(weight.key);
  }
  block = {};
  prefault({mapped.at(packed_.weight_keys.front()).data, size});
}

void EntryWriter::finish(Bytes block, Artifact& artifact) try {
  if (failure_) std::rethrow_exception(failure_);
  if (draft_) publish_weights(std::exchange(block, {}), artifact);
  const std::string_view own = draft_ ? "" : block.view();
  EntryContents contents = draft_ ? EntryContents() : packed_;
  contents.weight_files = weight_files_;
  contents.artifact = serialize_code(artifact);
  label_.features = artifact.code.front().features;
  cache_.folder().publish(label_.key.name(), kEntryFile,
                          {own, Entry::tail(Entry::Section::of(own), contents, label_)});
  // Marking the weights last has eviction remove an entry before the weights that it needs.
  for (const CacheKey& file : weight_files_) {
    if (cache_.folder().search(file.name(), kWeightsFile).empty())
      run_failure("the cache-size is too small for this model's weights and code together");
    cache_.folder().mark_used(cache_file(cache_.folder().path(), file.name(), kWeightsFile));
  }
  cache_.report_stored(label_);
} catch (const std::exception& error) {
  cache_.report_unwritable(error);
}

}  // namespace oj
