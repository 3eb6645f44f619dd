#ifndef ONNXJIT_OM_COMPILER_TYPES_H
#define ONNXJIT_OM_COMPILER_TYPES_H

#ifdef __cplusplus
namespace onnx_mlir {
#endif

/* What to make of a model: each is the flag of zdlc with that name. */
typedef enum {
  EmitONNXBasic,
  EmitONNXIR,
  EmitMLIR,
  EmitLLVMIR,
  EmitObj,
  EmitLib,
  EmitJNI
} EmissionTargetType;

/* Every failure here is CompilerFailure, with a message. Clients may name the others. */
typedef enum {
  CompilerSuccess,
  InvalidCompilerOption,
  InvalidInputFile,
  InvalidInputFileAccess,
  InvalidOutputFileAccess,
  InvalidTemporaryFileAccess,
  InvalidOnnxFormat,
  CompilerFailureInMLIRToLLVM,
  CompilerFailureInLLVMOpt,
  CompilerFailureInLLVMToObj,
  CompilerFailureInGenJniObj,
  CompilerFailureInGenJni,
  CompilerFailureInObjToLib,
  CompilerFailure
} OnnxMlirCompilerErrorCodes;

#ifdef __cplusplus
}
#endif

#endif
