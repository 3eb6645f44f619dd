#include "core/interpreter/constants.h"
#include "core/passes/panels.h"
#include "core/passes/pass_list.h"

namespace oj {
namespace {

// Beyond this many terms, a sum of products of centred bytes could leave int32.
constexpr int64_t kLongestExactSum = 32768;

constexpr int kSignFlip = 128;

/// A number of the form (code - zero) * scale, where the code is a byte in memory.
struct Quantized {
  Expr code;
  Expr zero;
  std::optional<Expr> scale;  ///< Absent if the number is an int32.

  Expr centred() const { return cast(code, DType::I32) - zero; }
};

std::optional<Quantized> match_quantized(Expr number) {
  std::optional<Expr> scale;
  if (number.dtype() == DType::F32) {
    scale = number.op() == Op::Mul ? number[1] : cast(1, DType::F32);
    if (number.op() == Op::Mul) number = Expr(number[0]);
    if (number.op() != Op::Cast) return std::nullopt;
    number = Expr(number[0]);
  }
  const bool has_zero = number.op() == Op::Sub;
  const Expr widened = has_zero ? number[0] : number;
  if (number.dtype() != DType::I32 || widened.op() != Op::Cast || widened[0].op() != Op::Load)
    return std::nullopt;
  const DType stored = widened[0]->source.dtype();
  const Expr zero = has_zero ? number[1] : cast(0, DType::I32);
  const bool zero_is_a_byte =
      zero.op() == Op::Cast ? zero[0].dtype() == stored
                            : zero.op() == Op::Constant &&
                                  cast(cast(zero, widened[0].dtype()), DType::I32).same_as(zero);
  if ((stored != DType::U8 && stored != DType::I8) || !zero_is_a_byte) return std::nullopt;
  return Quantized{widened[0], zero, scale};
}

bool is_all_zeros(const Expr& zero) {
  if (zero.op() != Op::Cast || zero[0].op() != Op::Load || !zero[0]->source.is_constant())
    return zero.is(0);
  const Tensor values = evaluate(zero[0]->source);
  return std::ranges::count(values.elements<uint8_t>(), 0) == values.size();
}

/// Without VNNI, the products of two neighbouring bytes are added in 16 bits, with saturation.
/// Whether constant `weights` leave no pair of unsigned bytes that could reach it.
bool pairs_cannot_saturate(const Expr& weights, const Product& product) {
  const Dim pair = Dim::variable(floor_div(product.depth.extent(), 2));
  const auto member = [&](int which) {
    return cast(substitute(weights, {{product.depth, 2 * pair + which}}), DType::I16);
  };
  const Expr largest = reduce(Reduction::Max, whole_ranges(concatenated(product.taps, {pair})),
                              abs(member(0) + member(1)));
  const auto by_column =
      as_constant(tabulate(largest, concatenated(product.batch, {product.column})));
  return by_column && std::ranges::all_of(evaluate(*by_column).integers(),
                                          [](int64_t sum) { return sum * UINT8_MAX <= INT16_MAX; });
}

class Narrower {
 public:
  explicit Narrower(const PassOptions& options) : options_(options) {}

  std::vector<Node> take() { return std::move(nodes_); }

  void add(Node node) {
    if (auto* compute = node.as<Compute>()) {
      origins_ = node.origins;
      if (const std::optional<Product> product = find_product(*compute)) {
        std::optional<Expr> sum = in_integers(*product);
        if (!sum && options_.bf16_products) sum = in_bf16(*product);
        if (sum) *compute = replace_dot(*compute, *sum);
      } else if (!compute->dot()) {
        *compute = without_dequantized(*compute);
        if (compute->is_simple() && match_quantized(compute->body()))
          quantized_.emplace(compute->output(), *compute);
      }
    }
    nodes_.push_back(std::move(node));
  }

 private:
  /// Reading a byte and converting it is faster than reading the converted number.
  Compute without_dequantized(const Compute& compute) const {
    if (quantized_.empty()) return compute;
    return compute.rewritten(Replacement(Op::Load, [&](const Expr& load) {
      const auto source = quantized_.find(load->source);
      return source == quantized_.end() ? load : inline_load(source->second, load).value_or(load);
    }));
  }

  /// `load` from a copy of its source that holds `convert(coordinates)` as `dtype`. Products that
  /// read the same source share the copy.
  Expr converted(const Expr& load, DType dtype, FunctionRef<Expr(const Coordinates&)> convert) {
    Value& copy = copies_[std::pair(load->source.id(), dtype)];
    if (!copy) {
      const Compute compute = Compute::of(Value(dtype, load->source.shape()), convert);
      const std::optional<Value> source = reshape_source(compute);
      copy = source && source->shape() == compute.output().shape() ? *source : compute.output();
      nodes_.push_back({.operation = compute, .origins = origins_});
    }
    return oj::load(copy, coordinates_of(load), mask_of(load));
  }

