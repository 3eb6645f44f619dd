#include "core/session/source_file.h"

#include "core/cache/cache.h"

namespace oj {
namespace {

constexpr int64_t kLargestCopyInMemory = 16 << 20;

}  // namespace

SourceFile::SourceFile(const std::string& path, const Cache* cache)
    : cache_(cache), file_(std::make_unique<File>(path)), identity_(file_->identity()) {
  if (identity_.size >= kLargeFile) return;
  bytes_ = Bytes::copy_of(file_->map().view());
  file_.reset();
}

HashFunction SourceFile::hash() const { return cache_ != nullptr ? cache_->hash() : checksum; }

const Digest& SourceFile::digest() {
  if (digest_) return *digest_;
  const auto compute = [&] {
    return hash_in_chunks((file_ ? file_->map() : bytes_).view(), hash());
  };
  return digest_.emplace(cache_ != nullptr && file_
                             ? cache_->index().about_file(*file_, "digest", compute)
                             : compute());
}

std::optional<Bytes> SourceFile::content_of(const File& file) const {
  Bytes mapped = file.map();
  // Renaming or deleting a file changes its identity too, so it is the digest that decides.
  if (!digest_ || file.identity() == identity_ || hash_in_chunks(mapped.view(), hash()) == *digest_)
    return mapped;
  return std::nullopt;
}

std::optional<Bytes> SourceFile::content_of_copy() const {
  if (!copy_) return std::nullopt;
  std::optional<Bytes> content = content_of(*copy_);
  if (!content) cache_->discard_source(*digest_);
  return content;
}

std::optional<Bytes> SourceFile::content() const {
  if (!file_ && !copy_) return bytes_;
  if (std::optional<Bytes> content = content_of_copy()) return content;
  return file_ ? content_of(*file_) : std::nullopt;
}

void SourceFile::retain(bool may_use_cache) {
  if (may_use_cache && size() >= kLargeFile)
    copy_ = cache_->keep_source(digest(), file_ ? file_->map() : bytes_);
  if (!file_) {
    // With no file to fall back on, the copy has to be checked now.
    if (!content_of_copy()) copy_.reset();
    bytes_ = copy_ ? Bytes() : Bytes::copy_of(bytes_.view());
  } else if (copy_ || size() > kLargestCopyInMemory) {
    digest();
  } else if (const std::optional<Bytes> mapped = content()) {
    bytes_ = Bytes::copy_of(mapped->view());
    file_.reset();
  }
}

}  // namespace oj
