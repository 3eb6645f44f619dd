#include "core/onnx/opsets.h"

#include <onnx/defs/schema.h>

#include "core/base/log.h"

namespace oj {

void warn_of_newer_opsets(const std::map<std::string, int64_t>& opsets) {
  const auto& known = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  for (const auto& [domain, version] : opsets) {
    const auto range = known.find(domain);
    if (range == known.end() || version <= range->second.second) continue;
    log(LogLevel::Warning,
        "the model has opset {} of {}, but the newest that onnxjit knows is {}: its operators "
        "are given the meaning that they have there",
        version, domain.empty() ? "ai.onnx" : domain, range->second.second);
  }
}

}  // namespace oj
