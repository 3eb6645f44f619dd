#include "core/lower/panels.h"

#include "core/interpreter/constants.h"

namespace oj {
namespace {

/// Whether `recipe` stacks matrices: store number n writes all of index n along the first axis.
bool is_stack(const Compute* recipe) {
  if (recipe == nullptr || recipe->stores.size() < 2) return false;
  int64_t index = 0;
  return recipe->output().shape().front() == recipe->stores.size() &&
         std::ranges::all_of(recipe->stores, [&](const Store& store) {
           return store.coordinates == concatenated({index++}, recipe->axes) && store.mask.is(1);
         });
}

/// `compute` with its loop over the matrices of a stack unrolled, so that each store reads one
/// matrix's own formula. The stack then never exists in memory.
Compute unstacked(const Compute& compute) {
  const std::vector<Expr> loads = compute.loads();
  const auto stacked = std::ranges::find_if(loads, [&](const Expr& load) {
    return is_stack(load->source.recipe()) && contains(compute.axes, load[0]->index);
  });
  if (stacked == loads.end()) return compute;
  const Value& stack = (*stacked)->source;
  const Dim axis = (*stacked)[0]->index;
  Compute unrolled{compute.axes};
  std::erase(unrolled.axes, axis);
  for (int64_t index = 0; index < axis.extent().value(); ++index) {
    const Compute matrix{stack.recipe()->axes, {stack.recipe()->stores[index]}};
    Replacement read_matrix(Op::Load, [&](const Expr& load) {
      const bool is_this = load->source == stack && load[0].index() == Dim(index);
      return is_this ? inline_load(matrix, load).value_or(load) : load;
    });
    append(
        unrolled.stores,
        compute.rewritten(Substitution(DimMap<Dim>{{axis, index}})).rewritten(read_matrix).stores);
  }
  return unrolled;
}

}  // namespace

Compute tabulate(const Expr& expr, const std::vector<Dim>& variables) {
  return {variables, {{Value(expr.dtype(), extents_of(variables)), variables, expr}}};
}

std::optional<Value> as_constant(const Compute& compute) {
  const auto is_known = [](const Expr& expr) {
    return is_constant(expr) && find_all({expr}, Op::Require).empty();
  };
  if (!constant_extents(compute.output().shape()) ||
      !std::ranges::all_of(compute.expressions(), is_known))
    return std::nullopt;
  return Value::deferred(inline_recipes(unstacked(compute)));
}

Panels::Panels(const std::vector<Expr>& matrices, std::vector<Dim> outer, std::vector<Dim> summed,
               const Dim& column, const ProductPlan& plan)
    : outer_(std::move(outer)),
      summed_(std::move(summed)),
      column_(column),
      width_(plan.panel_width),
      group_(plan.micro_kernel->group) {
  const std::vector<Dim> taps = subrange(summed_, 0, summed_.size() - 1);
  const Shape own{ceil_div(column.extent(), width_), floor_div(summed_.back().extent(), group_),
                  group_, width_};
  const Coordinates loops = make_coordinates(own);
  Shape shape = concatenated({matrices.size()}, extents_of(outer_));
  append(shape, concatenated(concatenated({own[0]}, extents_of(taps)), {own[1], width_, group_}));
  packed_ = Value(plan.right, shape);

  const Dim source_column = loops[0] * width_ + loops[3];
  const Dim source_depth = loops[1] * group_ + loops[2];
  const Expr exists = Expr(source_column) < column.extent();
  Compute packing{variables_in(concatenated(concatenated(outer_, {loops[0]}),
                                            concatenated(taps, {loops[1], loops[3], loops[2]})))};
  for (const Expr& matrix : matrices) {
    const Expr element =
        substitute_where(cast(matrix, arithmetic_type(plan.right)),
                         {{column, source_column}, {summed_.back(), source_depth}}, exists);
    packing.stores.push_back({packed_, place(packing.stores.size(), source_column, source_depth),
                              select(exists, element, Expr::integer(element.dtype(), 0))});
  }
  if (const std::optional<Value> constant = as_constant(packing)) {
    packed_ = *constant;
  } else {
    packing_ = std::move(packing);
  }
}

Coordinates Panels::place(const Dim& matrix, const Dim& column, const Dim& depth) const {
  Coordinates coordinates =
      concatenated(concatenated({matrix}, outer_), {floor_div(column, width_)});
  append(coordinates, subrange(summed_, 0, summed_.size() - 1));
  return concatenated(coordinates,
                      {floor_div(depth, group_), mod(column, width_), mod(depth, group_)});
}

Expr Panels::element(const Dim& matrix) const {
  return load_at(packed_, place(matrix, column_, summed_.back()));
}

Expr transposed_to(const Expr& load, std::vector<Dim> variables) {
  std::erase_if(variables, [&](const Dim& variable) { return !load.depends_on(variable); });
  if (variables.empty() || variables.size() != load->variables.size()) return load;
  if (offset_of(load).stride(variables.back()) == 1) return load;
  if (estimate(product(extents_of(variables))) > estimate(product(load->source.shape())))
    return load;
  const std::optional<Value> turned = as_constant(tabulate(load, variables));
  return turned ? load_at(*turned, variables) : load;
}

}  // namespace oj
