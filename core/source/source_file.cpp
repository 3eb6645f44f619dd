#include "core/source/source_file.h"

#include <system_error>

#include "core/base/error.h"
#include "core/cache/cache.h"

namespace oj {
namespace {

constexpr int64_t kLargestCopyInMemory = 16 << 20;

/// Absent if the file cannot be mapped.
std::optional<WatchedFile> watch(const File& file, const std::string& path) try {
  return WatchedFile(file, path);
} catch (const std::system_error&) {
  return std::nullopt;
}

FileContent content_of(const WatchedFile& file) {
  return {file.identity().size,
          [file](int64_t offset, int64_t length) { return file.read(offset, length); },
          [file](int64_t offset, std::span<std::byte> target) { file.read(offset, target); }};
}

}  // namespace

SourceFile::SourceFile(const std::string& path, Cache* cache) : cache_(cache) {
  const File file(path);
  if (cache != nullptr) cache->folder().restrict_to(file);
  const FileIdentity identity = file.identity();
  if (identity.size >= kLargeFile) file_ = watch(file, path);
  if (!file_) {
    bytes_ = file.read_all();
    // A pipe has no size, and its time follows its writer.
    if (identity.size > 0) check_unwritten(file, identity, path);
  }
  size_ = file_ ? file_->identity().size : bytes_.size;
}

Index::FileDigest SourceFile::recall(std::string_view question,
                                     FunctionRef<Digest()> compute) const {
  const std::unique_ptr<File> file = cache_ != nullptr ? file_.value().reopen() : nullptr;
  if (!file) return {compute()};
  const Index::FileDigest answer =
      cache_->index().about_file(*file, Index::Writers::Anyone, question, compute);
  file_.value().check(*file);
  return answer;
}

const Digest& SourceFile::digest() {
  if (digest_) return *digest_;
  if (!file_) return digest_.emplace(hash_in_chunks(bytes_.view(), cache_->hash()));
  const WatchedFile& file = *file_;
  const auto [digest, is_lasting] =
      recall("digest of synced pages", [&] { return file.digest(cache_->hash()); });
  digest_is_lasting_ = is_lasting;
  return digest_.emplace(digest);
}

const Digest& SourceFile::checksum() {
  if (checksum_) return *checksum_;
  if (!file_) return checksum_.emplace(BlockChecksums::of(bytes_.view()));
  const WatchedFile& file = *file_;
  return checksum_.emplace(
      recall("checksum of synced pages", [&] { return file.checksum(); }).digest);
}

bool SourceFile::has_content(const WatchedFile& file) const try {
  if (!digest_) return file.refreshed().checksum() == checksum_;
  const std::unique_ptr<File> reopened = digest_is_lasting_ ? file.reopen() : nullptr;
  if (reopened && file_ && reopened->identity() == file_->identity()) return true;
  return file.digest(cache_->hash()) == digest_;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::Run) throw;
  return false;
}

std::optional<FileContent> SourceFile::content() const {
  if (!file_ && !copy_) return FileContent::of(bytes_);
  if (file_ && !is_retained_) return content_of(*file_);
  if (copy_ && has_content(*copy_)) return content_of(*copy_);
  if (copy_ && digest_) cache_->discard_source(*digest_);
  if (!file_) return std::nullopt;
  // It may have been touched, or written again with the same content.
  const WatchedFile file = file_->refreshed();
  return has_content(file) ? std::optional(content_of(file)) : std::nullopt;
}

bool SourceFile::is_intact() const {
  // Once it is retained, `content` makes this check.
  return !file_ || !digest_ || is_retained_ || has_content(*file_);
}

void SourceFile::copy_to_cache() {
  const std::string path = cache_->keep_source(digest(), file_ ? file_->mapping() : bytes_);
  try {
    if (!path.empty()) copy_.emplace(File(path), path);
  } catch (const std::system_error&) {
    return;  // It has been evicted already.
  }
  if (file_ || !copy_) return;
  // With no file to fall back on, the copy has to be sound now, and safe from other hosts.
  const bool is_sound = has_content(*copy_);
  if (!is_sound) cache_->discard_source(digest());
  if (!is_sound || copy_->storage() == FileStorage::Remote) copy_.reset();
}

void SourceFile::retain(bool may_use_cache) {
  checksum();
  if (may_use_cache && size_ >= kLargeFile) copy_to_cache();
  if (!file_) {
    bytes_ = copy_ ? Bytes() : Bytes::copy_of(bytes_.view());
  } else if (!copy_ && size_ <= kLargestCopyInMemory) {
    bytes_ = file_->read(0, size_);
    if (!is_intact()) run_failure("the model's file was changed while it was being loaded");
    file_.reset();
  }
  is_retained_ = true;
}

}  // namespace oj
