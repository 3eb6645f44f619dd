#include "keep_above.h"
#include "support.h"

namespace {

void check_keep_above(const Ort::SessionOptions& options) {
  Ort::Session session = load("custom", options);
  const auto result_of = [&](const Floats& x) {
    const auto inputs = list_of(tensor(x, {static_cast<int64_t>(x.size())}));
    return floats_of(run(session, {"x"}, inputs, {"y"})[0]);
  };
  CHECK(result_of({1, 2, 3}) == Floats{-10, -15});
  CHECK(result_of({4}) == Floats{-20});
  CHECK_THROWS_WITH(result_of({NAN}), doctest::Contains("'picky'"));
  CHECK_THROWS_WITH(result_of({NAN}), doctest::Contains("mine takes no NaN"));

  logged().clear();
  CHECK(result_of({0}).empty());
  CHECK(logged() == "nothing is left");
}

TEST_CASE("a program's own operator runs, logs, and fails with its node's name") {
  environment();
  const KeepAbove keep_above;
  Ort::CustomOpDomain domain("org.example");
  domain.Add(&keep_above);
  Ort::SessionOptions options;
  options.Add(domain);
  check_keep_above(options);
  CHECK(code_of([] { load("custom"); }) != ORT_OK);
}

/// Gives the number of its calls, by way of a scratch buffer, and skips its optional output.
struct CountKernel {
  void Compute(OrtKernelContext* handle) {
    const Ort::KernelContext context(handle);
    const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    void* scratch = nullptr;
    Ort::ThrowOnError(
        Ort::GetApi().KernelContext_GetScratchBuffer(handle, memory, sizeof(float), &scratch));
    *static_cast<float*>(scratch) = ++calls;
    *context.GetOutput(0, {1}).GetTensorMutableData<float>() = *static_cast<float*>(scratch);
    Ort::Allocator(context.GetAllocator(*static_cast<const OrtMemoryInfo*>(memory))).Free(scratch);
  }

  float calls = 0;
};

struct Count : Ort::CustomOpBase<Count, CountKernel> {
  void* CreateKernel(const OrtApi&, const OrtKernelInfo*) const { return new CountKernel; }
  const char* GetName() const { return "Count"; }
  size_t GetInputTypeCount() const { return 1; }
  size_t GetOutputTypeCount() const { return 2; }
  auto GetInputType(size_t) const { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; }
  auto GetOutputType(size_t) const { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; }
  auto GetOutputCharacteristic(size_t index) const {
    return index == 0 ? INPUT_OUTPUT_REQUIRED : INPUT_OUTPUT_OPTIONAL;
  }
};

TEST_CASE("a node has one kernel, which each run calls once") {
  environment();
  const Count count;
  Ort::CustomOpDomain domain("org.example");
  domain.Add(&count);
  Ort::SessionOptions options;
  options.Add(domain);
  Ort::Session session = load("counter", options);
  const Floats x{0};
  for (const float calls : {1, 2, 3})
    CHECK(floats_of(run(session, {"x"}, list_of(tensor(x, {1})), {"y"})[0]) == Floats{-calls});
}

TEST_CASE("an operator from a library does as a program's own") {
  environment();
  Ort::SessionOptions options;
  options.RegisterCustomOpsLibrary("./liboperators.so");
  check_keep_above(options);
  CHECK(code_of([&] { options.RegisterCustomOpsLibrary("./absent.so"); }) == ORT_FAIL);
}

}  // namespace
