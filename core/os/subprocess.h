#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace oj {

struct CommandResult {
  bool succeeded = false;
  std::string output;  ///< These two without their final newline.
  std::string errors;
};

/// Runs `program`, which may be on the PATH, and waits for it. Throws std::system_error if it
/// cannot be started.
CommandResult run_subprocess(std::string program, std::vector<std::string> arguments,
                             std::string_view input);

}  // namespace oj
