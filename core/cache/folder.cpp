#include "core/cache/folder.h"

#include <random>

#include "core/base/error.h"
#include "core/base/util.h"
#include "core/cache/eviction.h"
#include "core/cache/layout.h"
#include "core/os/folders.h"
#include "core/os/log.h"
#include "core/os/process.h"
#include "core/os/writable_file.h"

namespace oj {
namespace {

namespace fs = std::filesystem;

constexpr auto kPrivateFolder = static_cast<fs::perms>(0700);
constexpr auto kPublicFolder = static_cast<fs::perms>(0755);

fs::path path_in(const char* variable) {
  const std::string_view value = trusted_environment(variable);
  return value.starts_with('/') ? value : "";
}

fs::path default_folder() {
  if (const fs::path caches = path_in("XDG_CACHE_HOME"); !caches.empty()) return caches / "onnxjit";
  const fs::path home = path_in("HOME");
  std::error_code ignored;
  if (!fs::is_directory(home, ignored))
    run_failure("there is no home folder; set ONNXJIT_CACHE_DIR to name another");
  return home / ".cache" / "onnxjit";
}

fs::path subfolder_of(UserId user) { return format("onnxjit-{}", user); }

/// Whether `path` is this user's alone to write to, or does not exist.
bool is_own_folder(const fs::path& path, FileStatus::Links links) {
  const std::optional<FileStatus> status = FileStatus::of(path, links);
  return !status ||
         (status->is_folder && status->owner == current_user() && !status->others_may_write);
}

}  // namespace

Draft::Draft(fs::path path, const Readers& readers)
    : path_(std::move(path)),
      draft_path_(path_.parent_path() /
                  format("{}-{:x}{}", path_.stem().string(), std::random_device()(), kDraftFile)),
      file_(draft_path_, WritableFile::Open::New),
      readers_(readers) {
  file_.try_lock();  // Eviction removes the drafts that nobody holds.
}

Draft::~Draft() { remove_file(draft_path_); }

std::unique_ptr<File> Draft::publish() const {
  // NFS and thin volumes report a full disk only now. A note is checked whenever it is read.
  if (path_.extension() != kNoteFile) file_.sync();
  auto file = std::make_unique<File>(draft_path_);
  readers_.grant(file_.descriptor());
  fs::rename(draft_path_, path_);
  return file;
}

CacheFolder::CacheFolder(const CacheSettings& settings)
    : settings_(settings),
      base_(settings.folder.empty() ? default_folder() : fs::absolute(settings.folder)) {
  const bool is_shared = !is_own_folder(base_, FileStatus::Links::Follow);
  own_ = is_shared ? base_ / subfolder_of(current_user()) : base_;
  for (const fs::path& folder : {own_, base_, base_ / subfolder_of(kRootUser)}) {
    if (!contains(readable_, folder)) readable_.push_back(folder);
  }
}

bool CacheFolder::is_own() const {
  // The user chose the base, which may be a link; anyone may have made the subfolder.
  return is_own_folder(own_,
                       own_ == base_ ? FileStatus::Links::Follow : FileStatus::Links::DoNotFollow);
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
  const FileStatus status = file->status();
  if (status.owner != current_user() && status.owner != kRootUser)
    run_failure("it belongs to user {}", status.owner);
  if (status.group_may_write || status.others_may_write) run_failure("others may write to it");
  if (settings_.is_baking && status.owner == current_user()) readers_.grant(file->descriptor());
  return file;
}

void CacheFolder::create() const {
  // In a folder that was asked for by name, it is the files' modes that keep them private.
  const bool is_named = !settings_.folder.empty() && own_ == base_;
  make_folders(own_, is_named ? kPublicFolder : kPrivateFolder);
  if (!is_own()) run_failure("it is not this user's alone");
  if (settings_.is_baking && own_ != base_ && current_user() == kRootUser)
    fs::permissions(own_, kPublicFolder);
}

fs::path CacheFolder::prepare(const std::string& name, std::string_view extension) const {
  create();
  fs::path path = cache_file(own_, name, extension);
  make_folders(path.parent_path(), kPublicFolder);
  return path;
}

std::unique_ptr<Draft> CacheFolder::start(const std::string& name, std::string_view extension,
                                          int64_t size) const {
  if (!can_hold(size))
    run_failure("{} bytes are too many for a cache-size of {}", size, settings_.capacity);
  fs::path path = prepare(name, extension);
  make_room(own_, settings_.capacity, size);
  return std::make_unique<Draft>(std::move(path), readers_);
}

std::unique_ptr<File> CacheFolder::publish(const std::string& name, std::string_view extension,
                                           std::initializer_list<std::string_view> parts) const {
  int64_t size = 0;
  for (const std::string_view part : parts) size += std::ssize(part);
  const std::unique_ptr<Draft> draft = start(name, extension, size);
  int64_t offset = 0;
  for (const std::string_view part : parts) {
    draft->write(part, offset);
    offset += std::ssize(part);
  }
  return draft->publish();
}

void CacheFolder::mark_used(const fs::path& path) const try {
  if (path.parent_path().parent_path() != own_ || !is_own()) return;
  // Touching the file itself would change its identity, by which the index knows it.
  WritableFile(fs::path(path).replace_extension(kUseFile), WritableFile::Open::OrCreate).touch();
} catch (const std::system_error& error) {
  log(LogLevel::Trace, "cache: cannot mark {} as used: {}", path.string(), error.what());
}

}  // namespace oj
