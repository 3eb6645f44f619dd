// Tree ensembles.
#include <array>
#include <cmath>
#include <unordered_map>

#include "core/onnx/ops/common/forest.h"
#include "core/onnx/ops/common/prediction.h"

namespace oj {
namespace {

using Test = Forest::Test;

/// Numbered as TreeEnsemble numbers them.
enum class Combination : uint8_t { Average, Sum, Min, Max };

template <class T>
std::vector<T> of_length(size_t length, std::string_view name, std::vector<T> values) {
  if (values.size() != length) {
    invalid_model("attribute '{}' must have {} values, but has {}", name, length, values.size());
  }
  return values;
}

std::vector<int64_t> read_integers(OnnxNode& node, const std::string& name, size_t length) {
  return of_length(length, name, node.integers(name));
}

/// Numbers that come as floats, or as a tensor for more precision.
std::vector<double> read_reals(OnnxNode& node, const std::string& name) {
  return one_list_of(node, {name, name + "_as_tensor"}).reals();
}

template <class Enum>
Enum numbered(int64_t number, Enum last, std::string_view what) {
  if (number < 0 || number > static_cast<int64_t>(last))
    invalid_model("there is no {} {}", what, number);
  return static_cast<Enum>(number);
}

/// The nodes with what all three operators describe alike.
std::vector<Forest::Node> read_splits(OnnxNode& node, const std::vector<double>& thresholds) {
  node.ignore("nodes_hitrates");
  node.ignore("nodes_hitrates_as_tensor");
  const auto features = read_integers(node, "nodes_featureids", thresholds.size());
  auto missing = node.integers("nodes_missing_value_tracks_true");
  missing.resize(thresholds.size());
  std::vector<Forest::Node> nodes(thresholds.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    nodes[i] = {
        .is_true_if_missing = missing[i] != 0, .feature = features[i], .threshold = thresholds[i]};
  }
  return nodes;
}

Test test_named(std::string_view name) {
  constexpr std::array<std::string_view, 8> kNames{
      "BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "", "LEAF"};
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end() || name.empty()) invalid_model("there is no node mode '{}'", name);
  return static_cast<Test>(found - kNames.begin());
}

/// Finds the nodes of the early operators, which name each by its tree and a number within it.
class NodeIndex {
 public:
  NodeIndex(const std::vector<int64_t>& trees, const std::vector<int64_t>& numbers) {
    for (size_t i = 0; i < trees.size(); ++i) trees_[trees[i]].emplace_back(numbers[i], i);
    for (auto& [tree, entries] : trees_) std::ranges::sort(entries);
  }

  size_t find(int64_t tree, int64_t number) const {
    if (const auto found = trees_.find(tree); found != trees_.end()) {
      const std::vector<Entry>& entries = found->second;
      // Converters number a tree's nodes from zero.
      const auto guess = static_cast<size_t>(number);
      if (guess < entries.size() && entries[guess].first == number) return entries[guess].second;
      const auto entry = std::ranges::lower_bound(entries, number, {}, &Entry::first);
      if (entry != entries.end() && entry->first == number) return entry->second;
    }
    invalid_model("tree {} has no node {}", tree, number);
  }

