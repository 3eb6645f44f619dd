// Loads the libraries that it is given side by side. Each takes float[n, 3].
#include "ExecutionSession.hpp"

using onnx_mlir::ExecutionSession;
using onnx_mlir::OMTensorUniquePtr;

namespace {

float run(ExecutionSession& session, int64_t columns) {
  float data[] = {1, 2, 3};
  const int64_t shape[] = {1, columns};
  std::vector<OMTensorUniquePtr> inputs;
  inputs.emplace_back(omTensorCreate(data, shape, 2, ONNX_TYPE_FLOAT), omTensorDestroy);
  return *static_cast<float*>(omTensorGetDataPtr(session.run(std::move(inputs))[0].get()));
}

template <class Action>
void showFailure(const Action& action) {
  try {
    action();
  } catch (const std::runtime_error& error) {
    std::cout << std::strerror(errno) << ": " << error.what() << std::flush;
  }
}

}  // namespace

int main(int, char** paths) {
  ExecutionSession first(paths[1]);
  ExecutionSession second(paths[2], "", false);
  showFailure([&] { second.inputSignature(); });
  second.setEntryPoint(second.queryEntryPoints(nullptr)[1]);
  std::cout << run(first, 3) << ' ' << run(second, 3) << std::endl;
  showFailure([&] { run(first, 2); });
  showFailure([&] { ExecutionSession(paths[1], "other").inputSignature(); });
  showFailure([] { ExecutionSession("absent.so").inputSignature(); });
}
