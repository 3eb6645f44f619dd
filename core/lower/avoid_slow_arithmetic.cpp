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

/// `number`, with a division by a constant under its rounding and clamping turned into products.
/// The correction gives the correctly rounded quotient (Brisebarre, Muller and Raina, 2004).
Expr without_division(const Expr& number) {
  if (number.op() == Op::Min || number.op() == Op::Max || number.op() == Op::Add)
    return binary(number.op(), without_division(number[0]), number[1]);
  if (number.op() != Op::Round || number[0].op() != Op::Div) return number;
  const Expr& x = number[0][0];
  const Expr& divisor = number[0][1];
  if (divisor.op() != Op::Constant || std::abs(divisor->real) < 1e-20 ||
      std::abs(divisor->real) > 1e20)
    return number;
  const Expr quotient = x * (1 / divisor);
  const Expr error = multiply_add(quotient, -divisor, x);
  const Expr corrected = multiply_add(error, 1 / divisor, quotient);
  return round_even(select(equal(corrected, corrected), corrected, quotient));
}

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
  if (!target.has_fma) return;
  for (Node& node : graph.nodes) {
    for (Compute& stage : node.stages()) {
      const auto rounds = [](const Store& store) { return store.value->contains(Op::Round); };
      if (std::ranges::none_of(stage.stores, rounds)) continue;
      stage = stage.rewritten(Replacement(Op::Cast, [](const Expr& cast_value) {
        const bool quantizes =
            cast_value.dtype() == DType::I32 && cast_value[0].dtype() == DType::F32;
        return quantizes ? cast(without_division(cast_value[0]), DType::I32) : cast_value;
      }));
    }
  }
}

}  // namespace oj
