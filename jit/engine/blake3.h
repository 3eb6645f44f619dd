#pragma once

#include "core/cache/digest.h"

namespace oj {

Digest blake3(std::string_view bytes);

}  // namespace oj
