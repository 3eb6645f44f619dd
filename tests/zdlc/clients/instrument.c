/* Reports its own points, with no model. */
#include "OnnxMlirRuntime.h"

int main(void) {
  const int64_t shape[] = {2};
  int32_t data[] = {4, 5};
  OMTensor* tensor = omTensorCreate(data, shape, 1, ONNX_TYPE_INT32);
  OMInstrumentInit();
  OMInstrumentPoint("mine", 2 | 4, "first");
  omTensorPrint("%itype %t\n", tensor);
  omTensorPrint("%d", tensor);
  omTensorDestroy(tensor);
  return 0;
}
