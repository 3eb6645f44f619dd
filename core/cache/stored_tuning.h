#pragma once

#include "core/cache/cache.h"
#include "core/config/tuning.h"

// What the tuner has found is a note in the index. Its key is that of a compiled model, but for the
// assumptions of a variant and the placement, so that all of those share it.

namespace oj {

/// Empty if the model has not been tuned.
Winners recall_winners(const Cache& cache, const CacheKey& key);

/// Throws if they cannot be stored.
void store_winners(const Cache& cache, const CacheKey& key, const Winners& winners);

/// Each key, followed by its winner.
std::vector<std::string> as_texts(const Winners& winners);

}  // namespace oj
