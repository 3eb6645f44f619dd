#pragma once

#include <memory>
#include <string>

#include "core/base/file.h"
#include "core/onnx/model_file.h"
#include "core/session/session.h"

namespace oj {

/// A model's bytes, for as long as a session may have to compile them again.
class ModelSource {
 public:
  /// Throws InvalidModel if the file cannot be read.
  ModelSource(const ModelLocation& location, const std::string& base_dir);

  std::unique_ptr<ModelFile> parse() const;

  /// Stops depending on the caller's memory and on the file's name. A large file is not copied
  /// but kept open, and `parse` fails if it has been overwritten since.
  void retain();

  /// Lets go of the model for good.
  void release() {
    bytes_ = {};
    file_.reset();
  }

 private:
  std::string name_;
  std::string folder_;
  std::unique_ptr<File> file_;
  FileIdentity identity_;
  Bytes bytes_;
};

}  // namespace oj
