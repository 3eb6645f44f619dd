#ifndef ONNXJIT_OM_TENSOR_LIST_H
#define ONNXJIT_OM_TENSOR_LIST_H

#include "onnx-mlir/Runtime/OMTensor.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The inputs or the outputs of a model. */
typedef struct OMTensorList OMTensorList;

/* Copies the array of pointers. Returns NULL if there is no memory. */
OM_EXTERNAL_VISIBILITY OMTensorList* omTensorListCreate(OMTensor** tensors, int64_t count);

/* The first also destroys the tensors. NULL is fine. */
OM_EXTERNAL_VISIBILITY void omTensorListDestroy(OMTensorList* list);
OM_EXTERNAL_VISIBILITY void omTensorListDestroyShallow(OMTensorList* list);

OM_EXTERNAL_VISIBILITY OMTensor** omTensorListGetOmtArray(const OMTensorList* list);
OM_EXTERNAL_VISIBILITY int64_t omTensorListGetSize(const OMTensorList* list);

/* NULL for an index that is out of range. */
OM_EXTERNAL_VISIBILITY OMTensor* omTensorListGetOmtByIndex(const OMTensorList* list, int64_t index);

#ifdef __cplusplus
}
#endif

#endif
