// Walks the trees that the importer packed. A row's votes are always folded in the trees' order.
#include <array>

#include "core/runtime/forest_layout.h"
#include "core/runtime/routine_support.h"

namespace oj {
namespace {

using namespace forest;

// The rows of a block go through one tree after another. Their keys share the first-level cache
// with a small tree. A large tree takes more rows to repay fetching it, and their keys stream.
constexpr int64_t kSmallestBlockBytes = 16 << 10;
constexpr int64_t kLargestBlockBytes = 128 << 10;
constexpr int64_t kBlockBytesPerTreeByte = 4;

// Walks take this many steps before they look whether all have arrived, and then fewer each time.
constexpr int64_t kFirstSteps = 10;
constexpr int64_t kLaterSteps = 3;

using Lanes = std::array<size_t, kLanes>;

/// Calls `function` for each lane, unrolled, so that what it keeps for each stays in a register.
template <class Function>
[[gnu::always_inline]] inline void for_lanes(const Function& function) {
#pragma GCC unroll 16
  for (int64_t lane = 0; lane < kLanes; ++lane) function(lane);
}

/// Takes each of `nodes` to its leaf. A lane's keys are `Spread` words after those of the last.
template <int64_t Spread, class Word>
[[gnu::always_inline]] inline void descend(const Word* words, const Word* keys, int64_t depth,
                                           Lanes& nodes) {
  for (int64_t steps = kFirstSteps;; steps = kLaterSteps) {
    steps = std::min(steps, depth);
    for (int64_t step = 0; step < steps; ++step) {
      for_lanes([&](int64_t lane) {
        const Word* node = words + nodes[lane];
        const bool is_above = keys[size_t{node[kColumn]} + lane * Spread] > node[kThreshold];
        nodes[lane] = size_t{node[kChildren]} + size_t{is_above};
      });
    }
    if ((depth -= steps) == 0) return;
    size_t moving = 0;
    for_lanes([&](int64_t lane) { moving |= words[nodes[lane] + kChildren] ^ nodes[lane]; });
    if (moving == 0) return;
  }
}

/// Gives float64 [rows, targets] for float32 or float64 [rows, features].
class WalkForest {
 public:
  explicit WalkForest(const Attributes& attributes)
      : words_(attributes.at("words").owned()),
        roots_(attributes.at("roots").integers()),
        depths_(attributes.at("depths").integers()),
        features_(attributes.at("features").integers()),
        missing_keys_(attributes.at("missing_keys").integers()),
        vote_targets_(attributes.at("vote_targets").integers()),
        vote_weights_(attributes.at("vote_weights").reals()),
        votes_of_leaf_(attributes.at("votes_of_leaf").integer_at(0)),
        targets_(attributes.at("targets").integer_at(0)),
        aggregate_(static_cast<Aggregate>(attributes.at("aggregate").integer_at(0))) {
    for (const int64_t depth : depths_) cost_of_row_ += 1 + depth / 2;
    const int64_t tree_bytes = floor_div(words_.bytes(), std::ssize(roots_));
    const int64_t block_bytes =
        std::clamp(kBlockBytesPerTreeByte * tree_bytes, kSmallestBlockBytes, kLargestBlockBytes);
    groups_of_block_ = block_bytes / (group_size() * byte_size(words_.dtype()));
  }

  std::vector<Datum> operator()(std::span<Datum> inputs, const RoutineContext& context) const {
    const Tensor& x = inputs[0].tensor;
    const int64_t rows = x.shape()[0];
    const Tensor scores = Tensor::uninitialized(DType::F64, {rows, targets_});
    std::ranges::fill(scores.elements<double>(), neutral(aggregate_));
    const int64_t groups = std::min(groups_of_block_, ceil_div(rows, kLanes * context.threads));
    const int64_t block = std::max<int64_t>(groups, 1) * kLanes;
    const auto score_blocks = [&](int64_t begin, int64_t end, int) {
      for (int64_t first = begin * block; first < end * block; first += block) {
        const Rows part{x, first, std::min(block, rows - first),
                        scores.data<double>() + first * targets_};
        x.dtype() == DType::F32 ? score<float>(part) : score<double>(part);
      }
    };
    share_work(context, ceil_div(rows, block), std::min(block, rows) * cost_of_row_, score_blocks);
    return {scores};
  }

