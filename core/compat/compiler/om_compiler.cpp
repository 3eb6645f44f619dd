// libOnnxMlirCompiler.a, which runs the command that compiles and needs nothing else of ours.
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iomanip>
#include <sstream>
#include <system_error>
#include <vector>

#include "OnnxMlirCompiler.h"

namespace onnx_mlir {
namespace {

using Words = std::vector<std::string>;

int64_t checked(int64_t result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

/// A file in memory, for one of the command's standard streams. Unlike a pipe, it never fills up.
class Stream {
 public:
  Stream() { checked(descriptor_); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { close(descriptor_); }

  int descriptor() const { return descriptor_; }

  void fill(std::string_view bytes) const {
    for (int64_t done = 0; done < std::ssize(bytes);)
      done += checked(pwrite(descriptor_, bytes.data() + done, bytes.size() - done, done));
  }

  /// Without the end of its last line.
  std::string text() const {
    std::string text(checked(lseek(descriptor_, 0, SEEK_END)), '\0');
    checked(pread(descriptor_, text.data(), text.size(), 0));
    if (text.ends_with('\n')) text.pop_back();
    return text;
  }

 private:
  int descriptor_ = memfd_create("onnx-mlir", MFD_CLOEXEC);
};

/// Returns what the command prints, and passes its notes on. Throws its message if it fails.
std::string run_command(Words words, std::string_view input = {}) {
  const char* folder = std::getenv("ONNX_MLIR_BIN_PATH");
  std::string program =
      folder != nullptr && *folder != '\0' ? std::string(folder) + "/onnx-mlir" : "onnx-mlir";
  std::vector<char*> arguments{program.data()};
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  const std::array<Stream, 3> streams;
  streams[STDIN_FILENO].fill(input);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_adddup2(&actions, streams[number].descriptor(), number);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw std::system_error(
        error, std::generic_category(),
        "set ONNX_MLIR_BIN_PATH to the folder of onnxjit's commands; cannot run " + program);
  }
  int status = 0;
  checked(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)));
  const std::string messages = streams[STDERR_FILENO].text();
  if (status != 0) throw std::runtime_error(messages.empty() ? program + " failed" : messages);
  if (!messages.empty()) std::fprintf(stderr, "%s\n", messages.c_str());
  return streams[STDOUT_FILENO].text();
}

Words split_flags(const char* flags) {
  Words words;
  std::istringstream stream(flags != nullptr ? flags : "");
  for (std::string word; stream >> std::quoted(word);) words.push_back(word);
  return words;
}

Words file_arguments(const char* model, const char* flags) {
  if (model == nullptr) throw std::invalid_argument("the model's path is NULL");
  Words words = split_flags(flags);
  words.insert(words.end(), {"--", model});
  return words;
}

std::string output_path(Words words) {
  words.insert(words.begin(), "--print-output-path");
  return run_command(std::move(words));
}

std::string compile(const Words& words, std::string_view input = {}) {
  run_command(words, input);
  return output_path(words);
}

/// Gives the caller the path that `work` returns, or else the message that it throws.
template <class Work>
int64_t report(char** output, char** error, const Work& work) {
  for (char** result : {output, error}) {
    if (result != nullptr) *result = nullptr;
  }
  try {
    const std::string path = work();
    if (output != nullptr) *output = strdup(path.c_str());
    return CompilerSuccess;
  } catch (const std::exception& failure) {
    if (error != nullptr) *error = strdup(failure.what());
    return CompilerFailure;
  }
}

}  // namespace

int64_t omCompileFromFile(const char* model, const char* flags, char** output, char** error) {
  return report(output, error, [&] { return compile(file_arguments(model, flags)); });
}

int64_t omCompileFromArray(const void* model, int64_t size, const char* output_base,
                           EmissionTargetType target, char** output, char** error) {
  constexpr std::array kFlags{"--EmitONNXBasic", "--EmitONNXIR", "--EmitMLIR", "--EmitLLVMIR",
                              "--EmitObj",       "--EmitLib",    "--EmitJNI"};
  return report(output, error, [&] {
    if (model == nullptr || size < 0 || output_base == nullptr)
      throw std::invalid_argument("expected a model, its size and the output's name");
    return compile({kFlags.at(target), "-o", output_base, "-"},
                   {static_cast<const char*>(model), static_cast<size_t>(size)});
  });
}

char* omCompileOutputFileName(const char* model, const char* flags) {
  char* path = nullptr;
  report(&path, nullptr, [&] { return output_path(file_arguments(model, flags)); });
  return path;
}

char* omCompileModelTag(const char* flags) {
  char* result = nullptr;
  report(&result, nullptr, [&] {
    std::string tag;
    std::string previous;
    for (const std::string& word : split_flags(flags)) {
      if (previous == "-tag" || previous == "--tag") tag = word;
      if (word.starts_with("-tag=") || word.starts_with("--tag="))
        tag = word.substr(word.find('=') + 1);
      previous = word;
    }
    return tag;
  });
  return result;
}

}  // namespace onnx_mlir
