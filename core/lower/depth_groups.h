#pragma once

#include <optional>

#include "core/ir/product.h"

namespace oj {

/// A product's depth in the whole groups that dot-product instructions take. Where it falls short,
/// as with an image's three channels, the left operand's last axis is filled up with zeros.
class DepthGroups {
 public:
  /// Absent if filling would not repay.
  /// The left operand must be a direct load.
  static std::optional<DepthGroups> of(const Product& product, int64_t group);

  const Dim& depth() const { return ranges_.back().variable; }
  const std::vector<Range>& ranges() const { return ranges_; }

  /// The shape of a copy of the left operand's source, and the operand as a load from that.
  const Shape& left_shape() const { return left_shape_; }
  Expr left(const Value& copy) const { return load(copy, left_coordinates_, left_mask_); }

  /// A formula of the product's own depth as one of this depth.
  Expr right(const Expr& formula) const;

 private:
  explicit DepthGroups(const Product& product);

  Dim old_depth_;
  Dim place_;  // In the old depth, where `exists_`.
  Expr exists_ = true;
  std::vector<Range> ranges_;
  Shape left_shape_;
  std::vector<Expr> left_coordinates_;
  Expr left_mask_;
};

}  // namespace oj
