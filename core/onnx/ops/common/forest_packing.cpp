#include "core/onnx/ops/common/forest_packing.h"

#include <array>
#include <bit>
#include <cmath>
#include <unordered_map>

namespace oj {
namespace {

using Test = Forest::Test;

// A leaf gets a vote for every target, unless that multiplies the votes by more than this.
constexpr size_t kMostFilling = 16;

/// The one formula for a key, on the bits of a number here and on expressions in a run. Zeros of
/// both signs get the same.
template <class Word>
Word key_of_bits(const Word& bits, const Word& sign, int width) {
  const Word negative = -(bits >> (width - 1));
  return sign + (((bits & ~sign) ^ negative) - negative);
}

int32_t narrow(size_t index) {
  if (index > INT32_MAX) unsupported("the forest is too large");
  return static_cast<int32_t>(index);
}

/// Gives each leaf a row of votes, filled up with neutral ones. `rows` has that of each leaf.
void pack_votes(const Forest& forest, const std::vector<int32_t>& rows, int64_t leaves,
                PackedForest& packed) {
  std::vector<Forest::Vote> votes = forest.votes;
  std::erase_if(votes, [&](const Forest::Vote& vote) {
    if (vote.target < 0 || vote.target >= forest.targets)
      invalid_model("a leaf votes for target {} of {}", vote.target, forest.targets);
    return forest.nodes[vote.leaf].test != Test::Leaf;
  });
  std::vector<size_t> counts(forest.nodes.size());
  size_t most = 1;
  for (const Forest::Vote& vote : votes) most = std::max(most, ++counts[vote.leaf]);
  const bool is_dense = std::cmp_less_equal(forest.targets, most * std::min(most, kMostFilling));
  const int64_t width = is_dense ? narrow(forest.targets) : narrow(most);

  std::vector<double> weights(narrow(leaves * width), identity(forest.aggregate, DType::F64)->real);
  std::vector<int32_t> targets(is_dense ? 0 : weights.size());
  for (const Forest::Vote& vote : votes) {
    const size_t index = rows[vote.leaf] * width + (is_dense ? vote.target : --counts[vote.leaf]);
    double& weight = weights[index];
    weight = forest.aggregate == Reduction::Sum   ? weight + vote.weight
             : forest.aggregate == Reduction::Min ? std::min(weight, vote.weight)
                                                  : std::max(weight, vote.weight);
    if (!is_dense) targets[index] = narrow(vote.target);
  }
  packed.vote_weights = Tensor::vector(weights).reshaped({leaves, width});
  if (!is_dense) packed.vote_targets = Tensor::vector(targets).reshaped({leaves, width});
}

template <class Real>
class Packer {
 public:
  explicit Packer(const Forest& forest) : forest_(forest), packed_(forest.nodes.size()) {}

  PackedForest pack() {
    PackedForest packed;
    std::vector<int32_t> rows(packed_.size());
    int32_t leaves = 0;
    for (size_t index = 0; index < packed_.size(); ++index) {
      if (forest_.nodes[index].test != Test::Leaf) continue;
      rows[index] = leaves++;
      packed_[index] = {.leaf = static_cast<Key>(rows[index]), .depth = 0};
    }
    pack_votes(forest_, rows, leaves, packed);
    std::vector<Key> roots;
    for (const size_t index : forest_.roots) {
      const Record root = pack_tree(index);
      roots.push_back(place(root, root));
      packed.depth = std::max(packed.depth, root.depth);
    }
    // If a cycle runs through the intended root, another node without a parent could be mistaken
    // for it.
    for (size_t index = 0; index < packed_.size(); ++index) {
      if (packed_[index].depth == kUnseen) pack_tree(index);
    }
    if (features_.empty()) column_of(0, false);
    packed.words = Tensor::vector(words_);
    packed.roots = Tensor::vector(roots);
    packed.features = Tensor::vector(features_);
    packed.missing_keys = Tensor::vector(missing_keys_);
    return packed;
  }

 private:
  using Key = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;
  static constexpr Key kTop = ~Key{0};
  static constexpr int64_t kUnseen = -1;
  static constexpr int64_t kOpen = -2;

  /// A node before it has a place. It may get several, which share its children.
  struct Record {
    Key threshold = kTop;
    Key column = 0;
    Key children = 0;
    Key leaf = 0;
    int64_t depth = kUnseen;  ///< The most steps from it to a leaf.
  };

  static Key key_of(Real number) {
    return key_of_bits<Key>(std::bit_cast<Key>(number), ~(kTop >> 1), 8 * sizeof(Key));
  }

  /// Children before parents, with a stack of its own, since a tree may be one long chain.
  Record pack_tree(size_t root) {
    const auto record = [&](size_t index) -> Record& {
      if (index >= packed_.size()) invalid_model("a tree refers to a node that does not exist");
      return packed_[index];
    };
    for (std::vector<size_t> path{root}; !path.empty();) {
      Record& current = record(path.back());
      if (current.depth >= 0) {
        path.pop_back();
        continue;
      }
      current.depth = kOpen;
      const Forest::Node& node = forest_.nodes[path.back()];
      const size_t child = record(node.if_true).depth < 0 ? node.if_true : node.if_false;
      if (record(child).depth == kOpen) invalid_model("a tree has a cycle");
      if (record(child).depth == kUnseen) {
        path.push_back(child);
      } else {
        current = pack_split(node, packed_[node.if_true], packed_[node.if_false]);
      }
    }
    return packed_[root];
  }

