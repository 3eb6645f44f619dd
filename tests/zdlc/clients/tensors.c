/* Prints what the rest of the C interface does. The model's input is float[n, 3]. */
#include <stdio.h>

#include "OnnxMlirRuntime.h"

OMTensorList* run_main_graph(OMTensorList*);
OMTensorList* run_main_graph_model(OMTensorList*);

static float data[6] = {1, 2, 3, 4, 5, 6.5F};

static void refuse(int64_t rank, int64_t rows, int64_t columns, OM_DATA_TYPE type, int64_t count) {
  const int64_t shape[] = {rows, columns};
  OMTensor* tensor = omTensorCreate(data, shape, rank, type);
  OMTensorList* inputs = omTensorListCreate(&tensor, count);
  if (run_main_graph(inputs) != NULL || errno != EINVAL) puts("not refused");
  omTensorListDestroyShallow(inputs);
  omTensorDestroy(tensor);
}

static void run_with_strides(int64_t rows, int64_t row_stride, int64_t column_stride) {
  const int64_t shape[] = {rows, 3};
  const int64_t strides[] = {row_stride, column_stride};
  OMTensor* tensor = omTensorCreate(data, shape, 2, ONNX_TYPE_FLOAT);
  omTensorSetStrides(tensor, strides);
  OMTensorList* inputs = omTensorListCreate(&tensor, 1);
  OMTensorList* outputs = run_main_graph(inputs);
  if (outputs != NULL) omTensorPrint("%d", omTensorListGetOmtByIndex(outputs, 0));
  omTensorListDestroy(outputs);
  omTensorListDestroy(inputs);
}

int main(void) {
  const int64_t shape[] = {2, 3};
  const int64_t byte_strides[] = {12, 4};
  int64_t count = 0;
  const char* const* names = omQueryEntryPoints(&count);
  printf("%d %s %s %d\n", (int)count, names[0], names[1], names[2] == NULL);
  printf("%d %d\n", omInputSignature("other") == NULL,
         omOutputSignature(names[0]) == omOutputSignature(names[1]));

  OMTensor* input = omTensorCreate(data, shape, 2, ONNX_TYPE_FLOAT);
  omTensorSetStridesWithPyArrayStrides(input, byte_strides);
  printf("%d %d %d\n", (int)omTensorGetStrides(input)[0], (int)omTensorGetBufferSize(input),
         (int)omTensorGetOwning(input));
  omTensorPrint("%t\n%d%eunseen", input);
  omTensorPrint("input", input);

  OMTensorList* inputs = omTensorListCreate(&input, 1);
  OMTensorList* outputs = run_main_graph_model(inputs);
  OMTensor* output = omTensorListGetOmtArray(outputs)[0];
  float* kept = omTensorGetDataPtr(output);
  omTensorSetOwning(output, 0);
  omTensorListDestroy(outputs);
  omTensorListDestroy(inputs);
  printf("%g\n", kept[5]);
  free(kept);

  omTensorDestroy(omTensorCreateEmpty(shape, 2, ONNX_TYPE_INT64));
  refuse(2, 2, 3, ONNX_TYPE_FLOAT, 0);
  refuse(2, 2, 3, ONNX_TYPE_INT32, 1);
  refuse(1, 2, 3, ONNX_TYPE_FLOAT, 1);
  refuse(2, 3, 2, ONNX_TYPE_FLOAT, 1);
  refuse(2, -1, 3, ONNX_TYPE_FLOAT, 1);
  run_with_strides(2, 1, 2);
  run_with_strides(2, 0, 1);
  run_with_strides(1, 99, 1);
  return 0;
}
