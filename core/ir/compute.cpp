#include "core/ir/compute.h"

#include "core/base/cancellation.h"
#include "core/base/dim_complexity.h"

namespace oj {
namespace {

// Roughly the instructions of an inline polynomial.
constexpr int64_t kLibraryFunctionCost = 12;

/// Evaluates a producer's body at a load's coordinates and under its mask.
class Inliner : public Rewriter {
 public:
  Inliner(DimMap<Dim> indices, Expr mask) : mask_(std::move(mask)), indices_(std::move(indices)) {}

  Inliner(const Store& store, const Expr& load) : mask_(mask_of(load)) {
    for (size_t axis = 0; axis < store.coordinates.size(); ++axis) {
      const Dim& variable = store.coordinates[axis];
      if (variable.is_constant()) continue;
      if (const std::optional<Dim> index = load[axis].index()) {
        indices_.emplace(variable, *index);
      } else {
        dynamic_.emplace_back(variable, load[axis]);
      }
    }
  }

  bool succeeded() const { return succeeded_; }

  Dim rewrite_dim(const Dim& dim) override {
    for (const auto& [variable, value] : dynamic_) succeeded_ &= !dim.depends_on(variable);
    Dim result = substitute(dim, indices_);
    succeeded_ &= !is_complicated(result);
    return result;
  }

 protected:
  Expr rewrite(const Expr& expr) override {
    if (expr.op() == Op::Index) return rewrite_index(expr->index);
    Expr result = Rewriter::rewrite(expr);
    if (mask_.is(1) || result.op() != expr.op()) return result;
    if (expr.op() == Op::Load) {
      return load(result->source, coordinates_of(result), mask_of(result) & mask_);
    }
    if (expr.op() != Op::Require) return result;
    ExprNode masked = *result;
    masked.operands[0] = result[0] | ~mask_;
    return masked.operands[0].is(1) ? result[1] : Expr(std::move(masked));
  }

 private:
  Expr rewrite_index(Dim index) {
    Expr dynamic_part = 0;
    for (const auto& [variable, value] : dynamic_) {
      const Dim scale = coefficient_of(index, variable).value_or(0);
      if (scale == 0) continue;
      index = index - scale * variable;
      dynamic_part = dynamic_part + value * rewrite_dim(scale);
    }
    return dynamic_part + rewrite_dim(index);
  }

  Expr mask_;
  DimMap<Dim> indices_;
  std::vector<std::pair<Dim, Expr>> dynamic_;
  bool succeeded_ = true;
};

}  // namespace

int64_t operation_cost(const Expr& expr) {
  if (expr.op() == Op::Constant || expr.op() == Op::Index) return 0;
  if (expr.op() == Op::Follow) return expr->integer;
  return expr.op() >= Op::Exp || expr.op() == Op::Pow ? kLibraryFunctionCost : 1;
}

Coordinates make_coordinates(const Shape& shape) {
  return map_to_vector(shape, [](const Dim& dim) { return dim == 1 ? 0 : Dim::variable(dim); });
}

std::vector<Dim> variables_in(const Coordinates& coordinates) {
  std::vector<Dim> variables = coordinates;
  std::erase_if(variables, [](const Dim& dim) { return dim.is_constant(); });
  return variables;
}

std::vector<Range> whole_ranges(const Coordinates& coordinates) {
  return map_to_vector(variables_in(coordinates), Range::whole);
}

VariableSet identities_of(const std::vector<Dim>& dims) {
  VariableSet all;
  for (const Dim& dim : dims) all = unite(all, dim.variables());
  return all;
}

Shape extents_of(const std::vector<Dim>& variables) {
  return map_to_vector(variables, [](const Dim& variable) { return variable.extent(); });
}

DimMap<Dim> split_position(const Dim& position, const std::vector<Dim>& variables) {
  const Coordinates parts = unflatten(position, extents_of(variables));
  DimMap<Dim> replacements;
  for (size_t i = 0; i < variables.size(); ++i) replacements.emplace(variables[i], parts[i]);
  return replacements;
}

Compute Compute::of(const Value& target, FunctionRef<Expr(const Coordinates&)> element) {
  const Coordinates coordinates = make_coordinates(target.shape());
  const Expr value = cast(element(coordinates), arithmetic_type(target.dtype()));
  return {variables_in(coordinates), {{target, coordinates, value}}};
}

bool Compute::is_simple() const {
  if (stores.size() != 1 || !stores.front().mask.is(1)) return false;
  const Coordinates& coordinates = stores.front().coordinates;
  if (variables_in(coordinates) != axes) return false;
  for (size_t axis = 0; axis < coordinates.size(); ++axis) {
    const Dim covered = coordinates[axis].is_constant() ? 1 : coordinates[axis].extent();
    if (covered != output().shape()[axis]) return false;
  }
  return true;
}

std::vector<Expr> Compute::expressions() const {
  std::vector<Expr> all;
  for (const Store& store : stores) {
    all.push_back(store.value);
    if (!store.mask.is(1)) all.push_back(store.mask);
  }
  return all;
}

std::optional<Expr> Compute::dot() const {
  const auto reduces = [](const Store& store) { return store.value->has_reduction; };
  if (std::ranges::none_of(stores, reduces)) return std::nullopt;
  for (const Expr& expr : find_all(expressions(), Op::Reduce)) {
    if (expr->reduction == Reduction::Dot) return expr;
  }
  return std::nullopt;
}

int64_t Compute::cost() const {
  int64_t total = 0;
  visit(expressions(), [&](const Expr& expr) { total += operation_cost(expr); });
  return total;
}

int64_t Compute::work() const {
  int64_t longest = 1;
  for (const Expr& reduction : find_all(expressions(), Op::Reduce)) {
    int64_t length = 1;
    for (const Range& range : reduction->ranges)
      length = saturating_mul(length, estimate(range.variable.extent()));
    longest = std::max(longest, length);
  }
  return saturating_mul(longest, estimate(product(extents_of(axes))));
}

Compute Compute::rewritten(Rewriter& rewriter) const {
  Cancellation::poll();  // Every pass comes through here, node after node.
  const auto rewrite_dim = [&](const Dim& dim) { return rewriter.rewrite_dim(dim); };
  return {axes,
          map_to_vector(stores,
                        [&](const Store& store) {
                          return Store{store.target, map_to_vector(store.coordinates, rewrite_dim),
                                       rewriter(store.value), rewriter(store.mask)};
                        }),
          condition};
}

std::optional<Expr> inline_load(const Compute& producer, const Expr& load) {
  Inliner inliner(producer.stores.front(), load);
  const Expr body = inliner(producer.body());
  if (!inliner.succeeded()) return std::nullopt;
  return select(mask_of(load), body, Expr::integer(body.dtype(), 0));
}

Expr substitute_where(const Expr& expr, DimMap<Dim> replacements, const Expr& mask) {
  return Inliner(std::move(replacements), mask)(expr);
}

std::optional<Value> reshape_source(const Compute& compute) {
  const Expr& body = compute.body();
  if (body.op() != Op::Load || !compute.is_simple() || !mask_of(body).is(1)) return std::nullopt;
  const Value& source = body->source;
  const Offset offset = offset_of(body);
  const bool in_order = !offset.dynamic && offset.fixed == compute.stores.front().offset();
  const bool whole = product(source.shape()) == product(compute.output().shape());
  if (in_order && whole && source.dtype() == compute.output().dtype()) return source;
  return std::nullopt;
}

}  // namespace oj
