#pragma once

#include <string>
#include <vector>

#include "core/export/exporter.h"
#include "jit/emit/module.h"

namespace oj {

/// Linux's triple for the architecture of `triple`, or of this machine if that is empty. Throws
/// Unsupported if there is no runtime for it.
std::string library_triple(const std::string& triple);

/// Adds a ModelImage, and the entry points that hand it to the runtime. `kernels` are functions of
/// the module.
void add_image(emit::Module& module, const ImageContent& content,
               const std::vector<std::string>& kernels);

/// An object file that is complete once the image's weights are appended to it. So they never pass
/// through LLVM.
std::string compile_before_weights(emit::Module& module, int64_t weight_bytes);

}  // namespace oj
