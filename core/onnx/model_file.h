#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/base/memory.h"
#include "core/base/tensor.h"

namespace onnx {
class ModelProto;
class SparseTensorProto;
class TensorProto;
}  // namespace onnx

namespace oj {

/// A parsed model, whose large tensors stay where they are: in its bytes, or in files beside it.
class ModelFile {
 public:
  /// `name` is for messages. External data is looked for in `folder`, unless that is empty. Throws
  /// InvalidModel, saying what the bytes look like, if they are not a model.
  ModelFile(Bytes bytes, std::string_view name, std::string folder);
  ~ModelFile();

  const onnx::ModelProto& proto() const { return *proto_; }

  /// The elements may be read-only and unaligned.
  Tensor tensor(const onnx::TensorProto& proto);
  Tensor tensor(const onnx::SparseTensorProto& proto);

 private:
  Bytes external_bytes(const onnx::TensorProto& proto);
  const Bytes& external_file(const std::string& location);

  Bytes bytes_;
  std::string folder_;
  std::unique_ptr<onnx::ModelProto> proto_;
  std::map<std::string, Bytes> external_files_;
};

}  // namespace oj
