/* Compiling a model from a program, for C99 and C++11. Link with -lOnnxMlirCompiler.
 *
 * As in onnx-mlir, the work is done by the command `onnx-mlir`, which is sought in the folder
 * ONNX_MLIR_BIN_PATH, or else on the PATH. `flags` are that command's, with spaces between them
 * and double quotes around any that holds one. The caller frees every string that it is given.
 */
#ifndef ONNXJIT_ONNX_MLIR_COMPILER_H
#define ONNXJIT_ONNX_MLIR_COMPILER_H

#include <stdint.h>

#include "onnx-mlir/Compiler/OMCompilerMacros.h"
#include "onnx-mlir/Compiler/OMCompilerTypes.h"

#ifdef __cplusplus
/* Existing clients count on this. */
#include <string>

namespace onnx_mlir {
extern "C" {
#endif

/* These return 0 and set `*output` to the path of what they made, or else return CompilerFailure
 * and set `*error`. The other becomes NULL, and either may be left out. */
OM_EXTERNAL_VISIBILITY int64_t omCompileFromFile(const char* model, const char* flags,
                                                 char** output, char** error);
OM_EXTERNAL_VISIBILITY int64_t omCompileFromArray(const void* model, int64_t size,
                                                  const char* output_base,
                                                  EmissionTargetType target, char** output,
                                                  char** error);

/* The path that omCompileFromFile would make; NULL if the flags are wrong. */
OM_EXTERNAL_VISIBILITY char* omCompileOutputFileName(const char* model, const char* flags);

/* The value of --tag among the flags, or else an empty string. */
OM_EXTERNAL_VISIBILITY char* omCompileModelTag(const char* flags);

#ifdef __cplusplus
}
}
#endif

#endif
