#include "core/os/subprocess.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "core/os/system_call.h"

namespace oj {
namespace {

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

}  // namespace

CommandResult run_subprocess(std::string program, std::vector<std::string> arguments,
                             std::string_view input) {
  std::vector<char*> words{program.data()};
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);

  const std::array<Stream, 3> streams;
  streams[STDIN_FILENO].fill(input);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_adddup2(&actions, streams[number].descriptor(), number);
  pid_t child = 0;
  const int error = posix_spawnp(&child, program.c_str(), &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category());
  int status = 0;
  checked(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)));
  return {status == 0, streams[STDOUT_FILENO].text(), streams[STDERR_FILENO].text()};
}

}  // namespace oj
