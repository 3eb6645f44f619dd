#pragma once

#include <span>
#include <vector>

#include "core/runtime/frame.h"

namespace oj {

/// Frees the strings that the trips of one loop have made and no longer need. Nothing outside the
/// loop can refer to those, so between trips only the carried and the stacked values do.
class StringCollector {
 public:
  explicit StringCollector(Frame& frame);

  /// Does nothing until the table has doubled, so that its cost stays in proportion to the loop's.
  /// Otherwise gives the strings within these values new handles.
  void collect(std::span<Datum> carried, std::span<std::vector<Datum>> stacks) {
    if (frame_.has_strings() && frame_.strings()->bytes() > limit_) compact(carried, stacks);
  }

 private:
  void compact(std::span<Datum> carried, std::span<std::vector<Datum>> stacks);

  Frame& frame_;
  int64_t first_handle_;  // Of the loop's own strings.
  int64_t limit_;
};

}  // namespace oj
