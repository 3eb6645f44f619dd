#include "core/config/backend_names.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/util.h"

namespace oj {
namespace {

// It is never destroyed, since daemon threads may run while the process exits.
std::vector<std::string>& names() {
  static auto* const all = new std::vector<std::string>{"cpu", "interpreter", "auto"};
  return *all;
}

}  // namespace

void add_backend_name(const char* name) { names().emplace(names().end() - 1, name); }

std::vector<std::string> backend_names() { return names(); }

std::string canonical_backend_name(std::string_view name) {
  std::string canonical = lower_case(trimmed(name));
  if (!contains(names(), canonical)) {
    invalid_input("there is no back end '{}'; the back ends are {}", name,
                  join(names(), ", ", upper_case));
  }
  return canonical;
}

}  // namespace oj
