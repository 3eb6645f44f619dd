#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/base/tensor.h"

namespace oj {

/// A value at run time: a tensor, a sequence, a map, or nothing (an empty optional).
struct Datum {
  enum class Kind : uint8_t { None, Tensor, Sequence, Map };

  Kind kind = Kind::None;
  Tensor tensor;

  Datum() = default;
  Datum(Tensor content) : kind(Kind::Tensor), tensor(std::move(content)) {}

  static Datum sequence(std::vector<Datum> elements);

  /// A map from two vectors of one length.
  static Datum map(Tensor keys, Tensor values);

  /// A sequence's elements, or a map's keys and then its values. Copies share them until one asks
  /// for its own.
  const std::vector<Datum>& items() const;
  std::vector<Datum>& own_items();

  const Tensor& keys() const { return items().at(0).tensor; }
  const Tensor& values() const { return items().at(1).tensor; }

  /// Calls `function` on every tensor within, which it may replace.
  template <class Function>
  void for_each_tensor(const Function& function) {
    if (kind == Kind::Tensor) function(tensor);
    if (!items_) return;
    for (Datum& item : own_items()) item.for_each_tensor(function);
  }

 private:
  std::shared_ptr<std::vector<Datum>> items_;
};

/// "float32[2, 3]", "a sequence of 4", "a map from int64 to float32" or "none".
std::string to_string(const Datum& datum);

}  // namespace oj
