#include "support.h"

namespace {

std::vector<std::string> strings_of(const Ort::Value& value) {
  std::vector<std::string> strings(value.GetTensorTypeAndShapeInfo().GetElementCount());
  for (size_t i = 0; i < strings.size(); ++i) strings[i] = value.GetStringTensorElement(i);
  return strings;
}

TEST_CASE("a tensor has its shape, its size and its elements") {
  Ort::Value value = tensor<int32_t>({0, 1, 2, 3, 4, 5}, {2, 3});
  CHECK(value.At<int32_t>({1, 1}) == 4);
  CHECK(value.GetTensorSizeInBytes() == 24);
  CHECK(value.GetTensorMemoryInfo().GetAllocatorName() == "Cpu");
  CHECK(code_of([&] { value.At<int32_t>({2, 0}); }) == ORT_INVALID_ARGUMENT);
  CHECK(code_of([] { tensor<float>({}, {-1}); }) != ORT_OK);
  float one = 0;
  const int64_t two = 2;
  CHECK(code_of([&] { Ort::Value::CreateTensor(cpu(), &one, 1, &two, 1); }) ==
        ORT_INVALID_ARGUMENT);
}

TEST_CASE("a client's allocator gives a tensor its memory, and gets it back") {
  static int blocks = 0;
  OrtAllocator allocator{ORT_API_VERSION};
  allocator.Alloc = [](OrtAllocator*, size_t bytes) { return ++blocks, std::malloc(bytes); };
  allocator.Free = [](OrtAllocator*, void* memory) { --blocks, std::free(memory); };
  allocator.Info = [](const OrtAllocator*) -> const OrtMemoryInfo* { return cpu(); };
  const int64_t size = 5;
  Ort::Value value = Ort::Value::CreateTensor<float>(&allocator, &size, 1);
  CHECK(blocks == 1);
  value = Ort::Value(nullptr);
  CHECK(blocks == 0);
}

TEST_CASE("strings are filled in, run and read back") {
  const int64_t size = 3;
  auto inputs = list_of(Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), &size, 1,
                                                 ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING));
  inputs[0].FillStringTensor(Names{"a", "", "ß"}.data(), 3);
  Ort::Session session = load("text");
  CHECK(strings_of(run(session, {"x"}, inputs, {"y"})[0]) ==
        std::vector<std::string>{"aa", "", "ßß"});

  inputs[0].FillStringTensorElement("bc", 0);
  *inputs[0].GetResizedStringTensorElementBuffer(1, 1) = 'd';
  const auto outputs = run(session, {"x"}, inputs, {"y"});
  std::string joined(outputs[0].GetStringTensorDataLength(), ' ');
  std::vector<size_t> offsets(3);
  outputs[0].GetStringTensorContent(joined.data(), joined.size(), offsets.data(), 3);
  CHECK(joined == "bcbcddßß");
  CHECK(offsets == std::vector<size_t>{0, 4, 6});
}

TEST_CASE("elements of four bits are packed") {
  std::vector<uint8_t> nibbles{0xf1, 0x07};
  const int64_t size = 3;
  Ort::Session session = load("nibbles");
  const auto inputs = list_of(Ort::Value::CreateTensor(cpu(), nibbles.data(), 2, &size, 1,
                                                       ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4),
                              tensor<float>({-2, 3, 5}, {3}));
  const auto outputs = run(session, {"x", "f"}, inputs, {"y", "q"});
  CHECK(floats_of(outputs[0]) == Floats{1, -1, 7});
  CHECK(outputs[1].GetTensorData<uint8_t>()[0] == 0x3e);
  CHECK((outputs[1].GetTensorData<uint8_t>()[1] & 0xf) == 5);
}

TEST_CASE("sequences go in and come out") {
  Ort::Session session = load("sequence");
  const auto sequence =
      Ort::Value::CreateSequence(list_of(tensor<float>({1, 2}, {2}), tensor<float>({3, 4}, {2})));
  const char* const names[] = {"x", "y"};
  const auto outputs = session.Run(Ort::RunOptions(), names, &sequence, 1, names + 1, 1);
  CHECK(outputs[0].GetTypeInfo().GetONNXType() == ONNX_TYPE_SEQUENCE);
  REQUIRE(outputs[0].GetCount() == 1);
  CHECK(floats_of(outputs[0].GetValue(0, Ort::AllocatorWithDefaultOptions())) == Floats{1, 2});
}

TEST_CASE("a map gives its keys in order, and its values beside them") {
  Ort::Session session = load("maps");
  const Ort::TypeInfo type =
      session.GetOutputTypeInfo(0).GetSequenceTypeInfo().GetSequenceElementType();
  CHECK(type.GetMapTypeInfo().GetMapKeyType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING);
  Ort::AllocatorWithDefaultOptions allocator;
  const auto outputs = run(session, {"x"}, list_of(tensor<float>({1, 2, 3, 4}, {2, 2})), {"y"});
  const Ort::Value map = outputs[0].GetValue(1, allocator);
  CHECK(strings_of(map.GetValue(0, allocator)) == std::vector<std::string>{"a", "b"});
  CHECK(floats_of(map.GetValue(1, allocator)) == Floats{4, 3});

  const auto made = Ort::Value::CreateMap(tensor<int64_t>({9, 7}, {2}), tensor<float>({1, 2}, {2}));
  CHECK(floats_of(made.GetValue(1, allocator)) == Floats{2, 1});
}

}  // namespace
