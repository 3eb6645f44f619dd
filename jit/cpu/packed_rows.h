#pragma once

#include "core/ir/product_plan.h"
#include "jit/emit/operations.h"

namespace oj {

/// The rows of a product's left operand as they lie in scratch memory, if its plan packs them. Each
/// is padded with zeros to the plan's depth unit. If the plan scales, a row is int16, and the
/// scales of its segments lie just before it, the first one last.
class PackedRows {
 public:
  /// A row has at most `depth` elements.
  PackedRows(const ProductPlan& plan, const Dim& depth);

  /// From one row to the next, and from the start of the memory to the first row, in bytes.
  const Dim& pitch() const { return pitch_; }
  const Dim& first_offset() const { return first_offset_; }

  /// Fills `row` from the `depth` elements at `source`.
  void pack(const emit::Val& source, const emit::Val& row, const emit::Val& depth) const;

  static emit::Pointer scale_of(const emit::Val& row, const emit::Val& segment) {
    return emit::Pointer{row, DType::F32} + (-1 - segment);
  }

 private:
  ProductPlan plan_;
  Dim first_offset_;
  Dim pitch_;
};

}  // namespace oj
