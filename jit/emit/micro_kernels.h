#pragma once

#include "core/target/micro_kernels.h"
#include "jit/emit/operations.h"

namespace oj::emit {

/// `sum` plus the products of `left` and `right`, whose lanes each hold a group of the depth. They
/// are vectors of the target's own size. A CPU that lacks the instruction gets a portable form,
/// since an exported library runs the same plans on every level of an instruction set.
Val add_products(const MicroKernel& kernel, const Val& sum, const Val& left, const Val& right);

/// The IR's DotBytes, for any number of lanes.
Val dot_bytes(const MicroKernel& kernel, const std::vector<Val>& pairs);

}  // namespace oj::emit
