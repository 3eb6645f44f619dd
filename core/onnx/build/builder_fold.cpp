// Folding: of constants by the interpreter, and of shape arithmetic into formulas of symbols.
#include "core/base/dim_complexity.h"
#include "core/interpreter/constants.h"
#include "core/onnx/build/builder.h"
#include "core/onnx/build/expr_to_dim.h"
#include "core/runtime/program.h"

namespace oj {
namespace {

// Shapes, pads and the like fit in this many elements.
constexpr int64_t kMaxFormulaElements = 32;
constexpr int64_t kMaxFormulaCost = 256;

// Constants up to this size are evaluated at once; larger ones wait for the packer.
constexpr int64_t kMaxEagerElements = 1024;

// More work than this on constants is left to the compiled kernels.
constexpr int64_t kMaxFoldedWork = int64_t{1} << 26;
constexpr int64_t kMaxFoldedProduct = int64_t{1} << 31;

// Converting a formula to a Dim visits a shared part once for each use.
constexpr int kMaxWrittenParts = 4096;

// What a chain of eight recipes weighs.
constexpr int64_t kMaxRecipeWeight = 255;

/// Evaluates an expression at given coordinates, as far as the known formulas allow.
class FormulaEvaluator : public Rewriter {
 public:
  FormulaEvaluator(const ValueMap<std::vector<Expr>>& formulas, DimMap<Dim> point)
      : formulas_(formulas), point_(std::move(point)) {}

  Dim rewrite_dim(const Dim& dim) override { return substitute(dim, point_); }

 protected:
  Expr rewrite(const Expr& expr) override {
    if (expr.op() == Op::Reduce) return unroll(expr);
    Expr result = Rewriter::rewrite(expr);
    if (result.op() != Op::Load || !formulas_.contains(result->source)) return result;
    const std::vector<Expr>& elements = formulas_.at(result->source);
    const Offset offset = offset_of(result);
    const int64_t position = offset.fixed.constant().value_or(-1);
    if (offset.dynamic || position < 0 || position >= std::ssize(elements)) return result;
    return select(mask_of(result), elements[position], Expr::integer(result.dtype(), 0));
  }

 private:
  Expr unroll(const Expr& expr) {
    if (!std::ranges::all_of(expr->ranges, &Range::is_whole)) return expr;
    const auto variables =
        map_to_vector(expr->ranges, [](const Range& range) { return range.variable; });
    const int64_t count = product(extents_of(variables)).constant().value_or(kInt64Max);
    if (count > kMaxFormulaElements) return expr;
    Expr total = identity(expr->reduction, expr.dtype());
    for (int64_t position = 0; position < count; ++position) {
      DimMap<Dim> point = split_position(position, variables);
      point.insert(point_.begin(), point_.end());
      total = binary(combiner(expr->reduction), total, FormulaEvaluator(formulas_, point)(expr[0]));
    }
    return total;
  }

