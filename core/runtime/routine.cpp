#include "core/runtime/routine.h"

namespace oj {

// Each file routines/<family>.cpp defines `<family>_routines()`, and the build lists them.
#define ONNXJIT_FAMILY(family) std::span<const RoutineEntry> family##_routines();
#include "routine_families.inc"
#undef ONNXJIT_FAMILY

Routine prepare_routine(std::string_view name, const Attributes& attributes,
                        std::span<const CustomOperator> custom) {
  for (const CustomOperator& own : custom) {
    if (own.name == name) return own.prepare(CustomNode::restore(attributes));
  }
#define ONNXJIT_FAMILY(family) family##_routines(),
  for (const std::span<const RoutineEntry> table : {
#include "routine_families.inc"
       }) {
    for (const RoutineEntry& entry : table) {
      if (entry.name == name) return entry.prepare(attributes);
    }
  }
#undef ONNXJIT_FAMILY
  internal_error("there is no routine '{}'", name);
}

}  // namespace oj
