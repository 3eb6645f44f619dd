#include "core/os/readers.h"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "core/os/system_call.h"

namespace oj {
namespace {

constexpr const char* kAccessList = "system.posix_acl_access";

}  // namespace

void Readers::restrict_to(const File& file) {
  struct stat status{};
  checked(fstat(file.descriptor(), &status));
  // With an access control list, the mode no longer says who may read.
  const bool has_list = fgetxattr(file.descriptor(), kAccessList, nullptr, 0) > 0;
  const bool group_may = !has_list && (status.st_mode & S_IRGRP) != 0;
  if (group_may && (status.st_mode & S_IROTH) != 0) return;
  const bool keeps_group = group_may && (is_everyone_ || group_ == status.st_gid);
  group_ = keeps_group ? std::optional(status.st_gid) : std::nullopt;
  is_everyone_ = false;
}

void Readers::grant(int descriptor) const {
  struct stat status{};
  checked(fstat(descriptor, &status));
  // Without leave to write, a stray copy cannot change a file under the sessions that map it.
  mode_t mode = is_everyone_ ? S_IRUSR | S_IRGRP | S_IROTH : S_IRUSR;
  if (group_ && (status.st_gid == *group_ || fchown(descriptor, status.st_uid, *group_) == 0)) {
    mode |= S_IRGRP;
    // The group's bits would also let in those whom the folder's default list names.
    if (fgetxattr(descriptor, kAccessList, nullptr, 0) > 0)
      checked(fremovexattr(descriptor, kAccessList));
  }
  // A needless change would give the file a new identity, which the index does not know.
  if ((status.st_mode & ALLPERMS) != mode) checked(fchmod(descriptor, mode));
}

}  // namespace oj
