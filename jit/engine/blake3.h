#pragma once

#include "core/base/digest.h"

namespace oj {

Digest blake3(std::string_view bytes);

}  // namespace oj
