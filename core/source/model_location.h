#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/base/tensor.h"

namespace oj {

/// A value that takes the place of the model's own for an initialiser.
struct GivenInitializer {
  Tensor value;
  bool is_required = false;  ///< Otherwise a model may lack that initialiser.
};

/// Parts of a model that the caller holds in memory.
struct GivenWeights {
  std::map<std::string, GivenInitializer> initializers;
  std::map<std::string, std::string_view> files;  ///< Of external data, by their locations.

  bool empty() const { return initializers.empty() && files.empty(); }
};

/// Where a model is: in a file, or else in bytes. Its memory needs to last only while it loads.
struct ModelLocation {
  std::string path;
  std::string_view bytes;
  GivenWeights given;
};

}  // namespace oj
