#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "core/base/tensor.h"
#include "core/onnx/file/wire.h"

namespace onnx {
class ModelProto;
class SparseTensorProto;
class TensorProto;
}  // namespace onnx

namespace oj {

/// A parsed model, whose large tensors are read when asked for: from its file, or those beside it.
class ModelFile {
 public:
  /// Gives the content of a file of external data, or throws.
  using ExternalReader = std::function<FileContent(const std::string& location)>;

  /// `name` is for messages. Throws InvalidModel, saying what the bytes look like, if they are not
  /// a model.
  ModelFile(FileContent content, std::string_view name, ExternalReader read_external);
  ~ModelFile();

  const onnx::ModelProto& proto() const { return *proto_; }

  /// Every file of external data that the model names, sorted.
  std::vector<std::string> external_locations() const;

  /// The elements may be read-only and unaligned.
  Tensor tensor(const onnx::TensorProto& proto);
  Tensor tensor(const onnx::SparseTensorProto& proto);

 private:
  Bytes external_bytes(const onnx::TensorProto& proto, DType dtype, const Extents& shape);
  const FileContent& external_file(const std::string& location);
  Bytes read_once(const FileContent& file, int64_t offset, int64_t length);

  FileContent content_;
  ExternalReader read_external_;
  std::unique_ptr<onnx::ModelProto> proto_;
  std::map<std::string, FileContent> external_files_;
  std::map<std::tuple<const FileContent*, int64_t, int64_t>, Bytes> ranges_read_;
  int64_t bytes_read_ = 0;
};

}  // namespace oj
