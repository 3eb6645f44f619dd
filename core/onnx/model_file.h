#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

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
  /// Gives the content of a file of external data, or throws.
  using ExternalReader = std::function<Bytes(const std::string& location)>;

  /// `name` is for messages. Throws InvalidModel, saying what the bytes look like, if they are not
  /// a model.
  ModelFile(Bytes bytes, std::string_view name, ExternalReader read_external);
  ~ModelFile();

  const onnx::ModelProto& proto() const { return *proto_; }

  /// Every file of external data that the model names, sorted.
  std::vector<std::string> external_locations() const;

  /// The elements may be read-only and unaligned.
  Tensor tensor(const onnx::TensorProto& proto);
  Tensor tensor(const onnx::SparseTensorProto& proto);

 private:
  Bytes external_bytes(const onnx::TensorProto& proto);
  const Bytes& external_file(const std::string& location);

  Bytes bytes_;
  ExternalReader read_external_;
  std::unique_ptr<onnx::ModelProto> proto_;
  std::map<std::string, Bytes> external_files_;
};

}  // namespace oj
