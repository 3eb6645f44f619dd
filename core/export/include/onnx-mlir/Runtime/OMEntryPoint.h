#ifndef ONNXJIT_OM_ENTRY_POINT_H
#define ONNXJIT_OM_ENTRY_POINT_H

#include <stdint.h>

#include "onnx-mlir/Compiler/OMCompilerMacros.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The names of the model's entry points, followed by NULL. `count` may be NULL. */
OM_EXTERNAL_VISIBILITY const char* const* omQueryEntryPoints(int64_t* count);

/* Why the latest run that failed on this thread did so. onnx-mlir has no such function. */
OM_EXTERNAL_VISIBILITY const char* omLastError(void);

#ifdef __cplusplus
}
#endif

#endif
