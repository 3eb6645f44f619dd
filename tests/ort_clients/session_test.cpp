#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <malloc.h>

#include <fstream>
#include <future>
#include <sstream>
#include <thread>

#include "support.h"

Ort::Env& environment() {
  const auto keep = [](void*, OrtLoggingLevel, const char*, const char*, const char*,
                       const char* message) { logged() += message; };
  static Ort::Env env(ORT_LOGGING_LEVEL_FATAL, "tests", keep, nullptr);
  return env;
}

std::string& logged() {
  static std::string text;
  return text;
}

namespace {

std::string content_of(const std::string& path) {
  std::stringstream content;
  content << std::ifstream(path).rdbuf();
  return content.str();
}

std::vector<Ort::Value> operands() {
  return list_of(tensor<float>({1, 2}, {1, 2}), tensor<float>({3, 4}, {1, 2}));
}

TEST_CASE("the library names itself") {
  std::puts(Ort::GetBuildInfoString().c_str());
  CHECK(Ort::GetVersionString() == "1.32.0");
  CHECK(Ort::GetAvailableProviders().back() == "CPUExecutionProvider");
}

TEST_CASE("a session describes its model") {
  const Ort::Session session = load("arithmetic");
  CHECK(session.GetInputNames() == std::vector<std::string>{"a", "b"});
  CHECK(session.GetOutputNames() == std::vector<std::string>{"sum", "product"});
  const Ort::TypeInfo type = session.GetInputTypeInfo(1);
  CHECK(type.GetONNXType() == ONNX_TYPE_TENSOR);
  CHECK(type.GetTensorTypeAndShapeInfo().GetShape() == Shape{-1, 2});
  CHECK(type.GetTensorTypeAndShapeInfo().GetSymbolicDimensions()[0] == std::string("rows"));
  const Ort::Session biased = load("biased");
  REQUIRE(biased.GetOverridableInitializerCount() == 1);
  Ort::AllocatorWithDefaultOptions names;
  CHECK(biased.GetOverridableInitializerNameAllocated(0, names).get() == std::string("bias"));

  const Ort::ModelMetadata metadata = load("arithmetic").GetModelMetadata();
  Ort::AllocatorWithDefaultOptions allocator;
  CHECK(metadata.GetProducerNameAllocated(allocator).get() == std::string("tests"));
  CHECK(metadata.GetCustomMetadataMapKeysAllocated(allocator).at(0).get() ==
        std::string("alphabet"));
  CHECK(metadata.LookupCustomMetadataMapAllocated("alphabet", allocator).get() ==
        std::string("abc"));
  CHECK(metadata.LookupCustomMetadataMapAllocated("other", allocator) == nullptr);
}

TEST_CASE("outputs come in the order of their names, and outlive the session") {
  const std::string bytes = content_of("arithmetic.onnx");
  Ort::Session session(environment(), bytes.data(), bytes.size(), Ort::SessionOptions());
  const auto outputs = run(session, {"b", "a"}, operands(), {"product", "sum", "product"});
  session = Ort::Session(nullptr);
  CHECK(floats_of(outputs[0]) == Floats{3, 8});
  CHECK(floats_of(outputs[1]) == Floats{4, 6});
  CHECK(floats_of(outputs[2]) == Floats{3, 8});
}

TEST_CASE("an output goes into the caller's buffer, even if that is an input") {
  Ort::Session session = load("arithmetic");
  Floats memory{1, 2};
  const Shape shape{1, 2};
  const auto over_memory = [&] {
    return Ort::Value::CreateTensor(cpu(), memory.data(), 2, shape.data(), 2);
  };
  const Names names{"a", "b", "sum"};
  for (const auto& inputs :
       {std::make_shared<std::vector<Ort::Value>>(operands()),
        std::make_shared<std::vector<Ort::Value>>(list_of(over_memory(), over_memory()))}) {
    Ort::Value output = over_memory();
    session.Run(Ort::RunOptions(), names.data(), inputs->data(), 2, &names[2], &output, 1);
  }
  CHECK(memory == Floats{8, 12});
}

TEST_CASE("faults have ONNX Runtime's codes") {
  CHECK(code_of([] { load("absent"); }) == ORT_NO_SUCHFILE);
  CHECK(code_of([] { Ort::Session(environment(), "no model", 8, Ort::SessionOptions()); }) ==
        ORT_INVALID_PROTOBUF);
  Ort::Session session = load("lookup");
  const auto code = [&](const char* name, Ort::Value input, const char* wanted) {
    const auto inputs = list_of(std::move(input));
    return code_of([&] { run(session, {name}, inputs, {wanted}); });
  };
  CHECK(code("index", tensor<int64_t>({2}, {1}), "y") == ORT_OK);
  CHECK(code("index", tensor<int64_t>({3}, {1}), "y") == ORT_INVALID_ARGUMENT);
  CHECK(code("index", tensor<int64_t>({2}, {1, 1}), "y") == ORT_INVALID_ARGUMENT);
  CHECK(code("index", tensor<float>({2}, {1}), "y") == ORT_INVALID_ARGUMENT);
  CHECK(code("other", tensor<int64_t>({2}, {1}), "y") == ORT_INVALID_ARGUMENT);
  CHECK(code("index", tensor<int64_t>({2}, {1}), "z") == ORT_INVALID_ARGUMENT);
}

TEST_CASE("a missing input is a plain failure") {
  Ort::Session session = load("arithmetic");
  const auto inputs = list_of(tensor<float>({1, 2}, {1, 2}));
  CHECK(code_of([&] { run(session, {"a"}, inputs, {"sum"}); }) == ORT_FAIL);
}

TEST_CASE("a run can be terminated, and its options used again") {
  Ort::Session session = load("spin");
  Ort::RunOptions options;
  const auto spin = [&](int64_t trips) {
    return code_of(
        [&] { run(session, {"trips"}, list_of(tensor<int64_t>({trips}, {})), {"y"}, options); });
  };
  auto endless = std::async(std::launch::async, spin, INT64_MAX);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  options.SetTerminate();
  CHECK(endless.get() == ORT_FAIL);
  CHECK(spin(1) == ORT_FAIL);
  options.UnsetTerminate();
  CHECK(spin(1) == ORT_OK);
}

TEST_CASE("an asynchronous run calls back with its outputs or its status") {
  Ort::SessionOptions settings;
  settings.SetIntraOpNumThreads(2);
  Ort::Session session = load("lookup", settings);
  const Ort::RunOptions options;
  const Names names{"index", "y"};
  const auto look_up = [&](int64_t index) {
    const Ort::Value input = tensor<int64_t>({index}, {1});
    Ort::Value output(nullptr);
    std::promise<size_t> count;
    const auto done = [](void* promise, OrtValue**, size_t outputs, OrtStatusPtr status) {
      const bool is_fine = Ort::Status(status).IsOK();
      static_cast<std::promise<size_t>*>(promise)->set_value(is_fine ? outputs : 0);
    };
    session.RunAsync(options, &names[0], &input, 1, &names[1], &output, 1, done, &count);
    return count.get_future().get() == 1 ? floats_of(output) : Floats();
  };
  CHECK(look_up(1) == Floats{20});
  CHECK(look_up(7).empty());
}

TEST_CASE("a binding keeps its values, and gives its outputs") {
  Ort::Session session = load("arithmetic");
  Ort::IoBinding binding(session);
  const Ort::Value sum = tensor<float>({0, 0}, {1, 2});
  binding.BindInput("a", operands()[0]);
  binding.BindInput("b", operands()[1]);
  binding.BindOutput("product", cpu());
  binding.BindOutput("sum", sum);
  session.Run(Ort::RunOptions(), binding);
  CHECK(binding.GetOutputNames() == std::vector<std::string>{"product", "sum"});
  CHECK(floats_of(binding.GetOutputValues()[0]) == Floats{3, 8});
  CHECK(floats_of(sum) == Floats{4, 6});

  const std::vector<Ort::Value> earlier = binding.GetOutputValues();
  binding.BindInput("b", operands()[0]);
  session.Run(Ort::RunOptions(), binding);
  CHECK(floats_of(earlier[0]) == Floats{1, 4});
  CHECK(code_of([&] { binding.BindInput("c", sum); }) != ORT_OK);
}

TEST_CASE("a past and a present on one buffer are appended to in place") {
  Ort::Session session = load("decoder");
  Ort::IoBinding binding(session);
  const Ort::Value keys = tensor(Floats(32), {1, 1, 4, 8});
  const Ort::Value values = tensor(Floats(32), {1, 1, 4, 8});
  binding.BindInput("past_key", keys);
  binding.BindInput("past_value", values);
  binding.BindOutput("y", cpu());
  binding.BindOutput("key", keys);
  binding.BindOutput("value", values);
  Floats expected(32);
  for (int32_t step = 0; step < 3; ++step) {
    std::fill_n(expected.begin() + 8 * step, 8, step + 1);
    binding.BindInput("x", tensor(Floats(8, step + 1), {1, 1, 8}));
    binding.BindInput("last", tensor<int32_t>({step}, {1}));
    binding.BindInput("total", tensor<int32_t>({step + 1}, {}));
    session.Run(Ort::RunOptions(), binding);
    CHECK(floats_of(keys) == expected);
  }
  CHECK(floats_of(binding.GetOutputValues()[0])[0] == doctest::Approx(2.9998));
}

TEST_CASE("weights come from the caller's memory") {
  const auto result_of = [](const char* model, const Ort::SessionOptions& options) {
    Ort::Session session = load(model, options);
    return floats_of(run(session, {"x"}, list_of(tensor<float>({1, 2}, {2})), {"y"})[0]);
  };
  for (const float first : {100.0F, 300.0F}) {
    Floats bias{first, 200};
    const int64_t size = 2;
    const auto given = list_of(Ort::Value::CreateTensor(cpu(), bias.data(), 2, &size, 1));
    Ort::SessionOptions shared, external, in_file, misnamed;
    shared.AddInitializer("bias", given[0]);
    external.AddExternalInitializers({"bias"}, given);
    in_file.AddExternalInitializersFromFilesInMemory({"absent.bin"},
                                                     {reinterpret_cast<char*>(bias.data())}, {8});
    misnamed.AddExternalInitializers({"other"}, given);
    CHECK(result_of("biased", shared) == Floats{first + 1, 202});
    CHECK(result_of("external", external) == Floats{first + 1, 202});
    CHECK(result_of("external", in_file) == Floats{first + 1, 202});
    CHECK(code_of([&] { load("external", misnamed); }) != ORT_OK);
    CHECK(result_of("biased", {}) == Floats{11, 22});
  }
}

TEST_CASE("options keep their entries, fix dims, and save the model") {
  Ort::SessionOptions options;
  options.AddConfigEntry("my.key", "my value").SetOptimizedModelFilePath("saved.onnx");
  for (const char* dim : {"rows", "absent"})
    Ort::ThrowOnError(Ort::GetApi().AddFreeDimensionOverrideByName(options, dim, 1));
  CHECK(options.Clone().GetConfigEntry("my.key") == "my value");
  CHECK(load("arithmetic", options).GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape() ==
        Shape{1, 2});
  Ort::Session saved = load("saved");
  CHECK(floats_of(run(saved, {"a", "b"}, operands(), {"sum"})[0]) == Floats{4, 6});
}

TEST_CASE("a profile has the runs and their nodes") {
  Ort::SessionOptions options;
  options.EnableProfiling("trace");
  Ort::Session session = load("arithmetic", options);
  run(session, {"a", "b"}, operands(), {"sum"});
  Ort::AllocatorWithDefaultOptions allocator;
  const std::string trace = content_of(session.EndProfilingAllocated(allocator).get());
  CHECK(trace.find("\"model_run\"") != std::string::npos);
  CHECK(trace.find("\"add_kernel_time\"") != std::string::npos);
}

TEST_CASE("memory stays flat over 100,000 runs") {
  Ort::Session session = load("arithmetic");
  const auto bytes_after = [&](int runs) {
    for (int i = 0; i < runs; ++i) run(session, {"a", "b"}, operands(), {"sum", "product"});
    return mallinfo2().uordblks;
  };
  const size_t before = bytes_after(1000);
  CHECK(bytes_after(100'000) <= before + 50'000);
}

}  // namespace
