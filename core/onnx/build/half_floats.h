#pragma once

#include "core/onnx/build/builder.h"

// f16 and bf16, which stay in f32 from one operator to the next: see `Array`.

namespace oj {

inline bool is_half(DType dtype) { return dtype == DType::F16 || dtype == DType::BF16; }

/// Whether `compute` stores numbers as f16 or bf16 that the type may not hold exactly.
bool would_round(const Compute& compute);

/// The type of the unrounded inputs, if there are any and a call can pass them on unrounded.
std::optional<DType> unrounded_through(std::string_view routine, const std::vector<Array>& inputs,
                                       const std::vector<Type>& outputs);

/// Whether `type` is that of an f16 or bf16 tensor, whose rank may be unknown.
bool can_be_unrounded(const Type& type);

inline Type with_dtype(Type type, DType dtype) {
  type.dtype = dtype;
  return type;
}

}  // namespace oj
