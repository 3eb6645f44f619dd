// Loading a model, what a session tells of it, and its profile.
#include "bindings/onnxruntime/session.h"

#include <array>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "bindings/onnxruntime/memory.h"
#include "bindings/onnxruntime/options.h"
#include "bindings/onnxruntime/table.h"

OrtSession::~OrtSession() {
  if (!profile_path.empty())
    oj_status_free(oj_session_end_trace(session.get(), profile_path.c_str()));
}

void OrtSession::start_profile(const std::string& prefix) {
  using namespace std::chrono;
  const system_clock::time_point now = system_clock::now();
  const std::time_t time = system_clock::to_time_t(now);
  std::tm local{};
  std::array<char, 32> date{};
  std::strftime(date.data(), date.size(), "_%Y-%m-%d_%H-%M-%S_", localtime_r(&time, &local));
  profile_start_nanoseconds = nanoseconds(now.time_since_epoch()).count();
  profile_path =
      prefix + date.data() + std::to_string(profile_start_nanoseconds / 1000 % 1'000'000) + ".json";
  onnxjit::check(oj_session_start_trace(session.get()));
}

std::string OrtSession::end_profile() {
  const std::scoped_lock lock(profile_mutex);
  if (!profile_path.empty())
    onnxjit::check(oj_session_end_trace(session.get(), profile_path.c_str()));
  return std::exchange(profile_path, {});
}

/// A copy, since a client may keep it for longer than the session.
struct OrtModelMetadata {
  std::string producer, graph_name, graph_description, domain, description;
  int64_t version;
  OrtKeyValuePairs::Map properties;
};

