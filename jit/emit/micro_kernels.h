#pragma once

#include "core/target/micro_kernels.h"
#include "jit/emit/operations.h"

namespace oj::emit {

/// `sum` plus the products of `left` and `right`, whose lanes each hold a group of the depth. They
/// are vectors of the target's own size. A CPU that lacks the instruction gets a portable form,
/// since an exported library runs the same plans on every level of an instruction set.
Val add_products(const MicroKernel& kernel, const Val& sum, const Val& left, const Val& right);

/// The IR's DotBytes for any number of lanes, one pair of operands at a time.
class ByteProducts {
 public:
  ByteProducts(const MicroKernel& kernel, const Target& target, int lanes);

  void add(const Val& left, const Val& right);
  Val total() const;

 private:
  const MicroKernel* kernel_;
  int width_;
  bool is_native_;
  std::vector<std::optional<Val>> sums_;  // One for each of the machine's vectors.
};

}  // namespace oj::emit
