/* What tensors and lists are made of. Clients have no use for this file.
 *
 * A process with several models makes a tensor with one library's functions and hands it to
 * another, which may be of any release. So these two never change, and all their memory is from
 * malloc.
 */
#ifndef ONNXJIT_OM_TENSOR_LAYOUT_H
#define ONNXJIT_OM_TENSOR_LAYOUT_H

#include "onnx-mlir/Runtime/OMTensorList.h"

struct OMTensor {
  void* allocated;
  void* data;
  int64_t offset; /* Always 0. */
  int64_t* shape;
  int64_t* strides;
  int64_t rank;
  OM_DATA_TYPE type;
  int64_t owning;
};

struct OMTensorList {
  OMTensor** tensors;
  int64_t size;
};

#endif
