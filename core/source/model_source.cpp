#include "core/source/model_source.h"

#include <filesystem>
#include <system_error>

#include "core/cache/cache.h"
#include "core/cache/serialization.h"

namespace oj {

namespace fs = std::filesystem;

namespace {

/// Whether `path` is under `folder`, once the links in both are followed.
bool resolves_under(const fs::path& path, const fs::path& folder) {
  std::error_code missing;
  const fs::path relative =
      fs::canonical(path, missing).lexically_relative(fs::canonical(folder, missing));
  return !relative.empty() && *relative.begin() != "..";
}

}  // namespace

ModelSource::ModelSource(const ModelLocation& location, std::string base_dir, Cache* cache)
    : cache_(cache), base_dir_(std::move(base_dir)) {
  take_given(location.given);
  if (location.path.empty()) {
    model_.emplace(Bytes::borrow(location.bytes), cache);
    return;
  }
  name_ = format("'{}'", location.path);
  file_name_ = fs::path(location.path).filename();
  try {
    if (location.path.find('\0') != std::string::npos)
      throw std::system_error(EINVAL, std::generic_category());
    path_ = fs::absolute(location.path);
    model_.emplace(location.path, cache);
  } catch (const std::system_error& error) {
    invalid_model("cannot read the model {}: {}", name_, error.code().message());
  }
}

// An initialiser's value becomes a file too, so it is hashed, streamed and retained like any other.
void ModelSource::take_given(const GivenWeights& given) {
  for (const auto& [location, content] : given.files)
    given_files_.emplace(fs::path(location).lexically_normal(), Bytes::borrow(content));
  for (const auto& [name, initializer] : given.initializers) {
    const Tensor& value = initializer.value;
    NewInitializer& added = replacements_.emplace_back(
        NewInitializer{name, value.dtype(), value.shape(), initializer.is_required,
                       format("/given/{}", replacements_.size())});
    if (value.dtype() != DType::String) given_files_.emplace(added.location, raw_data_of(value));
    for (int64_t i = 0; value.dtype() == DType::String && i < value.size(); ++i)
      added.strings.emplace_back(value.string_at(i));
    const std::string type = format("{} {}", value, added.is_required);
    replacements_text_ += serialize(concatenated({name, type}, added.strings));
  }
}

fs::path ModelSource::find_external(const std::string& location) const {
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.empty() || relative.is_absolute() || *relative.begin() == ".." ||
      location.find('\0') != std::string::npos) {
    invalid_model("its external data, '{}', is outside the model's folder", location);
  }
  fs::path beside = path_.parent_path() / relative;
  std::error_code missing;
  if (!base_dir_.empty()) {
    // The user trusts this folder, so links in it and links into it are allowed.
    const fs::path inside = base_dir_ / relative;
    const bool is_linked =
        !path_.empty() && !fs::exists(inside, missing) && resolves_under(beside, base_dir_);
    return is_linked ? beside : inside;
  }
  if (path_.empty())
    invalid_model("its data is in the file '{}'; give base_dir, the folder that holds it",
                  location);
  // In a hub's cache, the model and its data are both links into one folder.
  const fs::path target = fs::canonical(beside, missing);
  if (!target.empty() && !resolves_under(target, path_.parent_path()) &&
      !resolves_under(target, fs::canonical(path_, missing).parent_path())) {
    invalid_model(
        "its external data, '{}', is a link to '{}', outside the model's folder; "
        "--base-dir '{}' allows it",
        location, target.string(), path_.parent_path().string());
  }
  return beside;
}

ModelSource::External ModelSource::open_external(const std::string& location) const try {
  const auto given = given_files_.find(fs::path(location).lexically_normal());
  if (given != given_files_.end()) return SourceFile(given->second, cache_);
  const fs::path path = find_external(location);
  try {
    if (!fs::is_regular_file(path)) throw std::system_error(ENOENT, std::generic_category());
    return SourceFile(path, cache_);
  } catch (const std::system_error& error) {
    invalid_model("cannot read its external data '{}': {}", path.string(), error.code().message());
  }
} catch (const Error& error) {
  return error;
}

void ModelSource::add_externals(const std::vector<std::string>& locations) {
  for (const std::string& location : locations)
    externals_.emplace(location, open_external(location));
  knows_externals_ = true;
}

std::string ModelSource::externals_question() {
  const std::string edits = replacements_.empty() ? "" : to_hex(cache_->hash()(replacements_text_));
  return "externals of " + to_hex(model_->digest()) + edits;
}

FileContent ModelSource::content(const SourceFile& file) const {
  std::optional<FileContent> content = file.content();
  if (!content) {
    run_failure(
        "cannot compile {}: it has been overwritten since it was loaded, and no cache has a copy",
        name_);
  }
  return std::move(*content);
}

std::unique_ptr<ModelFile> ModelSource::parse() {
  const auto read_external = [this](const std::string& location) {
    const auto known = externals_.find(location);
    if (known == externals_.end()) invalid_model("its external data has no location");
    const External& external = known->second;
    if (const auto* error = std::get_if<Error>(&external)) throw Error(*error);
    return content(std::get<SourceFile>(external));
  };
  auto file = std::make_unique<ModelFile>(content(*model_), name_, read_external, replacements_);
  if (knows_externals_) return file;
  const std::vector<std::string> locations = file->external_locations();
  add_externals(locations);
  if (cache_ != nullptr && !locations.empty())
    cache_->index().note(externals_question(), serialize(locations));
  return file;
}

Digest ModelSource::digest() {
  if (!knows_externals_ && cache_ != nullptr) {
    if (const auto noted = cache_->index().recall(externals_question()))
      add_externals(deserialize_texts(*noted));
  }
  return cache_->hash()(list_files(&SourceFile::digest));
}

Digest ModelSource::checksum() { return oj::checksum(list_files(&SourceFile::checksum)); }

std::string ModelSource::list_files(const Digest& (SourceFile::*hash)()) {
  std::vector<std::string> parts{to_hex((*model_.*hash)())};
  for (auto& [location, external] : externals_) {
    auto* file = std::get_if<SourceFile>(&external);
    parts.push_back(file != nullptr ? to_hex((file->*hash)()) : "unreadable");
  }
  if (!replacements_.empty()) parts.push_back(replacements_text_);
  return serialize(parts);
}

int64_t ModelSource::size() const {
  int64_t bytes = model_->size();
  for (const auto& [location, external] : externals_) {
    if (const auto* file = std::get_if<SourceFile>(&external)) bytes += file->size();
  }
  return bytes;
}

bool ModelSource::is_intact() const {
  return model_->is_intact() && std::ranges::all_of(externals_, [](const auto& named) {
           const auto* file = std::get_if<SourceFile>(&named.second);
           return file == nullptr || file->is_intact();
         });
}

void ModelSource::retain(std::optional<int64_t> entry_bytes) {
  // A hit without a note of external files proves that there are none.
  knows_externals_ = true;
  given_files_.clear();
  std::vector<SourceFile*> files{&*model_};
  for (auto& [location, external] : externals_) {
    if (auto* file = std::get_if<SourceFile>(&external)) files.push_back(file);
  }
  const int64_t bytes = entry_bytes.value_or(0) + size();
  for (SourceFile* file : files)
    file->retain(entry_bytes && cache_ != nullptr && cache_->folder().can_hold(bytes));
}

void ModelSource::release() {
  model_.reset();
  externals_.clear();
  given_files_.clear();
  replacements_.clear();
}

}  // namespace oj
