#include "core/base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace oj {
namespace {

[[noreturn]] void throw_errno() { throw std::system_error(errno, std::generic_category()); }

int64_t nanoseconds(const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }

Bytes read_to_end(int descriptor) {
  std::string content;
  std::array<char, 16384> chunk{};
  while (const ssize_t count = read(descriptor, chunk.data(), chunk.size())) {
    if (count < 0 && errno != EINTR) throw_errno();
    if (count > 0) content.append(chunk.data(), static_cast<size_t>(count));
  }
  return Bytes::copy_of(content);
}

}  // namespace

File::File(const std::string& path) : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) throw_errno();
}

File::~File() { close(descriptor_); }

FileIdentity File::identity() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) throw_errno();
  return {status.st_dev, status.st_ino, status.st_size, nanoseconds(status.st_mtim),
          nanoseconds(status.st_ctim)};
}

Bytes File::map() const {
  const int64_t size = identity().size;
  const auto length = static_cast<size_t>(size);
  void* address = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor_, 0);
  if (address == MAP_FAILED) return read_to_end(descriptor_);
  const auto unmap = [address, length](const std::byte*) { munmap(address, length); };
  return {{static_cast<const std::byte*>(address), unmap}, size};
}

}  // namespace oj
