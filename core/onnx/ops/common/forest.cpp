// Lowers a forest to a strip: a block of rows becomes keys, the keys lead to leaves, and they vote.
#include "core/onnx/ops/common/forest.h"

#include "core/onnx/ops/common/forest_packing.h"

namespace oj {
namespace {

// The rows of a block go through one tree after another. Their keys share the L1 cache
// with a small tree. A large tree takes more rows to repay fetching it, and their keys stream.
constexpr int64_t kLeastKeyBytes = 16 << 10;
constexpr int64_t kMostKeyBytes = 128 << 10;
constexpr int64_t kKeyBytesPerTreeByte = 4;

// Trees vote in rounds of this many, while the leaves that a block has reached are in cache.
constexpr int64_t kTreesOfRound = 128;
constexpr int64_t kMostRows = 512;

// A block is a multiple of this many rows, and short enough to give threads this many blocks.
constexpr int64_t kRowStep = 16;
constexpr int64_t kWantedBlocks = 4;

Dim rows_of_block(const PackedForest& packed, const Dim& rows) {
  const int64_t trees = packed.roots.size();
  const int64_t key_bytes = std::clamp(kKeyBytesPerTreeByte * packed.words.bytes() / trees,
                                       kLeastKeyBytes, kMostKeyBytes);
  const int64_t most = std::min(key_bytes / packed.missing_keys.bytes(), kMostRows);
  const Dim steps = min(ceil_div(rows, kWantedBlocks * kRowStep), most / kRowStep + 1);
  return max(min(steps * kRowStep, rows), 1);
}

class ForestLowering {
 public:
  ForestLowering(const Forest& forest, const Array& x)
      : forest_(forest),
        x_(x),
        packed_(pack_forest(forest, x.dtype())),
        length_(rows_of_block(packed_, x.dim(0))),
        block_(Dim::variable(ceil_div(x.dim(0), length_))),
        round_(Dim::variable(ceil_div(packed_.roots.size(), kTreesOfRound))),
        keys_(packed_.words.dtype(), {length_, packed_.features.size()}),
        leaves_(has_one_vote() ? DType::F64 : DType::I32,
                {min(Dim(packed_.roots.size()), kTreesOfRound), length_}),
        totals_(DType::F64, {length_, forest.targets}) {}

  Array lower() const {
    const int64_t last = std::ranges::max(packed_.features.integers());
    if (packed_.depth > 0) {
      x_.builder().check(is_less(last, x_.dim(1)),
                         "the trees use feature {}, but there are only {}", {last, x_.dim(1)});
    }
    Strip strip{.tasks = {block_},
                .step = round_,
                .stages = {walk(), vote()},
                .locals = {leaves_, totals_}};
    if (packed_.depth > 0) {
      strip.stages.insert(strip.stages.begin(), make_keys());
      strip.locals.push_back(keys_);
    }
    return x_.builder().add(Node{.operation = std::move(strip)}).front();
  }

 private:
  /// Then a walk ends by fetching its leaf's vote, and the votes are added up without a gather.
  bool has_one_vote() const { return forest_.targets == 1 && !packed_.vote_targets; }

  Value table(const Tensor& tensor) const { return x_.builder().constant(tensor).value(); }
  Dim make_row() const { return Dim::variable(min(length_, x_.dim(0) - block_ * length_)); }
  Dim make_tree() const {
    return Dim::variable(min(packed_.roots.size() - round_ * kTreesOfRound, kTreesOfRound));
  }

  /// Its extent is zero after the first round.
  Compute make_keys() const {
    const Dim row = Dim::variable(make_row().extent() * (1 - min(round_, 1)));
    const Dim column = Dim::variable(packed_.features.size());
    const Expr feature = load_at(table(packed_.features), {column});
    const Expr number = load(x_.value(), {block_ * length_ + row, feature});
    const Expr missing = load_at(table(packed_.missing_keys), {column});
    return {{row, column},
            {{keys_, {row, column}, select(is_nan(number), missing, key_of(number))}}};
  }

  Compute walk() const {
    const Dim tree = make_tree();
    const Dim row = make_row();
    const Dim node = Dim::variable(packed_.words.size() - PackedForest::kLeaf);
    const Value words = table(packed_.words);
    const Expr key = load(keys_, {row, load_at(words, {node + PackedForest::kColumn})});
    const Expr is_above = key > load_at(words, {node + PackedForest::kThreshold});
    const Expr child = cast(load_at(words, {node + PackedForest::kChildren}), DType::I64) +
                       cast(is_above, DType::I64);
    const Expr end = follow(node, load_at(table(packed_.roots), {round_ * kTreesOfRound + tree}),
                            child, packed_.depth);
    const Expr leaf = load(words, {end + PackedForest::kLeaf});
    const Expr found =
        has_one_vote() ? load(table(packed_.vote_weights), {leaf, 0}) : cast(leaf, DType::I32);
    return {{tree, row}, {{leaves_, {tree, row}, found}}};
  }

  /// A row's votes are always folded in the trees' order.
  Compute vote() const {
    const Dim row = make_row();
    const Dim target = make_coordinates({forest_.targets}).front();
    const Dim tree = make_tree();
    const Dim slot =
        packed_.vote_targets ? make_coordinates({packed_.vote_weights.shape()[1]}).front() : target;
    const Expr neutral = identity(forest_.aggregate, DType::F64);
    const Expr leaf = load_at(leaves_, {tree, row});
    Expr vote = has_one_vote() ? leaf : load(table(packed_.vote_weights), {leaf, slot});
    if (packed_.vote_targets) {
      const Expr is_for_target =
          equal(cast(load(table(*packed_.vote_targets), {leaf, slot}), DType::I64), target);
      vote = select(is_for_target, vote, neutral);
    }
    const Coordinates folded = packed_.vote_targets ? Coordinates{tree, slot} : Coordinates{tree};
    const Value scores(DType::F64, {x_.dim(0), forest_.targets});
    const Expr is_later = Expr(round_) > 0;
    const Expr before = select(is_later, load_at(totals_, {row, target}, is_later), neutral);
    const Expr total = binary(combiner(forest_.aggregate), before,
                              reduce(forest_.aggregate, whole_ranges(folded), vote));
    return {variables_in({row, target}),
            {{totals_, {row, target}, total}, {scores, {block_ * length_ + row, target}, total}}};
  }

  const Forest& forest_;
  const Array& x_;
  PackedForest packed_;
  Dim length_;  // Of a block.
  Dim block_;
  Dim round_;
  Value keys_;
  Value leaves_;
  Value totals_;
};

}  // namespace

Array evaluate_forest(const Forest& forest, const Array& x) {
  if (forest.targets < 1) invalid_model("there cannot be {} targets", forest.targets);
  if (!forest.roots.empty()) return ForestLowering(forest, x).lower();
  return x.builder().compute(DType::F64, {x.dim(0), forest.targets}, [&](const Coordinates&) {
    return identity(forest.aggregate, DType::F64);
  });
}

}  // namespace oj
