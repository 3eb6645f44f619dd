#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

namespace oj {

/// A choice that lowering makes by its cost model, and that measuring can overrule. Parts of a
/// model with the same sizes share one.
struct Decision {
  std::string key;
  std::vector<std::string> alternatives;  ///< The cost model's own choice is the first.
  std::set<std::string> nodes;            ///< The ONNX nodes that it is about.
};

/// For some decisions, by key, the alternative that was fastest.
using Winners = std::map<std::string, std::string>;

/// What the tuner has found, and what it wants to know.
struct Tuning {
  Winners winners;

  /// If set, it receives each decision, in the order in which they are made.
  std::shared_ptr<std::vector<Decision>> decisions;

  /// Otherwise lowering need not list any alternatives.
  bool is_active() const { return decisions || !winners.empty(); }

  /// The position of the alternative to take. A winner that is not among them is ignored.
  size_t choose(Decision decision) const;
};

}  // namespace oj
