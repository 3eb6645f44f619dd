#include "core/os/process.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "core/base/format.h"

namespace oj {

std::string_view trusted_environment(const char* variable) {
  const char* value = secure_getenv(variable);
  return value == nullptr ? "" : value;
}

bool append_to_perf_map(std::string_view lines) {
  const std::string path = format("/tmp/perf-{}.map", getpid());
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (file < 0) return false;
  const bool is_written = write(file, lines.data(), lines.size()) >= 0;
  close(file);
  return is_written;
}

}  // namespace oj
