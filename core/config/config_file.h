#pragma once

#include "core/config/options.h"

namespace oj {

/// `options`, and what their config file says of those that were not set by name. Throws
/// InvalidInput for a fault anywhere in the file, even in the part for another back end.
Options with_config_file(Options options);

}  // namespace oj
