#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/ir/graph.h"

namespace oj {

class Bounds;
class Builder;

/// As in NumPy. Work on a node's indices grows faster than its rank.
inline constexpr size_t kHighestRank = 64;

/// A value of the graph under construction: what operators are written in.
///
/// An f16 or bf16 array that arithmetic made is *unrounded*: its type says 16 bits, but its Value
/// holds f32. It is rounded only where it leaves its graph, or enters a sequence or an optional.
class Array {
 public:
  /// No value, as for an optional input or output that is left out.
  Array() = default;
  Array(Builder& builder, Value value);

  explicit operator bool() const { return static_cast<bool>(value_); }

  Builder& builder() const { return *builder_; }
  const Value& value() const { return value_; }
  const Type& type() const { return is_unrounded() ? *declared_ : value_.type(); }
  DType dtype() const { return type().dtype; }
  bool is_unrounded() const { return declared_ != nullptr; }
  const Shape& shape() const { return value_.shape(); }
  size_t rank() const { return value_.rank(); }
  Dim size() const { return product(shape()); }

  /// An axis that may count from the end. Throws InvalidModel if there is no such axis.
  size_t axis(int64_t axis) const;
  const Dim& dim(int64_t index) const { return shape()[axis(index)]; }

  /// An element, or zero where `mask` is false. Elsewhere the caller vouches for the coordinates.
  Expr at(const Coordinates& coordinates, const Expr& mask = true) const;

  /// The element that broadcasting puts at `coordinates`, which are loop variables of the result.
  Expr broadcast_at(const Coordinates& coordinates) const;

  /// An element at coordinates that come from data, or zero where `mask` is false. Elsewhere a
  /// coordinate that is out of range fails the run.
  Expr gather(const std::vector<Expr>& coordinates, const Expr& mask = true) const;

  /// The only element. Checks that there is just one.
  Expr item() const;

 private:
  Builder* builder_ = nullptr;
  Value value_;
  const Type* declared_ = nullptr;
};

/// What a variant of the model assumes, by the site that asked. An unset tensor stands for a fact
/// that changes within a run.
using Facts = std::map<std::string, Tensor>;

/// Thrown when lowering cannot go on without a fact that only a run can give.
struct LoweringStops {};

/// What all the graphs of one model share while it is lowered.
struct ModelContext {
  Facts facts;
  std::shared_ptr<StringTable> strings = std::make_shared<StringTable>();

  /// Small tensors whose elements are known as formulas of symbols: shapes, and what is made of
  /// them.
  ValueMap<std::vector<Expr>> formulas;

  /// The f32 values of unrounded arrays, and the types that they stand for.
  ValueMap<Type> unrounded;

  /// What lowering each Loop found out, by its site, for when a body around it is lowered again.
  struct SettledLoop {
    std::vector<Type> carried;
    int rounds = 0;
  };
  std::map<std::string, SettledLoop> settled_loops;

  /// Each ONNX node that has been lowered.
  std::map<SourceNode, Origin> origins;

  std::span<const CustomOperator> custom_operators;
  Bounds* bounds = nullptr;
  uint64_t last_input_symbol = 0;  ///< Symbols are numbered as they are made.
  int demands = 0;
};

/// Builds one graph, and folds constants and shape arithmetic as it goes.
class Builder {
 public:
  explicit Builder(ModelContext& context) : context_(context) {}

  /// A builder for a branch or a loop body, which knows what this one knows while that lives.
  Builder nested() const;

  Array constant(const Tensor& tensor);

  /// A tensor of a constant shape from its elements, which load nothing.
  Array from_elements(DType dtype, const Extents& shape, std::vector<Expr> elements);

  /// An int64 vector.
  Array from_dims(const Shape& dims);

  /// The tensor whose element at each position is `element(coordinates)`, cast to `dtype`.
  Array compute(DType dtype, const Shape& shape, FunctionRef<Expr(const Coordinates&)> element);

  /// The same, for a Compute that was put together by hand and has one target.
  Array add(Compute compute);

  /// Adds a node as it is, but for rounding the inputs of any other than a Concat or a Call. Sizes
  /// from `unknown_size()` in its outputs' shapes are set by it.
  std::vector<Array> add(Node node);

  /// A new f32 value as an unrounded array of the 16-bit type `dtype`.
  Array unrounded(const Value& value, DType dtype);

  /// `array` in the type that it claims to have. It may be absent.
  Array rounded(const Array& array);

  /// An f16 or bf16 tensor, whose rank may be unknown, as f32.
  Array widened(const Array& array);

  /// Calls a routine. An input may be absent. Unrounded inputs are rounded, unless the routine only
  /// moves elements from tensors to tensors.
  std::vector<Array> call(std::string routine, Attributes attributes,
                          const std::vector<Array>& inputs, const std::vector<Type>& outputs);

