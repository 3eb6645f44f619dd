#ifndef ONNXJIT_OM_INSTRUMENT_H
#define ONNXJIT_OM_INSTRUMENT_H

#include <stdint.h>

#include "onnx-mlir/Compiler/OMCompilerMacros.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Reads the environment, restarts the clock and opens a report. An instrumented model does so
 * itself for each run. */
OM_EXTERNAL_VISIBILITY void OMInstrumentInit(void);

/* Reports a point. Bits 0 to 4 of `tag` mean before, after, time, memory, and to open a report. */
OM_EXTERNAL_VISIBILITY void OMInstrumentPoint(const char* operation, int64_t tag, const char* node);

#ifdef __cplusplus
}
#endif

#endif
