#ifndef ONNXJIT_ONNX_DATA_TYPE_H
#define ONNXJIT_ONNX_DATA_TYPE_H

#include <stdint.h>

/* Element types, numbered as ONNX numbers them. ONNX's later numbers work too: those types take one
 * byte for each element. */
typedef enum OM_DATA_TYPE {
  ONNX_TYPE_UNDEFINED,
  ONNX_TYPE_FLOAT,
  ONNX_TYPE_UINT8,
  ONNX_TYPE_INT8,
  ONNX_TYPE_UINT16,
  ONNX_TYPE_INT16,
  ONNX_TYPE_INT32,
  ONNX_TYPE_INT64,
  ONNX_TYPE_STRING,
  ONNX_TYPE_BOOL,
  ONNX_TYPE_FLOAT16,
  ONNX_TYPE_DOUBLE,
  ONNX_TYPE_UINT32,
  ONNX_TYPE_UINT64,
  ONNX_TYPE_COMPLEX64,
  ONNX_TYPE_COMPLEX128,
  ONNX_TYPE_BFLOAT16
} OM_DATA_TYPE;

/* By type: the bytes of one element, and how C spells it. */
static const int OM_DATA_TYPE_SIZE[] __attribute__((unused)) = {
    0, 4, 1, 1, 2, 2, 4, 8, sizeof(const char*), 1, 2, 8, 4, 8, 8, 16, 2};
static const char* const OM_DATA_TYPE_NAME[] __attribute__((unused)) = {
    "void",     "float",    "uint8_t",        "int8_t",          "uint16_t", "int16_t",
    "int32_t",  "int64_t",  "const char *",   "_Bool",           "_Float16", "double",
    "uint32_t", "uint64_t", "float _Complex", "double _Complex", "__bf16"};

static inline int64_t getDataTypeSize(OM_DATA_TYPE type) {
  return (unsigned)type <= ONNX_TYPE_BFLOAT16 ? OM_DATA_TYPE_SIZE[type] : 1;
}

#endif
