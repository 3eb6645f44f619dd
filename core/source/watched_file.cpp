#include "core/source/watched_file.h"

#include <filesystem>
#include <system_error>

#include "core/base/error.h"
#include "core/base/tensor.h"
#include "core/os/pages.h"

namespace oj {
namespace {

[[noreturn]] void fail_as_changed(const std::string& path) {
  run_failure("the file '{}' was changed while it was being read", path);
}

}  // namespace

void check_unwritten(const File& file, const FileIdentity& identity, const std::string& path) {
  // Renaming or deleting a file updates its change time too, and does no harm.
  const FileIdentity now = file.identity();
  if (now.size != identity.size || now.modified_ns != identity.modified_ns) fail_as_changed(path);
}

WatchedFile::WatchedFile(const File& file, const std::string& path)
    : path_(std::filesystem::absolute(path)),
      identity_(file.identity()),
      storage_(file.storage()),
      mapping_(file.map()),
      checksums_(std::make_shared<BlockChecksums>(identity_.size)) {
  if (mapping_.size != identity_.size) fail_as_changed(path_);
}

std::unique_ptr<File> WatchedFile::reopen() const try {
  auto file = std::make_unique<File>(path_);
  const FileIdentity now = file->identity();
  return now.device == identity_.device && now.inode == identity_.inode ? std::move(file) : nullptr;
} catch (const std::system_error&) {
  return nullptr;
}

WatchedFile WatchedFile::refreshed() const {
  WatchedFile result = *this;
  result.checksums_ = std::make_shared<BlockChecksums>(identity_.size);
  if (const std::unique_ptr<File> file = reopen())
    result.identity_.modified_ns = file->identity().modified_ns;
  return result;
}

void WatchedFile::check(const File& reopened) const { check_unwritten(reopened, identity_, path_); }

void WatchedFile::read(int64_t offset, std::span<std::byte> target) const try {
  const std::unique_ptr<File> file = reopen();
  if (file) {
    file->read(offset, target);
    check(*file);
  } else {
    copy_from_mapping(mapping_.data.get() + offset, target);
  }
  checksums_->note(offset, target);
} catch (const std::system_error& error) {
  const int code = error.code().value();
  if (code == ENODATA || code == EFAULT) fail_as_changed(path_);
  run_failure("cannot read '{}': {}", path_, error.code().message());
}

Bytes WatchedFile::read(int64_t offset, int64_t size) const {
  const auto fill = [this](int64_t start, std::span<std::byte> target) { read(start, target); };
  return read_range(fill, offset, size);
}

Digest WatchedFile::checksum() const {
  return checksums_->finish([this](int64_t offset, int64_t size) {
    read(offset, Tensor::uninitialized(DType::U8, {size}).elements<std::byte>());
  });
}

Digest WatchedFile::digest(HashFunction hash) const {
  const auto fill = [this](int64_t start, std::span<std::byte> target) { read(start, target); };
  return hash_in_chunks(fill, identity_.size, hash);
}

}  // namespace oj
