#pragma once

#include <onnxjit.hpp>

#include <span>

#include "bindings/onnxruntime/types.h"

/// Copies share their elements.
struct OrtValue {
  /// A tensor that a client sees otherwise than onnxjit does, and that is converted for each run:
  /// strings, which it may change, and elements of less than a byte, which are packed.
  struct Foreign {
    oj_dtype dtype;
    onnxjit::Shape shape;
    std::vector<std::string> strings;
  };

  onnxjit::Value value;  ///< For a foreign tensor, its packed bytes.
  std::shared_ptr<Foreign> foreign;
  std::shared_ptr<void> memory;      ///< What `value` borrows, if that is for us to free.
  oj_dtype item_dtype = OJ_FLOAT32;  ///< Of a sequence, in case it is empty.

  /// A tensor with memory of its own, or else over `data`.
  static OrtValue tensor(oj_dtype dtype, std::span<const int64_t> shape, void* data = nullptr);

  /// Takes over `value`, or shares its memory.
  static OrtValue of(onnxjit::Value value);

  /// As onnxjit takes it. It may share this one's memory.
  onnxjit::Value native() const;

  bool is_tensor() const { return value.kind() == OJ_TENSOR; }

  /// These throw unless it is a tensor.
  oj_dtype dtype() const;
  std::span<const int64_t> shape() const;
  std::span<std::byte> bytes() const;

  /// Throws unless it is a tensor of strings.
  std::vector<std::string>& strings() const;

  OrtTypeInfo type() const;

  /// Overwrites a tensor with one of the same type and shape, and any other value with a new one.
  void assign(OrtValue source);
};

namespace onnxjit::ort {

/// The bytes that a client's tensor takes. Throws if a size is negative, or the product overflows.
size_t count_bytes(oj_dtype dtype, std::span<const int64_t> shape);

/// A tensor with elements of its own; any other value as it is.
Value copy_of(const Value& value);

}  // namespace onnxjit::ort