 private:
  struct Rows {
    const Tensor& x;
    int64_t first;
    int64_t count;
    double* scores;
  };

  /// The keys of kLanes rows. Leaves read column 0, so there is one even if no tree splits.
  int64_t group_size() const { return std::max<int64_t>(std::ssize(features_), 1) * kLanes; }

  template <class Real>
  void score(const Rows& rows) const {
    std::vector<Word<Real>> keys(static_cast<size_t>(ceil_div(rows.count, kLanes) * group_size()));
    const auto keys_of = [&](int64_t row) {
      return keys.data() + row / kLanes * group_size() + row % kLanes;
    };
    for (int64_t row = 0; row < rows.count; ++row) {
      const Real* values = rows.x.data<Real>() + (rows.first + row) * rows.x.shape()[1];
      Word<Real>* key = keys_of(row);
      for (size_t column = 0; column < features_.size(); ++column) {
        key[column * kLanes] = key_of(values[features_[column]], missing_keys_[column]);
      }
    }
    const int64_t grouped = rows.count / kLanes * kLanes;
    const auto walk = [&](const auto& vote) {
      walk_across_rows(keys.data(), grouped, rows.scores, vote);
      for (int64_t row = grouped; row < rows.count; ++row) {
        walk_across_trees(keys_of(row), rows.scores + row * targets_, vote);
      }
    };
    if (aggregate_ == Aggregate::Sum && targets_ == 1 && votes_of_leaf_ == 1) {
      walk([weights = vote_weights_.data()](double* scores, size_t vote) {
        *scores += weights[vote];
      });
    } else {
      walk([this](double* scores, size_t first) { cast_votes(scores, first); });
    }
  }

  void cast_votes(double* scores, size_t first) const {
    for (size_t vote = first; vote < first + votes_of_leaf_; ++vote) {
      double& score = scores[vote_targets_[vote]];
      switch (aggregate_) {
        case Aggregate::Sum: score += vote_weights_[vote]; break;
        case Aggregate::Min: score = std::min(score, vote_weights_[vote]); break;
        case Aggregate::Max: score = std::max(score, vote_weights_[vote]); break;
      }
    }
  }

  template <class Word, class Vote>
  [[gnu::noinline]] void walk_across_rows(const Word* keys, int64_t rows, double* scores,
                                          const Vote& vote) const {
    const Word* words = words_.data<Word>();
    for (size_t tree = 0; rows > 0 && tree < roots_.size(); ++tree) {
      for (int64_t row = 0; row < rows; row += kLanes) {
        Lanes nodes;
        for_lanes([&](int64_t lane) { nodes[lane] = roots_[tree]; });
        descend<1>(words, keys + row / kLanes * group_size(), depths_[tree], nodes);
        for_lanes([&](int64_t lane) {
          vote(scores + (row + lane) * targets_, words[nodes[lane] + kVotes]);
        });
      }
    }
  }

  template <class Word, class Vote>
  [[gnu::noinline]] void walk_across_trees(const Word* keys, double* scores,
                                           const Vote& vote) const {
    const Word* words = words_.data<Word>();
    const int64_t trees = std::ssize(roots_);
    for (int64_t first = 0; first < trees; first += kLanes) {
      Lanes nodes;
      int64_t depth = 0;
      for_lanes([&](int64_t lane) {
        const int64_t tree = std::min(first + lane, trees - 1);
        nodes[lane] = roots_[tree];
        depth = std::max(depth, depths_[tree]);
      });
      descend<0>(words, keys, depth, nodes);
      for_lanes([&](int64_t lane) {
        if (first + lane < trees) vote(scores, words[nodes[lane] + kVotes]);
      });
    }
  }

  Tensor words_;
  std::vector<int64_t> roots_;
  std::vector<int64_t> depths_;
  std::vector<int64_t> features_;      ///< Of each column of keys.
  std::vector<int64_t> missing_keys_;  ///< Likewise.
  std::vector<int64_t> vote_targets_;
  std::vector<double> vote_weights_;
  size_t votes_of_leaf_;
  int64_t targets_;
  Aggregate aggregate_;
  int64_t groups_of_block_;
  int64_t cost_of_row_ = 0;  ///< In nanoseconds, roughly.
};

constexpr std::array kRoutines{prepared_routine<WalkForest>("walk_forest")};

}  // namespace

std::span<const RoutineEntry> forest_routines() { return kRoutines; }

}  // namespace oj
