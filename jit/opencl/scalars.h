#pragma once

// The operations of the IR on single elements, as OpenCL C. Operands are names or in brackets.

#include <string>
#include <string_view>
#include <vector>

#include "core/ir/expr.h"

namespace oj::opencl {

/// What every program starts with: the functions that the texts below call.
std::string_view prelude();

/// The type of a variable that holds the arithmetic type `dtype`.
std::string type_name(DType dtype);

/// The type in which sums and products of `dtype` are made, so that integers wrap.
std::string ring_name(DType dtype);

/// The type of a buffer's elements.
std::string storage_name(DType dtype);

std::string spell_constant(const Expr& constant);
std::string spell_binary(Op op, DType dtype, const std::string& a, const std::string& b);

/// An operation that does nothing but compute on `operands`.
std::string spell_operation(const Expr& expr, const std::vector<std::string>& operands);

/// An expression and a statement, for a buffer of `dtype`.
std::string spell_load(DType dtype, const std::string& buffer, const std::string& position);
std::string spell_store(DType dtype, const std::string& buffer, const std::string& position,
                        const std::string& value);

}  // namespace oj::opencl