 private:
  using Entry = std::pair<int64_t, size_t>;
  std::unordered_map<int64_t, std::vector<Entry>> trees_;
};

/// The first node of each tree that is no other's child.
std::vector<size_t> find_roots(const std::vector<Forest::Node>& nodes,
                               const std::vector<int64_t>& trees) {
  std::vector<bool> is_child(nodes.size());
  for (const Forest::Node& node : nodes) {
    if (node.test != Test::Leaf) is_child[node.if_true] = is_child[node.if_false] = true;
  }
  std::unordered_map<int64_t, bool> has_root;
  std::vector<size_t> roots;
  for (size_t i = 0; i < nodes.size(); ++i) {
    bool& found = has_root[trees[i]];
    if (!is_child[i] && !std::exchange(found, true)) roots.push_back(i);
  }
  if (roots.size() != has_root.size()) invalid_model("a tree has a cycle");
  return roots;
}

/// The forest of an early operator, whose attributes for votes start with `prefix`.
Forest read_early_forest(OnnxNode& node, const std::string& prefix) {
  Forest forest{.nodes = read_splits(node, read_reals(node, "nodes_values"))};
  const size_t count = forest.nodes.size();
  const auto trees = read_integers(node, "nodes_treeids", count);
  const auto if_true = read_integers(node, "nodes_truenodeids", count);
  const auto if_false = read_integers(node, "nodes_falsenodeids", count);
  const auto modes = of_length(count, "nodes_modes", node.strings("nodes_modes"));
  const NodeIndex index(trees, read_integers(node, "nodes_nodeids", count));
  for (size_t i = 0; i < count; ++i) {
    Forest::Node& split = forest.nodes[i];
    split.test = test_named(modes[i]);
    if (split.test == Test::Leaf) continue;
    split.if_true = index.find(trees[i], if_true[i]);
    split.if_false = index.find(trees[i], if_false[i]);
  }
  forest.roots = find_roots(forest.nodes, trees);

  const auto weights = read_reals(node, prefix + "_weights");
  const auto targets = read_integers(node, prefix + "_ids", weights.size());
  const auto voting_trees = read_integers(node, prefix + "_treeids", weights.size());
  const auto leaves = read_integers(node, prefix + "_nodeids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    forest.votes.push_back({index.find(voting_trees[i], leaves[i]), targets[i], weights[i]});
  }
  return forest;
}

/// TreeEnsemble's forest. Its leaves follow its splits among the nodes.
Forest read_forest(OnnxNode& node) {
  Forest forest{.nodes = read_splits(node, node.reals("nodes_splits"))};
  const size_t count = forest.nodes.size();
  const auto weights = node.reals("leaf_weights");
  const auto targets = read_integers(node, "leaf_targetids", weights.size());
  const auto position = [&](int64_t index, bool is_leaf) {
    if (index < 0 || std::cmp_greater_equal(index, is_leaf ? weights.size() : count)) {
      invalid_model("there is no {} {}", is_leaf ? "leaf" : "node", index);
    }
    return static_cast<size_t>(index) + (is_leaf ? count : 0);
  };
  const auto read_children = [&](const std::string& side, size_t Forest::Node::* child) {
    const auto indices = read_integers(node, side + "nodeids", count);
    const auto are_leaves = read_integers(node, side + "leafs", count);
    for (size_t i = 0; i < count; ++i)
      forest.nodes[i].*child = position(indices[i], are_leaves[i] != 0);
  };
  read_children("nodes_true", &Forest::Node::if_true);
  read_children("nodes_false", &Forest::Node::if_false);

  const auto modes = read_integers(node, "nodes_modes", count);
  const auto members = node.reals("membership_values");
  auto next = members.begin();
  for (size_t i = 0; i < count; ++i) {
    forest.nodes[i].test = numbered(modes[i], Test::Member, "node mode");
    if (forest.nodes[i].test != Test::Member) continue;
    const auto end = std::find_if(next, members.end(), [](double x) { return std::isnan(x); });
    if (next == members.end()) invalid_model("attribute 'membership_values' has too few sets");
    forest.nodes[i].members = forest.sets.size();
    forest.sets.emplace_back(next, end);
    next = end == members.end() ? end : end + 1;
  }
  forest.nodes.resize(count + weights.size());
  for (size_t i = 0; i < weights.size(); ++i)
    forest.votes.push_back({count + i, targets[i], weights[i]});
  for (const int64_t root : node.integers("tree_roots"))
    forest.roots.push_back(position(root, false));
  return forest;
}

/// The scores in float64, before any transform.
Array predict(OnnxNode& node, Forest& forest, Combination combination,
              const std::vector<double>& base) {
  if (combination == Combination::Min) forest.aggregate = Reduction::Min;
  if (combination == Combination::Max) forest.aggregate = Reduction::Max;
  const bool is_precise = node.has("nodes_values_as_tensor") && is_integer(node.input(0).dtype());
  Array scores = evaluate_forest(
      forest, is_precise ? cast(as_rows(node.input(0)), DType::F64) : read_samples(node));
  if (combination == Combination::Average)
    scores = scores / std::max<size_t>(forest.roots.size(), 1);
  if (forest.aggregate != Reduction::Sum) {
    const Expr no_vote = identity(forest.aggregate, DType::F64);
    scores =
        map([&](const Expr& score) { return select(equal(score, no_vote), 0, score); }, scores);
  }
  if (base.empty()) return scores;
  return scores + node.builder().constant(Tensor::vector(
                      base.size() == 1 ? base : of_length(forest.targets, "base_values", base)));
}

int64_t read_target_count(OnnxNode& node, const Forest& forest) {
  int64_t last = 0;
  for (const Forest::Vote& vote : forest.votes) last = std::max(last, vote.target);
  return node.integer("n_targets", saturating_add(last, 1));
}

Results tree_ensemble(OnnxNode& node) {
  Forest forest = read_forest(node);
  forest.targets = read_target_count(node, forest);
  const auto combination =
      numbered(node.integer("aggregate_function"), Combination::Max, "aggregate");
  const auto transform = numbered(node.integer("post_transform"), Transform::Probit, "transform");
  return cast(transformed(predict(node, forest, combination, {}), transform),
              node.input(0).dtype());
}

Results tree_ensemble_regressor(OnnxNode& node) {
  Forest forest = read_early_forest(node, "target");
  forest.targets = read_target_count(node, forest);
  const auto combination =
      static_cast<Combination>(node.choice("aggregate_function", {"AVERAGE", "SUM", "MIN", "MAX"}));
  const Array scores = predict(node, forest, combination, read_reals(node, "base_values"));
  return transformed(cast(scores, DType::F32), read_transform(node));
}

Results tree_ensemble_classifier(OnnxNode& node) {
  Forest forest = read_early_forest(node, "class");
  const Array labels = read_labels(node);
  const Transform transform = read_transform(node);
  std::vector<double> base = read_reals(node, "base_values");
  forest.targets = labels.size().value();

  // Of two classes, converters score only the second, under either's number.
  const int64_t voted = forest.votes.empty() ? 0 : forest.votes.front().target;
  const auto is_for_it = [&](const Forest::Vote& vote) { return vote.target == voted; };
  const bool is_binary = forest.targets == 2 && std::ranges::all_of(forest.votes, is_for_it);
  if (is_binary) {
    for (Forest::Vote& vote : forest.votes) vote.target = 0;
    forest.targets = 1;
    if (base.size() == 2) base = {base[voted == 0 ? 0 : 1]};
  }
  Array scores = cast(predict(node, forest, Combination::Sum, base), DType::F32);
  if (is_binary) {
    const auto is_negative = [](const Forest::Vote& vote) { return vote.weight < 0; };
    const bool is_probability =
        transform == Transform::Probit ||
        (transform == Transform::None && std::ranges::none_of(forest.votes, is_negative));
    scores = both_classes(scores, is_probability ? 1 : 0);
  }
  return {best_label(scores, labels), transformed(scores, transform)};
}

constexpr auto kOperators = std::to_array<Operator>({
    {"ai.onnx.ml.TreeEnsemble", tree_ensemble},
    {"ai.onnx.ml.TreeEnsembleClassifier", tree_ensemble_classifier},
    {"ai.onnx.ml.TreeEnsembleRegressor", tree_ensemble_regressor},
});

}  // namespace

std::span<const Operator> trees_operators() { return kOperators; }

}  // namespace oj
