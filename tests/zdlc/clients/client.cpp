// What zDLC's C++ example does: it learns the inputs from the signature, and prints the outputs.
#include <cstring>

#include "OnnxMlirRuntime.h"

extern "C" OMTensorList* run_main_graph(OMTensorList*);

namespace {

OMTensor* makeInput(const std::string& dims) {
  std::vector<int64_t> shape;
  int64_t count = 1;
  for (size_t start = 0; start < dims.size();
       start = std::min(dims.find(',', start), dims.size()) + 1) {
    shape.push_back(std::abs(std::stoll(dims.substr(start))));
    count *= shape.back();
  }
  float* data = static_cast<float*>(malloc(count * sizeof(float)));
  for (int64_t i = 0; i < count; ++i) data[i] = static_cast<float>(i % 7) / 8;
  return omTensorCreateWithOwnership(data, shape.data(), shape.size(), ONNX_TYPE_FLOAT, true);
}

OMTensorList* makeInputs() {
  const std::string signature = omInputSignature("run_main_graph");
  std::vector<OMTensor*> tensors;
  for (size_t at = signature.find('{'); at != std::string::npos; at = signature.find('{', at + 1)) {
    const size_t open = signature.find('[', at) + 1;
    tensors.push_back(makeInput(signature.substr(open, signature.find(']', open) - open)));
  }
  return omTensorListCreate(tensors.data(), tensors.size());
}

template <class T>
void printElements(const OMTensor* tensor) {
  const T* elements = static_cast<const T*>(omTensorGetDataPtr(tensor));
  for (int64_t i = 0; i < omTensorGetNumElems(tensor); ++i) std::cout << ' ' << elements[i];
}

}  // namespace

int main() {
  OMTensorList* inputs = makeInputs();
  OMTensorList* outputs = run_main_graph(inputs);
  if (outputs == nullptr) {
    std::cout << "failed: " << strerror(errno) << '\n';
    return 1;
  }
  for (int64_t i = 0; i < omTensorListGetSize(outputs); ++i) {
    const OMTensor* tensor = omTensorListGetOmtByIndex(outputs, i);
    std::cout << omTensorGetDataType(tensor) << " |";
    for (int64_t axis = 0; axis < omTensorGetRank(tensor); ++axis)
      std::cout << ' ' << omTensorGetShape(tensor)[axis];
    std::cout << " |";
    switch (omTensorGetDataType(tensor)) {
      case ONNX_TYPE_FLOAT: printElements<float>(tensor); break;
      case ONNX_TYPE_INT64: printElements<int64_t>(tensor); break;
      case ONNX_TYPE_BOOL: printElements<bool>(tensor); break;
      default: return 2;
    }
    std::cout << '\n';
  }
  omTensorListDestroy(inputs);
  omTensorListDestroy(outputs);
}
