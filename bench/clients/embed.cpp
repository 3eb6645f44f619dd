// usage: embed MODEL RUNS. Like the other clients, it prints the median seconds and eight results.
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <numeric>

int main(int, char** arguments) {
  const Ort::Env env;
  Ort::Session session(env, arguments[1], Ort::SessionOptions());
  std::array<std::array<int64_t, 16>, 3> rows{};
  std::iota(rows[0].begin(), rows[0].end(), 2000);
  rows[1].fill(1);
  const std::array<int64_t, 2> shape{1, 16};
  const std::array names{"input_ids", "attention_mask", "token_type_ids"};
  const char* const wanted = "last_hidden_state";
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  std::vector<Ort::Value> inputs, outputs;
  for (auto& row : rows)
    inputs.push_back(Ort::Value::CreateTensor(memory, row.data(), row.size(), shape.data(), 2));

  std::vector<double> times(std::stoi(arguments[2]));
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    outputs = session.Run(Ort::RunOptions(), names.data(), inputs.data(), 3, &wanted, 1);
    time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(times.begin(), times.end());
  std::printf("%g", times[times.size() / 2]);
  for (int i = 0; i < 8; ++i) std::printf(" %.9g", outputs[0].GetTensorData<float>()[i]);
}
