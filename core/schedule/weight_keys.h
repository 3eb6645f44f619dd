#pragma once

#include "core/base/digest.h"
#include "core/ir/value.h"

namespace oj {

/// Names each constant of a model by its source and its layout. Two that are made in the same way
/// from the same tensors get one key, in any compilation of that model: a weight that is packed for
/// both branches of an If, for several layers, or under other shape hints.
class WeightKeys {
 public:
  const Digest& of(const Value& constant);

 private:
  std::unordered_map<uint64_t, Digest> known_;  // By the value's id, which keeps no tensor alive.
};

}  // namespace oj
