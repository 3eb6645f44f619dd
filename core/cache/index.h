#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/base/util.h"
#include "core/cache/chunked_hash.h"
#include "core/cache/folder.h"

namespace oj {

/// Small answers that are slow to work out, kept as notes in a cache's folder. A note that is lost
/// or cannot be written costs only time.
class Index {
 public:
  Index(const CacheFolder& folder, HashFunction hash) : folder_(folder), hash_(hash) {}

  std::optional<std::string> recall(std::string_view question) const;
  void note(std::string_view question, std::string_view answer) const;

  struct FileDigest {
    Digest digest{};
    bool is_lasting = false;  ///< Whether it holds for as long as the file's identity does.
  };

  enum class Writers : uint8_t { None, Anyone };

  /// The result of `compute`, which depends only on `question` and the content of `file`. It is not
  /// called again for a large file that is certain not to have changed.
  FileDigest about_file(const File& file, Writers writers, std::string_view question,
                        FunctionRef<Digest()> compute) const;

 private:
  const CacheFolder& folder_;
  HashFunction hash_;
};

}  // namespace oj
