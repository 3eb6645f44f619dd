#include "core/passes/passes.h"

namespace oj {

void optimize(Graph& graph, const PassOptions&) { remove_dead(graph); }

}  // namespace oj
