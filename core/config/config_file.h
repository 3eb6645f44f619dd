#pragma once

#include "core/base/util.h"
#include "core/config/options.h"

namespace oj {

/// `options`, and what their config file says of those that were not set by name. Throws
/// InvalidInput for a fault anywhere in the file, even in the part for another back end.
/// `resolve_auto` gives the back end that "auto" comes to.
Options with_config_file(Options options, FunctionRef<std::string(const Options&)> resolve_auto);

}  // namespace oj
