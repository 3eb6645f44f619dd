#include "core/os/folders.h"

#include <sys/stat.h>
#include <unistd.h>

#include "core/os/system_call.h"

namespace oj {

void make_folders(const std::filesystem::path& path, std::filesystem::perms mode) {
  if (access(path.c_str(), F_OK) == 0) return;
  make_folders(path.parent_path(), mode);
  if (mkdir(path.c_str(), static_cast<mode_t>(mode)) == 0) {
    checked(chmod(path.c_str(), static_cast<mode_t>(mode)));
  } else if (errno != EEXIST) {
    checked(-1);
  }
}

}  // namespace oj
