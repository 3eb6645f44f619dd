#pragma once

#include <vector>

#include "core/onnx/build/array_ops.h"

// Sizes and indices that come from data.

namespace oj {

/// `items` with the one at `position` replaced.
template <class T>
std::vector<T> replaced(std::vector<T> items, size_t position, std::type_identity_t<T> item) {
  items.at(position) = std::move(item);
  return items;
}

/// `coordinates` with the one on `axis` replaced by an index that may come from data.
std::vector<Expr> with_index(const Coordinates& coordinates, size_t axis, const Expr& index);

/// An index that may count from the end of an axis, as an int64 that counts from its start.
Expr from_start(const Expr& index, const Dim& extent);

/// Checks that `size` is at least `least`, and returns it as a Dim whose range says so.
Dim at_least(Builder& builder, const Dim& size, int64_t least, std::string_view what);

/// A scalar formula as a Dim, truncated: folded if possible, or else read back from the run.
Dim read_scalar(Builder& builder, const Expr& formula);

/// The elements of `x` at `indices` along `axis`. The caller vouches that they are there.
Array take(const Array& x, size_t axis, const Array& indices);

/// An int64 for each element, in the same order as the elements, with NaN last. Equal elements have
/// equal keys, as have all NaNs. The keys of strings tell only which are equal.
Array order_keys(const Array& x);

/// Where each element of `x` last occurs among `keys`, which have the same type; or else -1.
Array find_among(const Array& x, const Tensor& keys);

/// `data` with a run of elements of `updates` written at each of the row-major `offsets`, in order.
/// `reduction` is as in ONNX's ScatterND. An offset that is out of range fails the run.
Array scatter(const Array& data, const Array& offsets, const Array& updates,
              const std::string& reduction = "none");

}  // namespace oj
