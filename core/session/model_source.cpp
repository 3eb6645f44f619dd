#include "core/session/model_source.h"

#include <filesystem>
#include <system_error>

namespace oj {
namespace {

constexpr int64_t kLargestCopiedModel = 16 << 20;

}  // namespace

ModelSource::ModelSource(const ModelLocation& location, const std::string& base_dir)
    : folder_(base_dir) {
  if (location.path.empty()) {
    name_ = "the data";
    bytes_ = Bytes::borrow(location.bytes);
    return;
  }
  name_ = format("'{}'", location.path);
  try {
    if (location.path.find('\0') != std::string::npos)
      throw std::system_error(EINVAL, std::generic_category());
    if (folder_.empty()) folder_ = std::filesystem::absolute(location.path).parent_path();
    file_ = std::make_unique<File>(location.path);
    identity_ = file_->identity();
    bytes_ = file_->map();
  } catch (const std::system_error& error) {
    invalid_model("cannot read the model {}: {}", name_, error.code().message());
  }
}

std::unique_ptr<ModelFile> ModelSource::parse() const {
  if (bytes_.data != nullptr || !file_) return std::make_unique<ModelFile>(bytes_, name_, folder_);
  // Renaming or deleting the file changes only its change time, and leaves the content alone.
  const FileIdentity now = file_->identity();
  if (now.size != identity_.size || now.modified_ns != identity_.modified_ns) {
    run_failure(
        "these inputs need a variant of the model, but {} has been overwritten since it was loaded",
        name_);
  }
  return std::make_unique<ModelFile>(file_->map(), name_, folder_);
}

void ModelSource::retain() {
  if (file_ && identity_.size > kLargestCopiedModel) {
    bytes_ = {};
    return;
  }
  bytes_ = Bytes::copy_of(bytes_.view());
  file_.reset();
}

}  // namespace oj
