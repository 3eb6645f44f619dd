#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "core/cache/index.h"
#include "core/cache/key.h"
#include "core/runtime/artifact.h"

// An entry is the weights, the code, the label and a trailer with the size and checksum of each.
// The weights come first so that they are aligned to any size of page.

namespace oj {

/// What can be learnt of an entry without loading it, whichever build wrote it.
struct EntryLabel {
  CacheKey key;
  std::string model;  ///< For people: the name of its file or graph.
  std::string cpu;
  std::vector<std::string> features;  ///< What its code needs, sorted.
  bool is_baseline = false;           ///< Compiled for a named CPU, to serve all that can run it.
};

/// Publishes an entry. Large weights are then exchanged for the file's, which sessions share.
void write_entry(const CacheFolder& folder, const EntryLabel& label, Artifact& artifact);

/// An entry that is open for reading. Whatever is wrong with it is thrown, as the reason.
class Entry {
 public:
  explicit Entry(std::unique_ptr<File> file);

  const EntryLabel& label() const { return label_; }

  /// Only the build that wrote the entry may ask for this.
  Artifact artifact(const Index& index) const;

  struct Section {
    int64_t size;
    Digest checksum;
  };

  struct Trailer {
    Section weights, code, label;
    std::array<char, 16> format;
  };

 private:
  Bytes read(const Section& section, int64_t offset, const char* what) const;
  Bytes weights(const Index& index) const;

  std::unique_ptr<File> file_;
  Trailer trailer_{};
  EntryLabel label_;
};

}  // namespace oj
