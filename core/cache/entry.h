#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/cache/index.h"
#include "core/cache/key.h"
#include "core/runtime/artifact.h"

// Entries and weight files have one format: weights, contents, a label, and a trailer with the size
// and checksum of each. The weights come first so that they are aligned to any size of page.

namespace oj {

/// What can be learnt of a file without loading it, whichever build wrote it.
struct EntryLabel {
  CacheKey key;
  std::string model;  ///< For people: the name of its file or graph.
  std::string cpu;
  std::vector<std::string> features;  ///< What its code needs, sorted.
  bool is_baseline = false;           ///< Compiled for a named CPU, to serve all that can run it.
};

/// What only the build that wrote a file can read.
struct EntryContents {
  // The weights in the file, which lie one after another.
  std::vector<Digest> weight_keys;
  std::vector<int64_t> weight_sizes;

  // Of an entry.
  std::vector<CacheKey> weight_files;  ///< Those that hold the rest of its weights.
  std::string artifact;                ///< Serialised, with the keys of its weights.
};

using WeightsByKey = std::map<Digest, Bytes>;

/// A file that is open for reading. Whatever is wrong with it is thrown, as the reason.
class Entry {
 public:
  struct Section {
    int64_t size;
    Digest checksum;

    static Section of(std::string_view bytes) {
      return {std::ssize(bytes), hash_in_chunks(bytes, oj::checksum)};
    }
  };

  struct Trailer {
    Section weights, contents, label;
    std::array<char, 16> format;
  };

  /// All of a file that follows its weights.
  static std::string tail(const Section& weights, const EntryContents& contents,
                          const EntryLabel& label);

  explicit Entry(std::unique_ptr<File> file);

  const EntryLabel& label() const { return label_; }
  EntryContents contents() const;

  /// Its weights, mapped if they are large. `index` is null for a file that this process has just
  /// written. That needs no check, and its pages are left to be faulted in.
  WeightsByKey weights(const EntryContents& contents, const Index* index) const;

 private:
  Bytes read(const Section& section, int64_t offset, const char* what) const;
  Bytes weight_block(const Index* index) const;

  std::unique_ptr<File> file_;
  Trailer trailer_{};
  EntryLabel label_;
};

/// Whether sessions map weights of this size from `file`, and so share them.
bool maps_weights(const File& file, int64_t size);

}  // namespace oj
