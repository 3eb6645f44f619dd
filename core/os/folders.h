#pragma once

#include <filesystem>

namespace oj {

/// Makes whichever of a folder and its parents are missing, with `mode` whatever the umask. Throws
/// std::system_error.
void make_folders(const std::filesystem::path& path, std::filesystem::perms mode);

}  // namespace oj
