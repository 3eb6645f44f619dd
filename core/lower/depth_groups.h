#pragma once

#include <optional>

#include "core/ir/product.h"

namespace oj {

/// A product's depth, in the groups that a dot-product instruction takes. If it is no multiple of a
/// group, as with an image's three channels, the left operand's last axis is padded with zeros.
class DepthGroups {
 public:
  /// Absent if padding would cost more than it saves.
  /// The left operand must be a direct load.
  static std::optional<DepthGroups> of(const Product& product, int64_t group);

  const Dim& depth() const { return ranges_.back().variable; }
  const std::vector<Range>& ranges() const { return ranges_; }

  /// The shape of a copy of the left operand's source, and the operand as a load from that.
  const Shape& left_shape() const { return left_shape_; }
  Expr left(const Value& copy) const { return load(copy, left_coordinates_, left_mask_); }

  /// Rewrites a formula of the original depth in terms of the padded one.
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
