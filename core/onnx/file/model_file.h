#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/ir/value.h"
#include "core/onnx/file/replacement.h"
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
  ModelFile(FileContent content, std::string_view name, ExternalReader read_external,
            const std::vector<NewInitializer>& replacements = {});
  ~ModelFile();

  const onnx::ModelProto& proto() const { return *proto_; }

  /// Every file of external data that the model names, sorted.
  std::vector<std::string> external_locations() const;

  /// An initialiser. A large one stays in its file, and is read when it is needed.
  Value constant(const onnx::TensorProto& proto);

  /// The elements may be read-only and unaligned.
  Tensor tensor(const onnx::TensorProto& proto);
  Tensor tensor(const onnx::SparseTensorProto& proto);

 private:
  /// Where a tensor's raw data is.
  struct Range {
    const FileContent* file;
    int64_t offset;
    int64_t length;
    std::string name;
  };

  Range locate(const onnx::TensorProto& proto, DType dtype, const Extents& shape);
  Value stored(const Range& range, DType dtype, const Extents& shape);
  void count_bytes(int64_t length);
  const FileContent& external_file(const std::string& location);
  Bytes read_once(const Range& range);

  FileContent content_;
  ExternalReader read_external_;
  std::unique_ptr<onnx::ModelProto> proto_;
  std::map<std::string, FileContent> external_files_;
  std::map<std::string, Bytes> ranges_read_;  // These two by the range's name.
  std::map<std::string, std::shared_ptr<const StoredBytes>> ranges_stored_;
  int64_t bytes_read_ = 0;
};

}  // namespace oj
