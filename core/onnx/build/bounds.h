#pragma once

#include "core/config/options.h"
#include "core/onnx/build/builder.h"
#include "core/onnx/file/functions.h"

namespace oj {

/// Holds the lowering of one model to its limits. Going past one throws Unsupported and names it.
class Bounds {
 public:
  /// Counts the nodes that the model expands to, without expanding it.
  Bounds(const onnx::ModelProto& model, const Functions& functions, const CodeOptions& options);

  void check_nesting(int depth) const;

  /// Counts nodes as they are lowered, which a loop's body may be several times.
  void count_nodes(int64_t count) {
    check_nodes(nodes_lowered_ = saturating_add(nodes_lowered_, count));
  }
  int64_t nodes() const { return nodes_lowered_; }

  /// Checks a value before anything has evaluated it or reasoned about its axes.
  void check(const Value& value) const;
  void check(const onnx::SparseTensorProto& sparse) const;

 private:
  /// What some nodes expand to: so many, and so many copies of each graph that their function
  /// takes.
  struct Count {
    int64_t nodes = 0;
    std::map<std::string, int64_t> copies;

    void add(const Count& other, int64_t times);
  };
  using Counts = std::map<const onnx::FunctionProto*, Count>;

  Count count(const NodeList& nodes, int depth, const Functions& functions, Counts& known) const;
  void check_nodes(int64_t count) const;
  void check_folded(DType dtype, const Extents& shape) const;

  const CodeOptions& options_;
  int64_t nodes_lowered_ = 0;
};

}  // namespace oj
