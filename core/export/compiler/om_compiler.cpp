// libOnnxMlirCompiler.a, which runs the command that compiles. It needs none of the runtime.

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
#include "core/os/subprocess.h"

namespace onnx_mlir {
namespace {

using Words = std::vector<std::string>;

/// Returns what the command prints, and passes its notes on. Throws its message if it fails.
std::string run_command(Words words, std::string_view input = {}) {
  const char* folder = std::getenv("ONNX_MLIR_BIN_PATH");
  const std::string program =
      folder != nullptr && *folder != '\0' ? std::string(folder) + "/onnx-mlir" : "onnx-mlir";
  oj::CommandResult result;
  try {
    result = oj::run_subprocess(program, std::move(words), input);
  } catch (const std::system_error& error) {
    throw std::system_error(
        error.code(),
        "set ONNX_MLIR_BIN_PATH to the folder of onnxjit's commands; cannot run " + program);
  }
  if (!result.succeeded)
    throw std::runtime_error(result.errors.empty() ? program + " failed" : result.errors);
  if (!result.errors.empty()) std::fprintf(stderr, "%s\n", result.errors.c_str());
  return result.output;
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