  const ValueMap<std::vector<Expr>>& formulas_;
  DimMap<Dim> point_;
};

bool is_brief(const Expr& expr, int& room) {
  if (--room < 0) return false;
  return !is_complicated(expr->index) && std::ranges::all_of(expr->operands, [&](const Expr& part) {
    return is_brief(part, room);
  });
}

bool is_formula(const Expr& expr) {
  if (int room = kMaxWrittenParts; !is_brief(expr, room)) return false;
  int64_t cost = 0;
  visit({expr}, [&](const Expr& part) {
    cost += part.op() == Op::Load || part.op() == Op::Reduce ? kMaxFormulaCost : 1;
  });
  return cost < kMaxFormulaCost;
}

Expr choose_element(const Dim& position, std::span<const Expr> elements, int64_t first = 0) {
  if (elements.size() == 1) return elements.front();
  const size_t half = elements.size() / 2;
  const int64_t middle = first + static_cast<int64_t>(half);
  return select(Expr(position) < middle, choose_element(position, elements.first(half), first),
                choose_element(position, elements.subspan(half), middle));
}

/// Grows with how many recipes evaluating this one takes, and faster with how deep they lie.
int64_t recipe_weight(const Compute& recipe) {
  int64_t weight = 1;
  ValueSet seen;
  for (const Expr& load : recipe.loads()) {
    const Compute* inner = load->source.recipe();
    if (inner != nullptr && seen.insert(load->source).second) weight += 2 * recipe_weight(*inner);
  }
  return weight;
}

Dim clamped(int64_t size) { return std::clamp(size, -kMaxExtent, kMaxExtent); }

}  // namespace

Array Builder::from_elements(DType dtype, const Extents& shape, std::vector<Expr> elements) {
  if (elements.empty()) return constant(Tensor::zeros(dtype, shape));
  for (Expr& element : elements) element = cast(element, arithmetic_type(dtype));
  const auto is_number = [](const Expr& element) { return element.op() == Op::Constant; };
  if (dtype == DType::I64 && std::ranges::all_of(elements, is_number)) {
    return constant(
        Tensor::of(shape, map_to_vector(elements, [](const Expr& e) { return e->integer; })));
  }
  const Value target(dtype, to_shape(shape));
  Compute compute = Compute::of(target, [&](const Coordinates& i) {
    return choose_element(flatten(i, target.shape()), elements);
  });
  if (auto folded = fold_constant(compute)) return *folded;
  context_.formulas.emplace(target, std::move(elements));
  return add(Node{.operation = std::move(compute)}).front();
}

std::optional<Array> Builder::fold_formulas(const Compute& compute) {
  const Value& target = compute.output();
  const std::optional<Extents> shape = constant_extents(target.shape());
  if (!shape || element_count(*shape) > kMaxFormulaElements || !compute.is_simple())
    return std::nullopt;
  if (element_count(*shape) == 0) return constant(Tensor::zeros(target.dtype(), *shape));
  const auto is_known = [&](const Expr& load) {
    return load->source.tensor() != nullptr || context_.formulas.contains(load->source);
  };
  if (is_constant(compute.body()) || !std::ranges::all_of(compute.loads(), is_known))
    return std::nullopt;

  // What sizes alone decide is checked before the run, which leaves a formula that can fold.
  Replacement hoist_checks(Op::Require, [&](const Expr& requirement) {
    const std::optional<Dim> condition = as_size(requirement[0]);
    if (!condition || *condition == 0) return requirement;
    const std::string& message = requirement->message;
    std::vector<Dim> shown;
    for (const Expr& number : subrange(requirement->operands, 2)) {
      if (const std::optional<Dim> size = as_size(number)) shown.push_back(*size);
    }
    check(*condition,
          message.substr(std::min(to_string(origin_.node).size() + 2, message.size())) +
              (shown.size() == 3 ? kIndexBounds : ""),
          shown);
    return requirement[1];
  });
  std::vector<Expr> elements;
  for (int64_t position = 0; position < element_count(*shape); ++position) {
    Expr element =
        FormulaEvaluator(context_.formulas, split_position(position, compute.axes))(compute.body());
    if (!is_formula(element)) return std::nullopt;
    element = hoist_checks(element);
    const std::optional<Dim> dim = expr_to_dim(element);
    elements.push_back(dim ? simplify(*dim) : element);
  }
  return from_elements(target.dtype(), *shape, std::move(elements));
}

std::optional<Array> Builder::fold_constant(const Compute& compute) {
  const Value& target = compute.output();
  const std::optional<Extents> shape = constant_extents(target.shape());
  if (!shape ||
      !std::ranges::all_of(compute.expressions(), [](const Expr& e) { return is_constant(e); })) {
    return std::nullopt;
  }
  if (const auto source = reshape_source(compute); source && source->tensor() != nullptr) {
    return constant(source->tensor()->reshaped(*shape));
  }
  if (const auto source = reshape_source(compute); source && source->stored())
    return Array(*this, Value::stored(target.type(), source->stored()));
  const int64_t size = element_count(*shape);
  // The packer compiles a product, unless it is so small that it is interpreted here and now.
  const bool is_compiled = compute.dot() && size > kMaxEagerElements;
  if (compute.body()->has_reduction &&
      compute.work() > (is_compiled ? kMaxFoldedProduct : kMaxFoldedWork))
    return std::nullopt;

  if (size > kMaxEagerElements) {
    // A broadcast is cheaper to compute than to store, and a fault must be reported at run time.
    int64_t elements_read = 0;
    for (const Expr& load : compute.loads())
      elements_read += estimate(product(load->source.shape()));
    const bool may_fault = !find_all(compute.expressions(), Op::Require).empty();
    if (size / 8 > elements_read || may_fault) return std::nullopt;
  }
  const Value recipe = Value::deferred(inline_recipes(compute));
  if (size > kMaxEagerElements && recipe_weight(*recipe.recipe()) < kMaxRecipeWeight)
    return Array(*this, recipe);
  if (compute.body()->has_reduction && compute.work() > kMaxFoldedWork) return std::nullopt;
  try {
    return constant(constant_value({*this, recipe}).value_or(Tensor()));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Run) throw;
    return std::nullopt;
  }
}

