#pragma once

#include <memory>

#include "core/base/memory.h"

namespace oj {

/// The pages of one large block whose size is not known yet. The system takes about as long to
/// clear fresh pages as a load takes to fill them, so a thread has them cleared in the meantime.
class EarlyPages {
 public:
  /// Has up to `bytes` cleared, if that repays a thread. The block may turn out smaller or larger.
  explicit EarlyPages(int64_t bytes);
  EarlyPages(const EarlyPages&) = delete;
  EarlyPages& operator=(const EarlyPages&) = delete;
  ~EarlyPages();

  /// Stops the thread, and gives what `allocate_pages` would.
  std::shared_ptr<std::byte> take(int64_t bytes);

 private:
  struct Reserve;
  std::shared_ptr<Reserve> reserve_;
};

}  // namespace oj
