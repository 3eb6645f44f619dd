/* The interface of a model that zdlc has compiled, for C99 and C++11. Link with the model's library
 * alone, and declare its entry point:
 *
 *   extern "C" OMTensorList* run_main_graph(OMTensorList* inputs);
 *
 * The inputs stay the caller's, who also destroys the result. Any number of threads may call it at
 * once. A failure gives NULL and sets errno: EINVAL for inputs that do not fit, EPERM for a CPU
 * that lacks what the model needs, ENOENT for a missing file of constants, and ENOMEM.
 */
#ifndef ONNXJIT_ONNX_MLIR_RUNTIME_H
#define ONNXJIT_ONNX_MLIR_RUNTIME_H

/* Existing clients count on these. */
#include <errno.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include "onnx-mlir/Runtime/OMEntryPoint.h"
#include "onnx-mlir/Runtime/OMInstrument.h"
#include "onnx-mlir/Runtime/OMSignature.h"
#include "onnx-mlir/Runtime/OMTensor.h"
#include "onnx-mlir/Runtime/OMTensorList.h"
#include "onnx-mlir/Runtime/OnnxDataType.h"

#ifdef __cplusplus
/* Some clients include this file inside an `extern "C"` block. */
extern "C++" {
#include <algorithm>
#include <iostream>
#include <map>
#include <numeric>
#include <string>
#include <typeinfo>
#include <vector>

#ifdef __cpp_rtti
/* By `typeid(T).name()`. */
const std::map<std::string, OM_DATA_TYPE> OM_DATA_TYPE_CPP_TO_ONNX = {
    {typeid(bool).name(), ONNX_TYPE_BOOL},
    {typeid(char).name(), ONNX_TYPE_INT8},
    {typeid(int8_t).name(), ONNX_TYPE_INT8},
    {typeid(uint8_t).name(), ONNX_TYPE_UINT8},
    {typeid(int16_t).name(), ONNX_TYPE_INT16},
    {typeid(uint16_t).name(), ONNX_TYPE_UINT16},
    {typeid(int32_t).name(), ONNX_TYPE_INT32},
    {typeid(uint32_t).name(), ONNX_TYPE_UINT32},
    {typeid(int64_t).name(), ONNX_TYPE_INT64},
    {typeid(uint64_t).name(), ONNX_TYPE_UINT64},
    {typeid(long long).name(), ONNX_TYPE_INT64},
    {typeid(unsigned long long).name(), ONNX_TYPE_UINT64},
    {typeid(float).name(), ONNX_TYPE_FLOAT},
    {typeid(double).name(), ONNX_TYPE_DOUBLE},
    {typeid(const char*).name(), ONNX_TYPE_STRING}};
#endif
}
#endif

#endif
