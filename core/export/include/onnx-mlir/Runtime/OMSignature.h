#ifndef ONNXJIT_OM_SIGNATURE_H
#define ONNXJIT_OM_SIGNATURE_H

#include "onnx-mlir/Compiler/OMCompilerMacros.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The types, shapes and names of the inputs or outputs, as JSON; NULL for an unknown entry point.
 */
OM_EXTERNAL_VISIBILITY const char* omInputSignature(const char* entry_point);
OM_EXTERNAL_VISIBILITY const char* omOutputSignature(const char* entry_point);

#ifdef __cplusplus
}
#endif

#endif
