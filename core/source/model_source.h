#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <variant>

#include "core/base/error.h"
#include "core/onnx/file/model_file.h"
#include "core/source/model_location.h"
#include "core/source/source_file.h"

namespace oj {

/// A model and its external data, for as long as a session may have to compile them again. Once
/// retained, it no longer changes, and any number of threads may use it.
class ModelSource {
 public:
  /// `cache` may be null. Throws InvalidModel if the file cannot be read.
  ModelSource(const ModelLocation& location, std::string base_dir, Cache* cache);

  /// The name of its file, without the folder; empty if it came as bytes.
  const std::string& file_name() const { return file_name_; }

  /// Of the model and of the external data that it is known to have, in bytes.
  int64_t size() const;

  /// What it returns must not outlive this source.
  std::unique_ptr<ModelFile> parse();

  /// Of the model and its external data, for the cache's key. It takes no parsing, since the cache
  /// recalls which files a model names. Where it has forgotten, the digest is one that no entry
  /// has until `parse` has been called.
  Digest digest();

  /// The same kind of thing without a cache, once the model has been parsed or found there. It is
  /// not cryptographic.
  Digest checksum();

  /// Whether all the files still have the content that `digest` stands for.
  bool is_intact() const;

  /// Stops depending on the caller's memory and on the files. Large files are copied into the cache
  /// if they fit beside `entry_bytes`, and that is given. Otherwise they are only kept alive, and
  /// `parse` fails if one has been overwritten since.
  void retain(std::optional<int64_t> entry_bytes);

  /// Lets go of the model for good.
  void release();

 private:
  /// A file that cannot be read is an error only for the tensors that need it.
  using External = std::variant<SourceFile, Error>;

  void take_given(const GivenWeights& given);
  std::filesystem::path find_external(const std::string& location) const;
  External open_external(const std::string& location) const;
  void add_externals(const std::vector<std::string>& locations);
  FileContent content(const SourceFile& file) const;
  std::string externals_question();
  std::string list_files(const Digest& (SourceFile::*hash)());

  Cache* cache_;
  std::string name_ = "the data";
  std::string file_name_;
  std::filesystem::path path_;  ///< Absolute; empty if it came as bytes.
  std::filesystem::path base_dir_;
  std::optional<SourceFile> model_;
  std::map<std::string, External> externals_;  ///< By location.
  bool knows_externals_ = false;
  std::map<std::string, Bytes> given_files_;  ///< By location, until `externals_` has taken them.
  std::vector<NewInitializer> replacements_;
  std::string replacements_text_;  ///< All of them, for keys. Empty if there are none.
};

}  // namespace oj
