#pragma once

#include <memory>
#include <system_error>

#include "core/export/abi/image.h"
#include "core/runtime/executor.h"

namespace oj {

/// An exported model, ready to run.
class Model {
 public:
  /// Throws Unsupported if this CPU cannot run it, and std::system_error if its constants are lost.
  explicit Model(const ModelImage& image);

  /// The model of an image, which is loaded on first use and lasts until the library is unloaded.
  static std::shared_ptr<const Model> of(const ModelImage& image);

  const Program& program() const { return executor_.program(); }
  std::vector<Datum> run(std::span<const Datum> inputs) const;

 private:
  Manifest manifest_;
  Executor executor_;
  int threads_;
};

}  // namespace oj
