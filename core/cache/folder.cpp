#include "core/cache/folder.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <random>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/util.h"
#include "core/cache/descriptor.h"
#include "core/cache/eviction.h"
#include "core/cache/layout.h"

namespace oj {
namespace {

namespace fs = std::filesystem;

constexpr uid_t kRoot = 0;
constexpr mode_t kPrivateFolder = 0700;
constexpr mode_t kPublicFolder = 0755;

fs::path path_in(const char* variable) {
  const char* value = secure_getenv(variable);
  return value != nullptr && *value == '/' ? value : "";
}

fs::path default_folder() {
  if (const fs::path caches = path_in("XDG_CACHE_HOME"); !caches.empty()) return caches / "onnxjit";
  const fs::path home = path_in("HOME");
  std::error_code ignored;
  if (!fs::is_directory(home, ignored))
    run_failure("there is no home folder; set ONNXJIT_CACHE_DIR to name another");
  return home / ".cache" / "onnxjit";
}

fs::path subfolder_of(uid_t user) { return format("onnxjit-{}", user); }

bool is_own_folder(const struct stat& status) {
  return S_ISDIR(status.st_mode) && status.st_uid == geteuid() && (status.st_mode & S_IWOTH) == 0;
}

/// Makes whichever of a folder and its parents are missing, with `mode` whatever the umask.
void make_folders(const fs::path& path, mode_t mode) {
  if (access(path.c_str(), F_OK) == 0) return;
  make_folders(path.parent_path(), mode);
  if (mkdir(path.c_str(), mode) == 0) {
    checked(chmod(path.c_str(), mode));
  } else if (errno != EEXIST) {
    checked(-1);
  }
}

}  // namespace

CacheFolder::CacheFolder(const CacheSettings& settings)
    : settings_(settings),
      base_(settings.folder.empty() ? default_folder() : fs::absolute(settings.folder)) {
  struct stat status{};
  const bool is_shared = stat(base_.c_str(), &status) == 0 && !is_own_folder(status);
  own_ = is_shared ? base_ / subfolder_of(geteuid()) : base_;
  for (const fs::path& folder : {own_, base_, base_ / subfolder_of(kRoot)}) {
    if (!contains(readable_, folder)) readable_.push_back(folder);
  }
}

bool CacheFolder::is_own() const {
  // The user chose the base, which may be a link; anyone may have made the subfolder.
  struct stat status{};
  return (own_ == base_ ? stat : lstat)(own_.c_str(), &status) != 0 || is_own_folder(status);
}

bool CacheFolder::can_hold(int64_t bytes) const {
  return bytes <= low_water_mark(settings_.capacity);
}

std::vector<fs::path> CacheFolder::places(const std::string& name,
                                          std::string_view extension) const {
  return map_to_vector(readable_,
                       [&](const fs::path& folder) { return cache_file(folder, name, extension); });
}

std::vector<fs::path> CacheFolder::search(const std::string& prefix,
                                          std::string_view extension) const {
  std::vector<fs::path> found;
  for (const fs::path& place : places(prefix, extension)) {
    for (const fs::path& file : list_folder(place.parent_path())) {
      const std::string name = file.filename();
      if (name.starts_with(prefix) && name.ends_with(extension)) found.push_back(file);
    }
  }
  return found;
}

std::unique_ptr<File> CacheFolder::open(const fs::path& path) const {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return nullptr;
  auto file = std::make_unique<File>(path);
  struct stat status{};
  checked(fstat(file->descriptor(), &status));
  if (status.st_uid != geteuid() && status.st_uid != kRoot)
    run_failure("it belongs to user {}", status.st_uid);
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0) run_failure("others may write to it");
  if (settings_.is_baking && status.st_uid == geteuid()) readers_.grant(file->descriptor());
  return file;
}

void CacheFolder::create() const {
  // In a folder that was asked for by name, it is the files' modes that keep them private.
  const bool is_named = !settings_.folder.empty() && own_ == base_;
  make_folders(own_, is_named ? kPublicFolder : kPrivateFolder);
  if (!is_own()) run_failure("it is not this user's alone");
  if (settings_.is_baking && own_ != base_ && geteuid() == kRoot)
    checked(chmod(own_.c_str(), kPublicFolder));
}

fs::path CacheFolder::prepare(const std::string& name, std::string_view extension) const {
  create();
  fs::path path = cache_file(own_, name, extension);
  make_folders(path.parent_path(), kPublicFolder);
  return path;
}

std::unique_ptr<File> CacheFolder::publish(const std::string& name, std::string_view extension,
                                           std::initializer_list<std::string_view> parts) const {
  int64_t size = 0;
  for (const std::string_view part : parts) size += std::ssize(part);
  if (!can_hold(size))
    run_failure("{} bytes are too many for a cache-size of {}", size, settings_.capacity);
  const fs::path path = prepare(name, extension);
  make_room(own_, settings_.capacity, size);

  const fs::path draft_path =
      cache_file(own_, format("{}-{:x}", name, std::random_device()()), kDraftFile);
  const Descriptor draft(draft_path, O_CREAT | O_EXCL);
  try {
    draft.try_lock();
    int64_t offset = 0;
    for (const std::string_view part : parts) {
      draft.write(part, offset);
      offset += std::ssize(part);
    }
    // NFS and thin volumes report a full disk only now. A note is checked whenever it is read.
    if (extension != kNoteFile) draft.sync();
    auto file = std::make_unique<File>(draft_path);
    readers_.grant(draft.get());
    checked(rename(draft_path.c_str(), path.c_str()));
    return file;
  } catch (...) {
    unlink(draft_path.c_str());
    throw;
  }
}

void CacheFolder::mark_used(const fs::path& path) const try {
  if (path.parent_path().parent_path() != own_ || !is_own()) return;
  // Touching the file itself would change its identity, by which the index knows it.
  Descriptor(fs::path(path).replace_extension(kUseFile), O_CREAT).touch();
} catch (const std::system_error& error) {
  log(LogLevel::Trace, "cache: cannot mark {} as used: {}", path.string(), error.what());
}

}  // namespace oj