std::optional<Tensor> Builder::constant_value(const Array& array) const {
  if (!array.value().is_constant()) return std::nullopt;
  Tensor tensor = evaluate(array.value());
  if (tensor.dtype() == DType::String) tensor.set_strings(context_.strings);
  const bool aligned = reinterpret_cast<uintptr_t>(tensor.data()) % byte_size(tensor.dtype()) == 0;
  return aligned ? tensor : tensor.clone();
}

std::optional<Dim> Builder::as_size(const Expr& formula) {
  if (formula.op() == Op::Constant) return clamped(formula->integer);
  std::vector<Dim> conditions;
  const std::optional<Dim> size = expr_to_dim(formula, &conditions);
  const auto is_assumed = [&](const Dim& condition) {
    return assume(condition, "a size is too large for the type that the model computes it in");
  };
  if (!size || !std::ranges::all_of(conditions, is_assumed)) return std::nullopt;
  return simplify(*size);
}

std::optional<std::vector<Dim>> Builder::known_sizes(const Array& array) {
  if (const auto known = constant_value(array)) return map_to_vector(known->integers(), clamped);
  const auto formulas = context_.formulas.find(array.value());
  if (formulas == context_.formulas.end()) return std::nullopt;
  std::vector<Dim> sizes;
  for (const Expr& formula : formulas->second) {
    const std::optional<Dim> size = as_size(formula);
    if (!size) return std::nullopt;
    sizes.push_back(*size);
  }
  return sizes;
}

std::vector<Dim> Builder::read(const Array& array, size_t most) {
  if (is_float(array.dtype()) || array.dtype() == DType::String) {
    invalid_model("expected integers, but got {}", array.type());
  }
  if (!array.size().is_constant()) {
    const Tensor given = demand(from_dims({array.size()}));
    require_equal(array.size(), given.integer_at(0), "the number of elements");
  }
  const auto count = static_cast<size_t>(simplify(array.size()).value());
  if (count > most) {
    unsupported("a list has {} sizes, where it can have {}; the limit of a tensor's axes is {}",
                count, most, kHighestRank);
  }
  if (std::optional<std::vector<Dim>> known = known_sizes(array)) return *known;
  return read_back(array);
}

std::vector<Dim> Builder::read_once(const std::string& key, FunctionRef<Array()> make) {
  for (const Builder* scope = this; scope != nullptr; scope = scope->outer_) {
    if (const auto known = scope->reads_.find(key); known != scope->reads_.end())
      return known->second;
  }
  return reads_[key] = read(make());
}

std::vector<Dim> Builder::read_back(const Array& array) {
  std::vector<Dim> dims(simplify(array.size()).value());
  for (Dim& dim : dims) dim = Dim::symbol("", {-kMaxExtent, kMaxExtent});
  if (!dims.empty()) add(Node{.operation = Read{}, .inputs = {array.value()}, .symbols = dims});
  return dims;
}

}  // namespace oj
