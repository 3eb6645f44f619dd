#pragma once

// For interfaces whose callers dispose of results with free.

#include <cstddef>
#include <memory>

namespace oj {

/// From now on `allocate` gives addresses that free takes, at some cost in speed.
void allocate_freeable_blocks();

/// Makes the caller responsible for freeing `storage.get()`, if that is possible: it has to be a
/// freeable block that nothing else refers to.
bool release_block(const std::shared_ptr<std::byte>& storage);

}  // namespace oj