  /// A size that only running the next node, a routine or control flow, will tell. It must be a
  /// whole axis of one of that node's outputs.
  Dim unknown_size();

  /// The elements of a constant, in aligned memory. Those of an unrounded one are f32.
  std::optional<Tensor> constant_value(const Array& array) const;

  /// The elements of a small integer tensor as Dims: folded if possible, or else read back from the
  /// run. Those beyond kMaxExtent are clamped to it. There may be up to `most` of them.
  std::vector<Dim> read(const Array& array, size_t most = 2 * kHighestRank);

  /// `read` of what `make` gives. Nodes that name it by the same `key` share one read, so that the
  /// layers of a decoder do not each stop for its lengths.
  std::vector<Dim> read_once(const std::string& key, FunctionRef<Array()> make);

  /// The two ways of `read`. There are no known sizes unless `array` is made of sizes alone.
  std::optional<std::vector<Dim>> known_sizes(const Array& array);
  std::vector<Dim> read_back(const Array& array);

  /// The elements of a tensor that lowering cannot do without, such as a list of axes. Unless it
  /// is constant, this makes the model need a variant for each value that it takes.
  Tensor demand(const Array& array);

  /// The same, but absent if a run has found that it changes from one trip of a loop to the next.
  std::optional<Tensor> demand_if_steady(const Array& array);

  /// Whether a variant for each case of `sizes` costs less than code for all of their cases. It
  /// does if the inputs' shapes decide them, and there cannot be many.
  bool prefers_variants(const Shape& sizes) const;

  /// Whether lowering may rely on `condition`, which only unusual sizes break. A run that has such
  /// sizes takes a variant, in which nothing is assumed. `fault` says what is unusual about them.
  bool assume(const Dim& condition, std::string fault);

  /// Stops lowering here, unless this variant is for a run that has come this far.
  void await_run() { demand_at_run_time(constant(Tensor::scalar(true))); }

  /// Fails the run, or the load if it can tell, unless `condition` is non-zero. The message shows
  /// one of `shown` at each "{}".
  void check(const Dim& condition, std::string message, std::vector<Dim> shown = {});

  /// Checks that two sizes are equal, and lets later nodes rely on it. Returns the simpler one.
  Dim require_equal(const Dim& a, const Dim& b, std::string_view what);

  /// Checks that two shapes broadcast, and returns the result.
  Shape broadcast(const Shape& a, const Shape& b);

  /// `value`, but the run fails with a message that names the node wherever `condition` is false.
  Expr require(const Expr& condition, const Expr& value, std::string_view fault) const;

  /// The same for `index` on an axis of size `extent`, wherever `mask` holds. The message shows the
  /// index as the model gave it, before `from_start`, and its valid range.
  Expr require_index(const Expr& index, const Dim& extent, const Expr& value,
                     const Expr& mask = true) const;

  /// The handle of a string, to compute with.
  Expr string(std::string_view text);

  /// A value of this graph or one around it, with its shape simplified by what has been checked.
  Array refine(const Value& value);

  /// Whether two sizes are the same, given what has been checked.
  bool are_equal(const Dim& a, const Dim& b) const { return a == b || simplify(a) == simplify(b); }

  /// The ONNX node that what is being added stands for.
  struct CurrentNode {
    Origin node;
    std::string site;           ///< Tells it from every other node, alike in every variant.
    int sites = 0;              ///< How many `next_site` has given.
    bool is_given_out = false;  ///< Whether an output of the node is one of its graph.
  };
  const CurrentNode& origin() const { return origin_; }
  void set_origin(CurrentNode origin) { origin_ = std::move(origin); }

  /// A name for something that the node asks or finds out, alike in every variant.
  std::string next_site() { return format("{}#{}", origin_.site, origin_.sites++); }

  ModelContext& context() const { return context_; }
  Graph& graph() { return graph_; }

 private:
  Dim simplify(const Dim& dim) const;
  bool has_checked(const Dim& condition) const;
  Dim broadcast(const Dim& a, const Dim& b, const Shape& left, const Shape& right);
  std::optional<Tensor> demand_at_run_time(const Array& array);
  std::optional<Dim> as_size(const Expr& formula);
  void assume_equal(const Dim& a, const Dim& b);
  std::optional<Array> fold_formulas(const Compute& compute);
  std::optional<Array> fold_constant(const Compute& compute);

  ModelContext& context_;
  const Builder* outer_ = nullptr;
  Graph graph_;
  DimMap<Dim> equalities_;
  std::unordered_set<uint64_t> symbols_in_replacements_;
  std::unordered_set<uint64_t> checked_;
  ValueMap<Value> refined_;
  std::map<std::string, std::vector<Dim>> reads_;
  std::vector<Dim> unknown_sizes_;
  CurrentNode origin_;
};

}  // namespace oj