namespace onnxjit::ort {
namespace {

namespace fs = std::filesystem;

/// A file, or else bytes.
struct Model {
  std::string path;
  std::string_view bytes;
};

void check_form(const Model& model) {
  const std::string& path = model.path;
  std::error_code error;
  if (!path.empty() && !fs::exists(path, error))
    fail(ErrorCode::NoSuchFile, "Load model from " + path + " failed: the file does not exist");
  // onnxjit would take such a file for an exported library, and run its code.
  if (path.ends_with(".so") || fs::is_directory(path, error))
    fail(ErrorCode::InvalidProtobuf, "Load model from " + path + " failed: it is no ONNX model");
  if (path.ends_with(".ort") || (model.bytes.size() > 8 && model.bytes.substr(4, 4) == "ORTM"))
    not_implemented("the .ort format, and needs the .onnx file");
}

Options translate(const OrtEnv& env, const OrtSessionOptions& given) {
  Options options;
  const int threads = given.has_own_threads ? given.threads : env.threading.threads;
  if (threads > 0) options.threads(threads);
  const auto folder = given.entries.find("session.model_external_initializers_file_folder_path");
  if (folder != given.entries.end()) options.set("base-dir", folder->second);
  for (const auto& [name, initializer] : given.initializers) {
    check(oj_options_set_initializer(options.get(), name.c_str(), initializer.value.native().get(),
                                     initializer.is_required));
  }
  for (const auto& [name, content] : given.files)
    check(oj_options_set_file(options.get(), name.c_str(), content.data(), content.size()));
  add_operators(options.get(), given.domains);
  return options;
}

ExecutionSession compile(const OrtEnv& env, const Model& model, const OrtSessionOptions& given,
                         std::map<std::string, int64_t> dims) try {
  Options options = translate(env, given);
  for (const auto& [name, size] : dims) options.dim(name, size);
  const std::shared_ptr<const CancelToken> token = given.cancellation.token();
  options.stop_on(0, token.get());
  return model.path.empty() ? ExecutionSession::from_bytes(model.bytes, options)
                            : ExecutionSession(model.path, options);
} catch (const Cancelled& error) {
  fail(ErrorCode::LoadCancelled, error.what());
} catch (const InvalidInput& error) {
  // One set of options may serve several models, so a dim that this one lacks is no fault.
  const auto is_blamed = [message = std::string_view(error.what())](const auto& dim) {
    return message.find("the dim '" + dim.first + "'") != message.npos;
  };
  if (std::erase_if(dims, is_blamed) == 0) throw;
  return compile(env, model, given, dims);
}

/// What onnxjit compiles is not ONNX, so the "optimised" model is the model itself.
void save_copy(const Model& model, const OrtSessionOptions& given) {
  std::stringstream content;
  model.path.empty() ? content << model.bytes : content << std::ifstream(model.path).rdbuf();
  constexpr std::string_view kExternalDataKey = "\x0a\x08location\x12";
  if (given.copy_path.ends_with(".ort") || !given.initializers.empty() ||
      content.view().find(kExternalDataKey) != std::string_view::npos)
    not_implemented("saving a model in the .ort format, or one whose weights are outside it");
  if (!(std::ofstream(given.copy_path) << content.view() << std::flush))
    fail(ErrorCode::Fail, "cannot write " + given.copy_path);
}

OrtSession* load(const OrtEnv& env, const Model& model, const OrtSessionOptions* chosen) {
  const OrtSessionOptions defaults;
  const OrtSessionOptions& given = chosen != nullptr ? *chosen : defaults;
  check_form(model);
  auto session = std::make_unique<OrtSession>(compile(env, model, given, given.dims));
  if (!given.copy_path.empty()) save_copy(model, given);
  if (given.profile_prefix) session->start_profile(*given.profile_prefix);
  return session.release();
}

Model in_file(std::string_view path) {
  if (path.empty()) fail(ErrorCode::NoSuchFile, "the model's path is empty");
  return {std::string(path)};
}

Model in_memory(const char* bytes, size_t size) {
  return {"", {array_of(bytes, size).data(), size}};
}

const Port& port_at(Ports ports, size_t index) {
  if (index >= ports.size())
    fail(ErrorCode::Fail, "the model has no port " + std::to_string(index));
  return *ports[index];
}

template <Ports (ExecutionSession::*List)() const>
Entries port_entries(std::string_view count, std::string_view name, std::string_view type) {
  return {
      entry(count, [](const OrtSession& self) { return (self.session.*List)().size(); }),
      entry(name,
            [](const OrtSession& self, size_t index, OrtAllocator& allocator) {
              return copy_text(allocator, port_at((self.session.*List)(), index).name);
            }),
      entry(type,
            [](const OrtSession& self, size_t index) {
              return new OrtTypeInfo(OrtTypeInfo::of(port_at((self.session.*List)(), index)));
            }),
  };
}

template <std::string OrtModelMetadata::* Field>
Entry metadata_entry(std::string_view name) {
  return entry(name, [](const OrtModelMetadata& metadata, OrtAllocator& allocator) {
    return copy_text(allocator, metadata.*Field);
  });
}

OrtModelMetadata* copy_metadata(const Metadata& source) {
  OrtKeyValuePairs::Map properties;
  for (const oj_named_text& property : Span(source.properties, source.property_count))
    properties.emplace(property.name, property.value);
  return new OrtModelMetadata{source.producer_name, source.graph_name,  source.graph_description,
                              source.domain,        source.description, source.model_version,
                              std::move(properties)};
}

Entries metadata_entries() {
  return {
      entry("SessionGetModelMetadata",
            [](const OrtSession& self) { return copy_metadata(self.session.metadata()); }),
      release<OrtModelMetadata>("ReleaseModelMetadata"),
      metadata_entry<&OrtModelMetadata::producer>("ModelMetadataGetProducerName"),
      metadata_entry<&OrtModelMetadata::graph_name>("ModelMetadataGetGraphName"),
      metadata_entry<&OrtModelMetadata::graph_description>("ModelMetadataGetGraphDescription"),
      metadata_entry<&OrtModelMetadata::domain>("ModelMetadataGetDomain"),
      metadata_entry<&OrtModelMetadata::description>("ModelMetadataGetDescription"),
      entry("ModelMetadataGetVersion",
            [](const OrtModelMetadata& metadata) { return metadata.version; }),
      entry("ModelMetadataLookupCustomMetadataMap",
            [](const OrtModelMetadata& metadata, OrtAllocator& allocator, std::string_view key) {
              const auto found = metadata.properties.find(key);
              return found != metadata.properties.end() ? copy_text(allocator, found->second)
                                                        : nullptr;
            }),
      entry("ModelMetadataGetCustomMetadataMapKeys",
            [](const OrtModelMetadata& metadata, OrtAllocator& allocator, char**& keys,
               int64_t& count) {
              const size_t bytes = metadata.properties.size() * sizeof(char*);
              keys = bytes > 0 ? static_cast<char**>(allocate(allocator, bytes)) : nullptr;
              count = 0;
              for (const auto& [key, value] : metadata.properties)
                keys[count++] = copy_text(allocator, key);
            }),
  };
}

Entries loading_entries() {
  using Chosen = const OrtSessionOptions*;
  const auto all_on_cpu = [](const OrtSession&, const OrtMemoryInfo** places, size_t count) {
    std::ranges::fill(array_of(places, count), &cpu_memory());
  };
  return {
      entry("CreateSession", [](const OrtEnv& env, std::string_view path,
                                Chosen options) { return load(env, in_file(path), options); }),
      entry("CreateSessionFromArray",
            [](const OrtEnv& env, const char* bytes, size_t size, Chosen options) {
              return load(env, in_memory(bytes, size), options);
            }),
      entry("CreateSessionWithPrepackedWeightsContainer",
            [](const OrtEnv& env, std::string_view path, Chosen options, void*) {
              return load(env, in_file(path), options);
            }),
      entry("CreateSessionFromArrayWithPrepackedWeightsContainer",
            [](const OrtEnv& env, const char* bytes, size_t size, Chosen options, void*) {
              return load(env, in_memory(bytes, size), options);
            }),
      release<OrtSession>("ReleaseSession"),
      entry("SessionGetMemoryInfoForInputs", all_on_cpu),
      entry("SessionGetMemoryInfoForOutputs", all_on_cpu),
      accepted("SetEpDynamicOptions"),
      entry("SessionEndProfiling",
            [](OrtSession& self, OrtAllocator& allocator) {
              return copy_text(allocator, self.end_profile());
            }),
      entry("SessionGetProfilingStartTimeNs",
            [](const OrtSession& self) { return self.profile_start_nanoseconds; }),
  };
}

}  // namespace

Entries session_entries() {
  Entries all = loading_entries();
  for (const Entries& part :
       {metadata_entries(),
        port_entries<&ExecutionSession::inputs>("SessionGetInputCount", "SessionGetInputName",
                                                "SessionGetInputTypeInfo"),
        port_entries<&ExecutionSession::outputs>("SessionGetOutputCount", "SessionGetOutputName",
                                                 "SessionGetOutputTypeInfo"),
        port_entries<&ExecutionSession::overridable>("SessionGetOverridableInitializerCount",
                                                     "SessionGetOverridableInitializerName",
                                                     "SessionGetOverridableInitializerTypeInfo")})
    all.insert(all.end(), part.begin(), part.end());
  return all;
}

}  // namespace onnxjit::ort
