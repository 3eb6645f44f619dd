// The types of ONNX Runtime's C interface that a client can see into. All others are opaque to it.
#pragma once

#include <cstddef>
#include <cstdint>

struct OrtStatus;
struct OrtMemoryInfo;
struct OrtKernelInfo;
struct OrtKernelContext;
struct OrtKeyValuePairs;

namespace onnxjit::ort {

enum class ErrorCode : int {
  Ok = 0,
  Fail = 1,
  InvalidArgument = 2,
  NoSuchFile = 3,
  RuntimeException = 6,
  InvalidProtobuf = 7,
  NotImplemented = 9,
  InvalidGraph = 10,
  LoadCancelled = 12,
};

enum class ValueKind : int { Unknown = 0, Tensor = 1, Sequence = 2, Map = 3, Optional = 6 };

/// Numbered as ONNX's element types are, up to float4.
enum class ElementType : int { Undefined = 0 };

enum class Presence : int { Required, Optional, Variadic };

/// Verbose, info, warning, error and fatal are 0 to 4.
using Severity = int;
using LoggingFunction = void (*)(void* context, Severity severity, const char* category,
                                 const char* log_id, const char* location, const char* message);

}  // namespace onnxjit::ort

struct OrtApiBase {
  const void* (*get_api)(uint32_t version);
  const char* (*get_version)();
};

struct OrtAllocator {
  uint32_t version;
  void* (*allocate)(OrtAllocator* self, size_t bytes);
  void (*free)(OrtAllocator* self, void* memory);
  const OrtMemoryInfo* (*info)(const OrtAllocator* self);
  void* (*reserve)(OrtAllocator* self, size_t bytes);
  OrtStatus* (*get_stats)(const OrtAllocator* self, OrtKeyValuePairs** stats);
  void* (*allocate_on_stream)(OrtAllocator* self, size_t bytes, void* stream);
  OrtStatus* (*shrink)(OrtAllocator* self);
};

/// A client's copy ends with the members of its `version`.
struct OrtCustomOp {
  uint32_t version;
  void* (*create_kernel)(const OrtCustomOp*, const void* api, const OrtKernelInfo*);
  const char* (*name)(const OrtCustomOp*);
  const char* (*provider)(const OrtCustomOp*);
  onnxjit::ort::ElementType (*input_type)(const OrtCustomOp*, size_t index);
  size_t (*input_count)(const OrtCustomOp*);
  onnxjit::ort::ElementType (*output_type)(const OrtCustomOp*, size_t index);
  size_t (*output_count)(const OrtCustomOp*);
  void (*compute)(void* kernel, OrtKernelContext*);
  void (*destroy_kernel)(void* kernel);

  // From version 8.
  onnxjit::ort::Presence (*input_presence)(const OrtCustomOp*, size_t index);
  onnxjit::ort::Presence (*output_presence)(const OrtCustomOp*, size_t index);

  // From versions 13 and 14: memory types, and the limits of variadic inputs and outputs.
  void (*unused[5])();

  // From version 16.
  OrtStatus* (*try_create_kernel)(const OrtCustomOp*, const void* api, const OrtKernelInfo*,
                                  void** kernel);
  OrtStatus* (*try_compute)(void* kernel, OrtKernelContext*);

  // From version 17.
  void (*infer_shapes)();
  int (*first_opset)(const OrtCustomOp*);
  int (*last_opset)(const OrtCustomOp*);
};
