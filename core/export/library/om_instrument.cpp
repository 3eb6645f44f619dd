// For a program that links the runtime without a model's object file. One that has a model takes
// the model's definitions, which know the format that it was compiled for.
#include "core/export/abi/image.h"
#include "onnx-mlir/Runtime/OMInstrument.h"

extern "C" {

void onnxjit_OMInstrumentInit(const oj::ModelImage* image);
void onnxjit_OMInstrumentPoint(const oj::ModelImage* image, const char* operation, int64_t tag,
                               const char* node);

[[gnu::weak]] void OMInstrumentInit() {
  const oj::ModelImage no_model{};
  onnxjit_OMInstrumentInit(&no_model);
}

[[gnu::weak]] void OMInstrumentPoint(const char* operation, int64_t tag, const char* node) {
  const oj::ModelImage no_model{};
  onnxjit_OMInstrumentPoint(&no_model, operation, tag, node);
}
}
