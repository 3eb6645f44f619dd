#pragma once

#include <map>
#include <string>
#include <tuple>

#include "core/onnx/file/protos.h"

namespace oj {

/// The functions that a model defines.
class Functions {
 public:
  explicit Functions(const onnx::ModelProto& model) {
    for (const onnx::FunctionProto& function : model.functions())
      by_key_.emplace(Key{domain_of(function.domain()), function.name(), function.overload()},
                      &function);
  }

  /// The one that `node` calls, or null.
  const onnx::FunctionProto* find(const onnx::NodeProto& node) const {
    const auto found = by_key_.find({domain_of(node.domain()), node.op_type(), node.overload()});
    return found == by_key_.end() ? nullptr : found->second;
  }

 private:
  using Key = std::tuple<std::string, std::string_view, std::string_view>;

  std::map<Key, const onnx::FunctionProto*> by_key_;
};

}  // namespace oj
