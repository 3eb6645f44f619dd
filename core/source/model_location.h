#pragma once

#include <string>
#include <string_view>

namespace oj {

/// Where a model is: in a file, or else in bytes that need to last only while it loads.
struct ModelLocation {
  std::string path;
  std::string_view bytes;
};

}  // namespace oj
