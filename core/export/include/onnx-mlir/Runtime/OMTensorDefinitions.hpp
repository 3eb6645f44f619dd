// The functions of tensors and lists, in C++11. Each model's library has them, and so does a
// program that includes ExecutionSession.hpp. Clients have no use for this file.
#pragma once

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "onnx-mlir/Runtime/OMTensorLayout.h"

#ifndef ONNXJIT_OM_DEFINITION
#define ONNXJIT_OM_DEFINITION __attribute__((weak))
#endif

namespace onnxjit_om {

/// Zeroed, and not null for want of items.
template <class T>
T* allocate(int64_t count) {
  return static_cast<T*>(std::calloc(std::max<int64_t>(count, 1), sizeof(T)));
}

inline std::nullptr_t refuse() {
  errno = EINVAL;
  return nullptr;
}

}  // namespace onnxjit_om

// NOLINTBEGIN(misc-definitions-in-headers)

ONNXJIT_OM_DEFINITION OMTensor* omTensorCreate(void* data, const int64_t* shape, int64_t rank,
                                               OM_DATA_TYPE type) {
  return omTensorCreateWithOwnership(data, shape, rank, type, /*owning=*/0);
}

ONNXJIT_OM_DEFINITION OMTensor* omTensorCreateWithOwnership(void* data, const int64_t* shape,
                                                            int64_t rank, OM_DATA_TYPE type,
                                                            int64_t owning) {
  if (rank < 0 || (rank > 0 && shape == nullptr)) return onnxjit_om::refuse();
  auto* tensor = onnxjit_om::allocate<OMTensor>(1);
  if (tensor == nullptr) return nullptr;
  *tensor = {
      data, data, 0, onnxjit_om::allocate<int64_t>(rank), onnxjit_om::allocate<int64_t>(rank),
      rank, type, 0};
  bool is_sound = tensor->shape != nullptr && tensor->strides != nullptr;
  for (int64_t axis = rank - 1, stride = 1; is_sound && axis >= 0; --axis) {
    tensor->shape[axis] = shape[axis];
    tensor->strides[axis] = stride;
    is_sound = !__builtin_mul_overflow(stride, shape[axis], &stride);
  }
  if (!is_sound) {
    omTensorDestroy(tensor);
    return nullptr;
  }
  tensor->owning = owning;
  return tensor;
}

ONNXJIT_OM_DEFINITION OMTensor* omTensorCreateEmpty(const int64_t* shape, int64_t rank,
                                                    OM_DATA_TYPE type) {
  OMTensor* tensor = omTensorCreateWithOwnership(nullptr, shape, rank, type, /*owning=*/1);
  if (tensor == nullptr) return nullptr;
  size_t bytes = 0;
  if (!__builtin_mul_overflow(omTensorGetNumElems(tensor), getDataTypeSize(type), &bytes))
    tensor->allocated = tensor->data = std::malloc(std::max<size_t>(bytes, 1));
  if (tensor->data != nullptr) return tensor;
  omTensorDestroy(tensor);
  return nullptr;
}

ONNXJIT_OM_DEFINITION void omTensorDestroy(OMTensor* tensor) {
  if (tensor == nullptr) return;
  if (tensor->owning != 0) std::free(tensor->allocated);
  std::free(tensor->shape);
  std::free(tensor->strides);
  std::free(tensor);
}

ONNXJIT_OM_DEFINITION void* omTensorGetDataPtr(const OMTensor* tensor) { return tensor->data; }
ONNXJIT_OM_DEFINITION void* omTensorGetAllocatedPtr(const OMTensor* tensor) {
  return tensor->allocated;
}
ONNXJIT_OM_DEFINITION const int64_t* omTensorGetShape(const OMTensor* tensor) {
  return tensor->shape;
}
ONNXJIT_OM_DEFINITION const int64_t* omTensorGetStrides(const OMTensor* tensor) {
  return tensor->strides;
}
ONNXJIT_OM_DEFINITION OM_DATA_TYPE omTensorGetDataType(const OMTensor* tensor) {
  return tensor->type;
}
ONNXJIT_OM_DEFINITION int64_t omTensorGetRank(const OMTensor* tensor) { return tensor->rank; }
ONNXJIT_OM_DEFINITION int64_t omTensorGetOwning(const OMTensor* tensor) { return tensor->owning; }

ONNXJIT_OM_DEFINITION int64_t omTensorGetNumElems(const OMTensor* tensor) {
  uint64_t count = 1;
  for (int64_t axis = 0; axis < tensor->rank; ++axis) count *= tensor->shape[axis];
  return static_cast<int64_t>(count);
}

ONNXJIT_OM_DEFINITION int64_t omTensorGetBufferSize(const OMTensor* tensor) {
  return omTensorGetNumElems(tensor) * getDataTypeSize(tensor->type);
}

ONNXJIT_OM_DEFINITION void omTensorSetShape(OMTensor* tensor, const int64_t* shape) {
  std::copy_n(shape, tensor->rank, tensor->shape);
}

ONNXJIT_OM_DEFINITION void omTensorSetStrides(OMTensor* tensor, const int64_t* strides) {
  std::copy_n(strides, tensor->rank, tensor->strides);
}

ONNXJIT_OM_DEFINITION void omTensorSetStridesWithPyArrayStrides(OMTensor* tensor,
                                                                const int64_t* strides) {
  const int64_t size = std::max<int64_t>(getDataTypeSize(tensor->type), 1);
  for (int64_t axis = 0; axis < tensor->rank; ++axis) tensor->strides[axis] = strides[axis] / size;
}

ONNXJIT_OM_DEFINITION void omTensorSetDataType(OMTensor* tensor, OM_DATA_TYPE type) {
  tensor->type = type;
}
ONNXJIT_OM_DEFINITION void omTensorSetOwning(OMTensor* tensor, int64_t owning) {
  tensor->owning = owning;
}

ONNXJIT_OM_DEFINITION OMTensorList* omTensorListCreate(OMTensor** tensors, int64_t count) {
  if (count < 0 || (count > 0 && tensors == nullptr)) return onnxjit_om::refuse();
  auto* list = onnxjit_om::allocate<OMTensorList>(1);
  if (list == nullptr) return nullptr;
  *list = {onnxjit_om::allocate<OMTensor*>(count), count};
  if (list->tensors == nullptr) {
    std::free(list);
    return nullptr;
  }
  std::copy_n(tensors, count, list->tensors);
  return list;
}

ONNXJIT_OM_DEFINITION void omTensorListDestroy(OMTensorList* list) {
  if (list != nullptr) std::for_each(list->tensors, list->tensors + list->size, omTensorDestroy);
  omTensorListDestroyShallow(list);
}

ONNXJIT_OM_DEFINITION void omTensorListDestroyShallow(OMTensorList* list) {
  if (list == nullptr) return;
  std::free(static_cast<void*>(list->tensors));
  std::free(list);
}

ONNXJIT_OM_DEFINITION OMTensor** omTensorListGetOmtArray(const OMTensorList* list) {
  return list->tensors;
}
ONNXJIT_OM_DEFINITION int64_t omTensorListGetSize(const OMTensorList* list) { return list->size; }

ONNXJIT_OM_DEFINITION OMTensor* omTensorListGetOmtByIndex(const OMTensorList* list, int64_t index) {
  return index >= 0 && index < list->size ? list->tensors[index] : nullptr;
}

// NOLINTEND(misc-definitions-in-headers)
