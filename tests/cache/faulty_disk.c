/* Preloaded, this makes every file system look like NFS if $DISK is "nfs", or like one that has
 * taken writes which it has no room for if $DISK is "full". */
#include <errno.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

static int disk_is(const char* kind) {
  const char* value = getenv("DISK");
  return value != NULL && strcmp(value, kind) == 0;
}

int fstatfs(int descriptor, struct statfs* status) {
  const int result = (int)syscall(SYS_fstatfs, descriptor, status);
  if (disk_is("nfs")) status->f_type = NFS_SUPER_MAGIC;
  return result;
}

int fsync(int descriptor) {
  if (!disk_is("full")) return (int)syscall(SYS_fsync, descriptor);
  errno = ENOSPC;
  return -1;
}
