// What our libonnxruntime.so.1 adds to a call: the least seconds through it, and then without it.
#include <onnxjit.h>
#include <onnxruntime_cxx_api.h>

#include <array>
#include <chrono>
#include <cstdio>

template <class Call>
double seconds_of(const Call& call) {
  constexpr int kCalls = 10'000;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kCalls; ++i) call();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / kCalls;
}

int main(int, char** arguments) {
  std::array<float, 4> x{};
  const int64_t size = x.size();
  const char* const input = "x";
  const char* const output = "y";

  const Ort::Env env;
  Ort::Session theirs(env, arguments[1], Ort::SessionOptions());
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  const Ort::Value value = Ort::Value::CreateTensor(memory, x.data(), x.size(), &size, 1);
  const Ort::RunOptions settings;
  const auto through_layer = [&] {
    Ort::Value result(nullptr);
    theirs.Run(settings, &input, &value, 1, &output, &result, 1);
  };

  oj_session* ours = nullptr;
  oj_value* tensor = nullptr;
  if (oj_session_load(arguments[1], nullptr, &ours) ||
      oj_tensor_borrow(OJ_FLOAT32, &size, 1, x.data(), sizeof x, &tensor))
    return 1;
  const oj_run_options options{sizeof options, &input, &output};
  const auto directly = [&] {
    oj_value* result = nullptr;
    if (oj_session_run(ours, &tensor, 1, &result, 1, &options)) std::abort();
    oj_value_free(result);
  };

  std::array<double, 2> least{1, 1};
  for (int round = 0; round < 30; ++round) {
    least[0] = std::min(least[0], seconds_of(through_layer));
    least[1] = std::min(least[1], seconds_of(directly));
  }
  std::printf("%g %g", least[0], least[1]);
}
