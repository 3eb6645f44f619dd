#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

// A cache's files are called `<name><extension>`, where the name is made of hexadecimal digits and
// dashes. Each lies in the subfolder named after its first digits, which keeps listings short.

namespace oj {

inline constexpr std::string_view kEntryFile = ".ojentry";  ///< A compiled model.
inline constexpr std::string_view kWeightsFile =
    ".ojweights";  ///< Packed weights that entries share.
inline constexpr std::string_view kSourceFile = ".ojsource";  ///< A copy of a model's file.
inline constexpr std::string_view kNoteFile = ".ojnote";      ///< An answer in the index.
inline constexpr std::string_view kUseFile = ".ojused";     ///< Its time is the file's latest use.
inline constexpr std::string_view kLockFile = ".ojlock";    ///< Held while the file is being made.
inline constexpr std::string_view kDraftFile = ".ojdraft";  ///< Still being written.

inline constexpr std::array kCacheFiles{kEntryFile, kWeightsFile, kSourceFile, kNoteFile,
                                        kUseFile,   kLockFile,    kDraftFile};

inline constexpr size_t kShardDigits = 2;

inline std::filesystem::path cache_file(const std::filesystem::path& folder,
                                        const std::string& name, std::string_view extension) {
  return folder / name.substr(0, kShardDigits) / (name + std::string(extension));
}

/// Removes a file if it can.
inline void remove_file(const std::filesystem::path& path) {
  std::error_code ignored;
  std::filesystem::remove(path, ignored);
}

/// What is in a folder, as far as it can be read.
inline std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator file(folder, error); file != end(file);
       file.increment(error)) {
    paths.push_back(file->path());
  }
  return paths;
}

}  // namespace oj
