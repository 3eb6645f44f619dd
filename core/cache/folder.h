#pragma once

#include <filesystem>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/os/file.h"
#include "core/os/readers.h"
#include "core/os/writable_file.h"

namespace oj {

struct CacheSettings {
  std::string folder;  ///< Empty for this user's default.
  int64_t capacity = 0;
  bool is_baking = false;  ///< Filling it ahead of time, for whoever may read the model.
};

/// A file that is being written. It gets its name only once it is whole, and is removed otherwise.
class Draft {
 public:
  Draft(std::filesystem::path path, const Readers& readers);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  /// Any number of threads may write different parts at once.
  void write(std::string_view bytes, int64_t offset) const { file_.write(bytes, offset); }

  /// Syncs the file, renames it into place, and opens it for reading.
  std::unique_ptr<File> publish() const;

 private:
  std::filesystem::path path_;
  std::filesystem::path draft_path_;
  WritableFile file_;
  const Readers& readers_;
};

/// Where a cache's files are, which of them to trust, and how to add one. Failures throw.
class CacheFolder {
 public:
  /// Writes nothing: folders are made when the first file is.
  explicit CacheFolder(const CacheSettings& settings);

  /// Where this user's files go: the folder itself, or a private subfolder of one that is shared.
  const std::filesystem::path& path() const { return own_; }

  /// Whether the folder is this user's, or does not exist yet.
  bool is_own() const;

  bool can_hold(int64_t bytes) const;

  /// Who may read the files: this user alone, unless baking.
  const Readers& readers() const { return readers_; }

  /// Keeps later files from those who may not read `file`, which is one of a model's.
  void restrict_to(const File& file) {
    if (settings_.is_baking) readers_.restrict_to(file);
  }

  /// The paths that a file may have, this user's first.
  std::vector<std::filesystem::path> places(const std::string& name,
                                            std::string_view extension) const;

  /// The files whose names start with `prefix`.
  std::vector<std::filesystem::path> search(const std::string& prefix,
                                            std::string_view extension) const;

  /// Null if there is no such file. Throws unless only this user or root can have written it.
  std::unique_ptr<File> open(const std::filesystem::path& path) const;

  /// Makes this user's folder, if it is missing.
  void create() const;

  /// The path of a file of this user's, whose folders then exist.
  std::filesystem::path prepare(const std::string& name, std::string_view extension) const;

  /// Makes room for a file of about `size` bytes, and starts it.
  std::unique_ptr<Draft> start(const std::string& name, std::string_view extension,
                               int64_t size) const;

  /// The same for a file whose content is at hand, which is written and published.
  std::unique_ptr<File> publish(const std::string& name, std::string_view extension,
                                std::initializer_list<std::string_view> parts) const;

  /// Tells eviction that a file was of use, if the folder can be written.
  void mark_used(const std::filesystem::path& path) const;

 private:
  CacheSettings settings_;
  Readers readers_{settings_.is_baking};
  std::filesystem::path base_;
  std::filesystem::path own_;
  std::vector<std::filesystem::path> readable_;
};

}  // namespace oj
