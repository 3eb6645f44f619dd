#include <cmath>

#include "core/lower/lowering.h"

namespace oj {
namespace {

// Beside the largest weight, which is 1, e to this is far below rounding. Divided by their sum it
// is still a normal number.
constexpr double kNegligibleScore = -75;

/// The operand of `product` that varies along `axis`, if it is a load and the other does not vary.
std::optional<Expr> scaled_load(const Expr& product, const Dim& axis) {
  const bool is_scaled = (product.op() == Op::Mul || product.op() == Op::Div) &&
                         product[0].op() == Op::Load && !product[1].depends_on(axis);
  return is_scaled ? std::optional(product[0]) : std::nullopt;
}

/// Whether `power` is e^(x - max x), as in a softmax.
bool is_shifted_power(const Expr& power) {
  if (power.op() != Op::Exp || power.dtype() != DType::F32 || power[0].op() != Op::Sub)
    return false;
  const Expr& shift = power[0][1].op() == Op::Max ? power[0][1][0] : power[0][1];
  return shift.op() == Op::Reduce && shift->reduction == Reduction::Max;
}

/// `x / divisor` by products. The correction gives the correctly rounded quotient (Brisebarre,
/// Muller and Raina, 2004), but a NaN in place of an infinity.
Expr quotient_of(const Expr& x, const Expr& divisor) {
  const Expr estimate = x * (1 / divisor);
  return multiply_add(multiply_add(estimate, -divisor, x), 1 / divisor, estimate);
}

bool is_rounded_quotient(const Expr& number) {
  if (number.op() != Op::Round || number[0].op() != Op::Div) return false;
  const Expr& divisor = number[0][1];
  return divisor.op() == Op::Constant && std::abs(divisor->real) > 1e-20 &&
         std::abs(divisor->real) < 1e20;
}

/// `number`, with a division by a constant under its rounding and clamping turned into products.
Expr without_division(const Expr& number) {
  if (number.op() == Op::Min || number.op() == Op::Max || number.op() == Op::Add)
    return binary(number.op(), without_division(number[0]), number[1]);
  if (!is_rounded_quotient(number)) return number;
  const Expr& x = number[0][0];
  const Expr corrected = quotient_of(x, number[0][1]);
  return round_even(select(equal(corrected, corrected), corrected, x * (1 / number[0][1])));
}

/// Rewrites the casts of a formula that quantises, and that may dequantise again.
class Requantizer {
 public:
  explicit Requantizer(bool divides) : divides_(divides) {}

  Expr operator()(const Expr& conversion) {
    if (conversion.dtype() == DType::F32) return dequantized(conversion[0]).value_or(conversion);
    if (conversion.dtype() != DType::I32 || conversion[0].dtype() != DType::F32) return conversion;
    return quantized(conversion[0])
        .value_or(divides_ ? conversion : cast(without_division(conversion[0]), DType::I32));
  }

 private:
  // Adding this to a float rounds it, and leaves the integer in the low bits of the sum.
  static constexpr double kRounder = 0x1.8p23;
  static constexpr int64_t kRounderBits = 0x4b400000;

  struct Quantized {
    Expr plus_rounder;  ///< The rounded quotient, without the zero point.
    double zero_point;
  };

  /// Takes the constant off `op(rest, constant)`, if it is a whole number that a byte holds.
  static std::optional<double> peel(Expr& number, Op op) {
    if (number.op() != op || number[1].op() != Op::Constant) return std::nullopt;
    const double constant = number[1]->real;
    number = Expr(number[0]);
    return constant >= 0 && constant <= UINT8_MAX && constant == std::floor(constant)
               ? std::optional(constant)
               : std::nullopt;
  }

  /// `min(max(round(x / scale) + zero_point, 0), high)` in half the instructions. Each Select is
  /// one of them, and a NaN ends up as 0, as it does in a Cast.
  std::optional<Expr> quantized(Expr number) {
    const std::optional<double> high = peel(number, Op::Min);
    if (!high || peel(number, Op::Max) != 0) return std::nullopt;
    const std::optional<double> zero_point = number.op() == Op::Add ? peel(number, Op::Add) : 0;
    if (!zero_point || !is_rounded_quotient(number) || number[0][1]->real < 0) return std::nullopt;
    const auto real = [](double x) { return Expr::real(DType::F32, x); };
    const Expr& scale = number[0][1];
    const Expr beyond = real(scale->real * 2 * UINT8_MAX);
    const Expr& x = number[0][0];
    const Expr quotient = divides_ ? number[0] : quotient_of(select(beyond < x, beyond, x), scale);
    const Expr least = real(-*zero_point);
    const Expr most = real(*high - *zero_point);
    const Expr raised = select(least < quotient, quotient, least);
    const Expr sum = select(raised < most, raised, most) + kRounder;
    Expr result = bitcast(sum, DType::I32) + (static_cast<int64_t>(*zero_point) - kRounderBits);
    made_.emplace(cast(cast(result, DType::U8), DType::I32)->hash, Quantized{sum, *zero_point});
    return result;
  }

  /// A byte that was just quantised, less a zero point, without the way through integers.
  std::optional<Expr> dequantized(const Expr& integer) const {
    const bool is_centred = integer.op() == Op::Sub && integer[1].op() == Op::Constant;
    const int64_t centre = is_centred ? integer[1]->integer : 0;
    const auto made = made_.find((is_centred ? integer[0] : integer)->hash);
    if (made == made_.end() || std::abs(centre) > UINT8_MAX) return std::nullopt;
    return made->second.plus_rounder -
           (kRounder - made->second.zero_point + static_cast<double>(centre));
  }

  bool divides_;
  std::unordered_map<uint64_t, Quantized> made_;
};

}  // namespace

void drop_negligible_weights(Graph& graph) {
  const ValueMap<int> readers = graph.count_readers();
  ValueMap<Compute*> writers;
  const auto only_source = [&](const std::optional<Expr>& load) -> Compute* {
    if (!load || load->op() != Op::Load) return nullptr;
    const auto writer = writers.find((*load)->source);
    return writer != writers.end() && readers.at(writer->first) == 1 ? writer->second : nullptr;
  };
  for (Node& node : graph.nodes) {
    auto* compute = node.as<Compute>();
    if (compute == nullptr) continue;
    if (compute->is_simple() && !compute->axes.empty()) writers.emplace(compute->output(), compute);
    const std::optional<Expr> dot = compute->dot();
    const Compute* weights = dot ? only_source((*dot)[0][0]) : nullptr;
    Compute* powers = weights == nullptr
                          ? nullptr
                          : only_source(scaled_load(weights->body(), weights->axes.back()));
    if (powers == nullptr || !is_shifted_power(powers->body())) continue;
    const Expr score = powers->body()[0];
    powers->stores.front().value = exp(select(score <= kNegligibleScore, -INFINITY, score));
  }
}

void replace_divisions(Graph& graph, const Target& target) {
  // AMD's dividers are quick, and work beside the other units.
  const bool divides = !target.has_fma || target.is_amd();
  for (Node& node : graph.nodes) {
    for (Compute& stage : node.stages()) {
      const auto rounds = [](const Store& store) { return store.value->contains(Op::Round); };
      if (std::ranges::none_of(stage.stores, rounds)) continue;
      stage = stage.rewritten(Replacement(Op::Cast, Requantizer(divides)));
    }
  }
}

}  // namespace oj
