#include "core/config/options.h"
#include "core/runtime/fields.h"

namespace oj {

std::string CodeOptions::fingerprint() const {
  std::ostringstream stream;
  Writer archive(stream);
#define ONNXJIT_OPTION(effect, type, member, ...) ONNXJIT_IF_CODE_##effect(archive(member);, )
#define ONNXJIT_ALSO(...)
#include "core/config/option_table.h"
  for (const CustomOperator& custom : custom_operators) archive(custom.name, custom.version);
  return std::move(stream).str();
}

}  // namespace oj
