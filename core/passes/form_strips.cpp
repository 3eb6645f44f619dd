#include "core/passes/pass_list.h"

namespace oj {

void form_strips(Graph&, const PassOptions&) {}

}  // namespace oj
