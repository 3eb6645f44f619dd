// A custom operator whose result's size depends on its input.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <cmath>

struct KeepAboveKernel {
  explicit KeepAboveKernel(Ort::ConstKernelInfo info)
      : limit(info.GetAttribute<float>("limit")),
        factor(info.GetAttributes<int64_t>("factors").back()),
        label(info.GetAttribute<std::string>("label")),
        logger(info.GetLogger()) {}

  void Compute(OrtKernelContext* handle) const {
    const Ort::KernelContext context(handle);
    const Ort::ConstValue input = context.GetInput(0);
    std::vector<float> kept;
    for (size_t i = 0; i < input.GetTensorTypeAndShapeInfo().GetElementCount(); ++i) {
      const float x = input.GetTensorData<float>()[i];
      if (std::isnan(x)) throw Ort::Exception(label + " takes no NaN", ORT_FAIL);
      if (x > limit) kept.push_back(x * static_cast<float>(factor));
    }
    if (kept.empty()) ORT_CXX_LOG(logger, ORT_LOGGING_LEVEL_FATAL, "nothing is left");
    auto output = context.GetOutput(0, {static_cast<int64_t>(kept.size())});
    std::copy(kept.begin(), kept.end(), output.GetTensorMutableData<float>());
  }

  float limit;
  int64_t factor;
  std::string label;
  Ort::Logger logger;
};

struct KeepAbove : Ort::CustomOpBase<KeepAbove, KeepAboveKernel> {
  void* CreateKernel(const OrtApi&, const OrtKernelInfo* info) const {
    return new KeepAboveKernel(Ort::ConstKernelInfo(info));
  }
  const char* GetName() const { return "KeepAbove"; }
  size_t GetInputTypeCount() const { return 1; }
  size_t GetOutputTypeCount() const { return 1; }
  ONNXTensorElementDataType GetInputType(size_t) const {
    return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
  }
  ONNXTensorElementDataType GetOutputType(size_t) const {
    return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
  }
};
