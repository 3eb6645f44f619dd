#include "core/onnx/file/opsets.h"

#include <onnx/defs/schema.h>

#include "core/os/log.h"

namespace oj {

std::map<std::string, int64_t> with_implied_opsets(std::map<std::string, int64_t> opsets) {
  if (opsets.empty()) return opsets;
  const auto& known = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  for (const char* domain : {"", "ai.onnx.ml"}) opsets.try_emplace(domain, known.at(domain).second);
  return opsets;
}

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
