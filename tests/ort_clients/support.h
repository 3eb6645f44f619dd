// The program in this folder runs on ONNX Runtime too, which vouches for what it expects.
#pragma once

#include <doctest/doctest.h>
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <string>
#include <vector>

using Floats = std::vector<float>;
using Shape = std::vector<int64_t>;
using Names = std::vector<const char*>;

Ort::Env& environment();

/// What the environment's logger has been sent.
std::string& logged();

inline Ort::Session load(const std::string& name, const Ort::SessionOptions& options = {}) {
  return {environment(), (name + ".onnx").c_str(), options};
}

inline const Ort::MemoryInfo& cpu() {
  static const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  return memory;
}

template <class T>
Ort::Value tensor(const std::vector<T>& elements, const Shape& shape) {
  Ort::Value value =
      Ort::Value::CreateTensor<T>(Ort::AllocatorWithDefaultOptions(), shape.data(), shape.size());
  std::copy(elements.begin(), elements.end(), value.GetTensorMutableData<T>());
  return value;
}

template <class Tensor>
Floats floats_of(const Tensor& value) {
  const float* first = value.template GetTensorData<float>();
  return {first, first + value.GetTensorTypeAndShapeInfo().GetElementCount()};
}

template <class... Values>
std::vector<Ort::Value> list_of(Values... values) {
  std::vector<Ort::Value> list;
  (list.push_back(std::move(values)), ...);
  return list;
}

inline std::vector<Ort::Value> run(Ort::Session& session, const Names& names,
                                   const std::vector<Ort::Value>& inputs, const Names& wanted,
                                   const Ort::RunOptions& options = Ort::RunOptions()) {
  return session.Run(options, names.data(), inputs.data(), inputs.size(), wanted.data(),
                     wanted.size());
}

template <class Attempt>
OrtErrorCode code_of(const Attempt& attempt) try {
  attempt();
  return ORT_OK;
} catch (const Ort::Exception& error) {
  return error.GetOrtErrorCode();
}