  Record pack_split(const Forest::Node& node, const Record& yes, const Record& no) {
    const bool missing_is_true = node.is_true_if_missing;
    if (node.test == Test::Member) {
      return pack_set(node.feature, forest_.sets[node.members], missing_is_true, yes, no);
    }
    const std::span only(&node.threshold, 1);
    if (node.test == Test::Equal) return pack_set(node.feature, only, missing_is_true, yes, no);
    if (node.test == Test::NotEqual) return pack_set(node.feature, only, false, no, yes);
    if (std::isnan(node.threshold)) return pack_set(node.feature, {}, missing_is_true, yes, no);
    const bool is_low_true = node.test == Test::LessEqual || node.test == Test::Less;
    const bool is_equal_low = node.test == Test::LessEqual || node.test == Test::Greater;
    const Key column = column_of(node.feature, missing_is_true != is_low_true);
    return branch(column, last_key_below(node.threshold, is_equal_low), is_low_true ? yes : no,
                  is_low_true ? no : yes);
  }

  /// The key of the largest Real below `number`, or up to it.
  static Key last_key_below(double number, bool or_equal) {
    const auto nearest = static_cast<Real>(number);
    const bool qualifies = or_equal ? nearest <= number : nearest < number;
    return key_of(nearest) - (qualifies ? 0 : 1);
  }

  /// A test for membership becomes a search among the keys at which the answer changes.
  Record pack_set(int64_t feature, std::span<const double> members, bool holds_missing,
                  const Record& inside, const Record& outside) {
    std::vector<Key> bounds;
    for (const double member : members) {
      if (static_cast<Real>(member) == member) bounds.push_back(key_of(static_cast<Real>(member)));
    }
    std::ranges::sort(bounds);
    bounds.erase(std::unique(bounds.begin(), bounds.end()), bounds.end());
    std::vector<Key> changes;
    for (const Key key : bounds) append(changes, std::array<Key, 2>{key - 1, key});
    if (holds_missing) changes.push_back(kTop - 1);
    return search(column_of(feature, true), changes, outside, inside);
  }

  /// Leads to `even` or `odd`, by the number of `changes` that the key is above.
  Record search(Key column, std::span<const Key> changes, const Record& even, const Record& odd) {
    if (changes.empty()) return even;
    const size_t middle = changes.size() / 2;
    const bool flips = middle % 2 == 0;
    const Record low = search(column, changes.first(middle), even, odd);
    const Record high =
        search(column, changes.subspan(middle + 1), flips ? odd : even, flips ? even : odd);
    return branch(column, changes[middle], low, high);
  }

  Record branch(Key column, Key threshold, const Record& low, const Record& high) {
    return {threshold, column, place(low, high), 0, std::max(low.depth, high.depth) + 1};
  }

  /// Stores two siblings, and returns the index of the first.
  Key place(const Record& low, const Record& high) {
    const Key first = narrow(words_.size());
    words_.resize(first + PackedForest::kWordsOfPair);
    for (Key index = first; const Record* record : {&low, &high}) {
      words_[index + PackedForest::kThreshold] = record->threshold;
      words_[index + PackedForest::kColumn] = record->column;
      words_[index + PackedForest::kChildren] = record->depth == 0 ? index : record->children;
      words_[index + PackedForest::kLeaf] = record->leaf;
      ++index;
    }
    return first;
  }

  /// A feature has a second column if trees differ on which way a missing value goes.
  Key column_of(int64_t feature, bool missing_is_high) {
    if (feature < 0 || feature > INT32_MAX) invalid_model("there is no feature {}", feature);
    const auto [entry, is_new] =
        columns_.try_emplace(2 * feature + (missing_is_high ? 1 : 0), features_.size());
    if (is_new) {
      features_.push_back(narrow(feature));
      missing_keys_.push_back(missing_is_high ? kTop : 0);
    }
    return narrow(entry->second);
  }

  const Forest& forest_;
  std::vector<Record> packed_;  ///< For each of the forest's nodes.
  std::vector<Key> words_;
  std::unordered_map<int64_t, size_t> columns_;
  std::vector<int32_t> features_;
  std::vector<Key> missing_keys_;
};

}  // namespace

PackedForest pack_forest(const Forest& forest, DType real) {
  return real == DType::F32 ? Packer<float>(forest).pack() : Packer<double>(forest).pack();
}

Expr key_of(const Expr& number) {
  const int width = bit_width(number.dtype());
  const DType word = width == 32 ? DType::U32 : DType::U64;
  return key_of_bits(bitcast(number, word), cast(1, word) << (width - 1), width);
}

}  // namespace oj
