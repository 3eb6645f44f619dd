#pragma once

#include <string>

#include "core/ir/value.h"

namespace oj {

/// Tells which constants are made in the same way from the same tensors, such as a weight that is
/// packed for both branches of an If, or for each of the layers that share it.
class Twins {
 public:
  /// The first constant that it was shown with the elements of `constant`.
  Value eldest(const Value& constant);

 private:
  ValueMap<Value> known_;
  std::unordered_map<std::string, Value> by_recipe_;
};

}  // namespace oj