  std::optional<Expr> in_integers(const Product& product) {
    if (product.left.op() != Op::Load || !product.left_is_direct() ||
        !quantized_.contains(product.left->source))
      return std::nullopt;
    const Compute& producer = quantized_.at(product.left->source);
    const auto at = [&](const Expr& formula, const Coordinates& i) {
      DimMap<Dim> point;
      for (size_t axis = 0; axis < i.size(); ++axis)
        point.emplace(producer.stores.front().coordinates[axis], i[axis]);
      return substitute(formula, point);
    };
    const std::vector<Dim> summed = concatenated(product.taps, {product.depth});
    const auto varies = [&](const Expr& expr) {
      return std::ranges::any_of(summed, [&](const Dim& k) { return expr.depends_on(k); });
    };
    const Quantized left = match_quantized(producer.body()).value();
    const std::optional<Quantized> right = match_quantized(right_formula(product));
    const bool sum_fits =
        !left.scale || oj::product(extents_of(summed)).range().high <= kLongestExactSum;
    if (!right || !sum_fits || (left.scale && !(*left.scale)->variables.empty()) ||
        (right->scale && varies(*right->scale)))
      return std::nullopt;

    const auto dot = [&](const Expr& a, const Expr& b) {
      return reduce(Reduction::Dot, product.sum->ranges, cast(a, DType::I32) * cast(b, DType::I32));
    };
    const auto scaled = [&](const Expr& sum) {
      return left.scale ? cast(sum, DType::F32) * (*left.scale * right->scale.value()) : sum;
    };
    const bool are_bytes =
        multiplies_in_groups(options_.target, DType::U8, product.depth.extent()) &&
        left.zero->variables.empty() && right->code.dtype() == DType::I8 &&
        is_all_zeros(right->zero) &&
        (options_.target.has_vnni() || pairs_cannot_saturate(right->code, product));
    const std::vector<Dim> columns = concatenated(product.batch, {product.column});
    const Expr column_sum = reduce(Reduction::Sum, product.sum->ranges, right->centred());
    const auto column_sums = are_bytes ? as_constant(tabulate(column_sum, columns)) : std::nullopt;
    if (column_sums) {
      // Σ (a - zero) w is Σ a w less zero Σ w, with the padding holding the zero point.
      const int shift = left.code.dtype() == DType::I8 ? kSignFlip : 0;
      const Expr zero = left.zero + shift;
      const Expr code = converted(product.left, DType::U8, [&](const Coordinates& i) {
        return cast(at(left.code, i), DType::U8) ^ shift;
      });
      const Expr sum = dot(select(mask_of(product.left), code, cast(zero, DType::U8)), right->code);
      return scaled(zero.is(0) ? sum : sum - zero * load_at(*column_sums, columns));
    }
    if (!multiplies_in_groups(options_.target, DType::I16, product.depth.extent()))
      return std::nullopt;
    const Expr words = converted(product.left, DType::I16,
                                 [&](const Coordinates& i) { return at(left.centred(), i); });
    return scaled(dot(words, cast(right->centred(), DType::I16)));
  }

  /// The right operand in terms of what it was dequantised from.
  Expr right_formula(const Product& product) const {
    const Expr& right = product.right;
    if (right.op() != Op::Load) return right;
    const auto computed = quantized_.find(right->source);
    const Compute* producer =
        computed == quantized_.end() ? right->source.recipe() : &computed->second;
    return producer != nullptr && producer->is_simple()
               ? inline_load(*producer, right).value_or(right)
               : right;
  }

  std::optional<Expr> in_bf16(const Product& product) {
    const Expr& left = product.left;
    if (product.sum.dtype() != DType::F32 || left.op() != Op::Load || !product.left_is_direct() ||
        !is_constant(product.right) ||
        !multiplies_in_groups(options_.target, DType::BF16, product.depth.extent())) {
      return std::nullopt;
    }
    const Expr halves = converted(left, DType::BF16,
                                  [&](const Coordinates& i) { return load_at(left->source, i); });
    return reduce(Reduction::Dot, product.sum->ranges, halves * product.right);
  }

  const PassOptions& options_;
  std::vector<Node> nodes_;
  std::vector<std::string> origins_;
  ValueMap<Compute> quantized_;  // The Computes that centre or dequantise bytes.
  std::map<std::pair<uint64_t, DType>, Value> copies_;
};

}  // namespace

void narrow_products(Graph& graph, const PassOptions& options) {
  Narrower narrower(options);
  for (Node& node : graph.nodes) narrower.add(std::move(node));
  graph.nodes = narrower.take();
}

}  // namespace oj
