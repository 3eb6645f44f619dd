#include "core/base/intricacy.h"

namespace oj {
namespace {

bool fits(const Dim& dim, int& room) {
  for (const Term& term : dim.terms()) {
    for (const AtomRef& factor : term.factors) {
      if (--room < 0) return false;
      if (!factor->is_leaf() && !(fits(factor->a, room) && fits(factor->b, room))) return false;
    }
  }
  return true;
}

}  // namespace

bool is_intricate(const Dim& dim, int most_atoms) { return !fits(dim, most_atoms); }

}  // namespace oj
