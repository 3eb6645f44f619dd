#define ONNXJIT_OM_DEFINITION
#include "onnx-mlir/Runtime/OMTensorDefinitions.hpp"
