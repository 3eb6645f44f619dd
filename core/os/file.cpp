#include "core/os/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "core/base/util.h"

namespace oj {
namespace {

[[noreturn]] void throw_errno() { throw std::system_error(errno, std::generic_category()); }

// The kernel's headers do not name these everywhere.
constexpr uint32_t kErofsMagic = 0xe0f5e1e2;
constexpr uint32_t kZfsMagic = 0x2fc12fc1;
constexpr uint32_t kBcachefsMagic = 0xca451a4e;

constexpr auto kDiskFileSystems = std::to_array<uint32_t>(
    {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC,
     SQUASHFS_MAGIC, kErofsMagic, kZfsMagic, kBcachefsMagic});
constexpr auto kMemoryFileSystems =
    std::to_array<uint32_t>({TMPFS_MAGIC, RAMFS_MAGIC, HUGETLBFS_MAGIC});

}  // namespace

File::File(const std::string& path) : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) throw_errno();
}

File::~File() { close(descriptor_); }

// A write through a shared mapping updates the times only when it dirties a clean page, so all
// pages are cleaned.
bool File::expose_later_writes() const {
  if (storage() == FileStorage::Memory) return false;
  // A long write sets the times as it starts. This takes the inode's lock, and so waits for it.
  lseek(descriptor_, 0, SEEK_DATA);
  // File systems that cannot be written have nothing to sync.
  return fdatasync(descriptor_) == 0 || errno == EINVAL || errno == EROFS;
}

FileStorage File::storage() const {
  struct statfs status{};
  if (fstatfs(descriptor_, &status) != 0) return FileStorage::Remote;
  const auto type = static_cast<uint32_t>(status.f_type);
  if (contains(kMemoryFileSystems, type)) return FileStorage::Memory;
  return contains(kDiskFileSystems, type) ? FileStorage::Disk : FileStorage::Remote;
}

void File::read(int64_t offset, std::span<std::byte> target) const {
  while (!target.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pread(descriptor_, target.data(), target.size(), offset));
    if (count == 0) errno = ENODATA;
    if (count <= 0) throw_errno();
    target = target.subspan(static_cast<size_t>(count));
    offset += count;
  }
}

Bytes File::read_all() const {
  std::string content;
  std::array<char, 16384> chunk{};
  while (const ssize_t count = ::read(descriptor_, chunk.data(), chunk.size())) {
    if (count < 0 && errno != EINTR) throw_errno();
    if (count > 0) content.append(chunk.data(), static_cast<size_t>(count));
  }
  return Bytes::copy_of(content);
}

Bytes File::map() const {
  const int64_t size = identity().size;
  const auto length = static_cast<size_t>(size);
  void* address = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor_, 0);
  if (address == MAP_FAILED) throw_errno();
  const auto unmap = [address, length](const std::byte*) { munmap(address, length); };
  return {{static_cast<const std::byte*>(address), unmap}, size};
}

}  // namespace oj
