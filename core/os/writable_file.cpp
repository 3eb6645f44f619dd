#include "core/os/writable_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "core/base/cancellation.h"
#include "core/os/system_call.h"

namespace oj {

WritableFile::WritableFile(const std::string& path, Open how) {
  const int creation = how == Open::Existing ? 0 : how == Open::New ? O_CREAT | O_EXCL : O_CREAT;
  descriptor_ = open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | creation, S_IRUSR | S_IWUSR);
  checked(descriptor_);
}

WritableFile::~WritableFile() {
  // Closing alone would leave the lock with any child that has been forked meanwhile.
  flock(descriptor_, LOCK_UN);
  close(descriptor_);
}

bool WritableFile::read_start(std::span<std::byte> target) const {
  return pread(descriptor_, target.data(), target.size(), 0) == std::ssize(target);
}

void WritableFile::write(std::string_view bytes, int64_t offset) const {
  // Past the limit on file sizes the kernel sends a signal, which would end the host.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + bytes.size() > limit.rlim_cur)
    throw std::system_error(EFBIG, std::generic_category());
  while (!bytes.empty()) {
    constexpr size_t kBytesBetweenPolls = 8 << 20;
    constexpr size_t kLargeWrite = 1 << 20;
    Cancellation::poll();
    const size_t size = std::min(bytes.size(), kBytesBetweenPolls);
    const int64_t count =
        checked(TEMP_FAILURE_RETRY(pwrite(descriptor_, bytes.data(), size, offset)));
    // Starts the write-back, so that little is left for `sync`, which cannot be interrupted.
    if (size >= kLargeWrite) sync_file_range(descriptor_, offset, count, SYNC_FILE_RANGE_WRITE);
    bytes.remove_prefix(count);
    offset += count;
  }
}

void WritableFile::sync() const {
  // EINVAL is from a file system that has nothing to sync.
  if (TEMP_FAILURE_RETRY(fsync(descriptor_)) != 0 && errno != EINVAL) checked(-1);
}

void WritableFile::touch() const noexcept { futimens(descriptor_, nullptr); }

bool WritableFile::try_lock() const {
  return flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

}  // namespace oj
