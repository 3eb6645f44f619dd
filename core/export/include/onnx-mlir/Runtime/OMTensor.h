#ifndef ONNXJIT_OM_TENSOR_H
#define ONNXJIT_OM_TENSOR_H

#include <stdint.h>

#include "onnx-mlir/Compiler/OMCompilerMacros.h"
#include "onnx-mlir/Runtime/OnnxDataType.h"

#ifdef __cplusplus
extern "C" {
#endif

/* An array with a type and a shape. Models give dense row-major ones, and refuse any other. The
 * elements of a string tensor are pointers to text that ends in a NUL. */
typedef struct OMTensor OMTensor;

/* These copy `shape`, and return NULL if it is absurd or there is no memory. The first
 * borrows `data`; the second takes it over from malloc if `owning` is not zero; the third allocates
 * elements and leaves them uninitialised. */
OM_EXTERNAL_VISIBILITY OMTensor* omTensorCreate(void* data, const int64_t* shape, int64_t rank,
                                                OM_DATA_TYPE type);
OM_EXTERNAL_VISIBILITY OMTensor* omTensorCreateWithOwnership(void* data, const int64_t* shape,
                                                             int64_t rank, OM_DATA_TYPE type,
                                                             int64_t owning);
OM_EXTERNAL_VISIBILITY OMTensor* omTensorCreateEmpty(const int64_t* shape, int64_t rank,
                                                     OM_DATA_TYPE type);

/* Also frees the elements, if the tensor owns them. NULL is fine. */
OM_EXTERNAL_VISIBILITY void omTensorDestroy(OMTensor* tensor);

/* The first element, and the address to give to free, which may lie before it. */
OM_EXTERNAL_VISIBILITY void* omTensorGetDataPtr(const OMTensor* tensor);
OM_EXTERNAL_VISIBILITY void* omTensorGetAllocatedPtr(const OMTensor* tensor);

/* The tensor's own arrays, with an entry for each axis. Strides count elements. */
OM_EXTERNAL_VISIBILITY const int64_t* omTensorGetShape(const OMTensor* tensor);
OM_EXTERNAL_VISIBILITY const int64_t* omTensorGetStrides(const OMTensor* tensor);

/* Each copies an entry for each axis, and changes nothing else: a new shape may need new strides.
 * The last takes bytes. */
OM_EXTERNAL_VISIBILITY void omTensorSetShape(OMTensor* tensor, const int64_t* shape);
OM_EXTERNAL_VISIBILITY void omTensorSetStrides(OMTensor* tensor, const int64_t* strides);
OM_EXTERNAL_VISIBILITY void omTensorSetStridesWithPyArrayStrides(OMTensor* tensor,
                                                                 const int64_t* strides);

/* Setting the type converts nothing. */
OM_EXTERNAL_VISIBILITY OM_DATA_TYPE omTensorGetDataType(const OMTensor* tensor);
OM_EXTERNAL_VISIBILITY void omTensorSetDataType(OMTensor* tensor, OM_DATA_TYPE type);

OM_EXTERNAL_VISIBILITY int64_t omTensorGetRank(const OMTensor* tensor);
OM_EXTERNAL_VISIBILITY int64_t omTensorGetNumElems(const OMTensor* tensor);
OM_EXTERNAL_VISIBILITY int64_t omTensorGetBufferSize(const OMTensor* tensor); /* In bytes. */

/* Whether omTensorDestroy frees the elements. */
OM_EXTERNAL_VISIBILITY int64_t omTensorGetOwning(const OMTensor* tensor);
OM_EXTERNAL_VISIBILITY void omTensorSetOwning(OMTensor* tensor, int64_t owning);

/* Writes `message` to standard output. In it, %t is the tensor's type, %s a description, %d its
 * elements, and %e the end. A message with none of these is followed by the description and the
 * elements. One that starts with %i goes where instrumentation reports. */
OM_EXTERNAL_VISIBILITY void omTensorPrint(const char* message, const OMTensor* tensor);

#ifdef __cplusplus
}
#endif

#endif
