#pragma once

#include <optional>

#include "core/os/file.h"

namespace oj {

/// Who, besides their owner, may read the files that are made from a model.
class Readers {
 public:
  explicit Readers(bool is_everyone) : is_everyone_(is_everyone) {}

  bool is_everyone() const { return is_everyone_; }

  /// Leaves out those who may not read `file`.
  void restrict_to(const File& file);

  /// Makes a file of this user's readable by these readers alone, and writable by nobody. Throws
  /// std::system_error.
  void grant(int descriptor) const;

 private:
  bool is_everyone_;
  std::optional<uint32_t> group_;
};

}  // namespace oj
