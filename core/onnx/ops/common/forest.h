#pragma once

#include <vector>

#include "core/onnx/build/array_ops.h"

namespace oj {

/// Decision trees as ONNX's three operators describe them. Trees may share nodes.
struct Forest {
  /// Numbered as TreeEnsemble numbers them.
  enum class Test : uint8_t {
    LessEqual,
    Less,
    GreaterEqual,
    Greater,
    Equal,
    NotEqual,
    Member,
    Leaf
  };

  struct Node {
    Test test = Test::Leaf;
    bool is_true_if_missing = false;
    int64_t feature = 0;
    double threshold = 0;
    size_t members = 0;  ///< The index of a Member test's set.
    size_t if_true = 0;
    size_t if_false = 0;
  };

  struct Vote {
    size_t leaf;
    int64_t target;
    double weight;
  };

  std::vector<Node> nodes;
  std::vector<size_t> roots;
  std::vector<std::vector<double>> sets;
  std::vector<Vote> votes;
  int64_t targets = 1;
  Reduction aggregate = Reduction::Sum;  ///< Or Min or Max.
};

/// The aggregated votes for each row of `x`, a float32 or float64 matrix, as float64. Throws
/// InvalidModel if the nodes have a cycle, or an index is out of range.
Array evaluate_forest(const Forest& forest, const Array& x);

}  // namespace oj
