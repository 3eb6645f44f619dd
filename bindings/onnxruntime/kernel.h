// What a custom operator is shown of its node, and of one run.
#pragma once

#include <onnxjit_operator.hpp>

#include "bindings/onnxruntime/value.h"

struct OrtKernelInfo {
  onnxjit::Node node;
  std::string domain;
  std::string type;
  std::vector<oj_dtype> output_types;
};

struct OrtKernelContext {
  const OrtKernelInfo& info;
  std::vector<OrtValue> inputs;
  std::vector<std::optional<OrtValue>> outputs;
};
