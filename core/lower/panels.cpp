#include "core/lower/panels.h"

#include <cfloat>
#include <cmath>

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

/// The scale that fits a segment of a column to int16. It is not finite if an element is not.
Expr int16_scale(const Expr& element, const Range& segment) {
  // The squares of f32 neither overflow nor vanish in f64.
  const Expr wide = cast(element, DType::F64);
  const Expr norm = sqrt(reduce(Reduction::FusedSum, {segment}, wide * wide));
  const Expr largest = reduce(Reduction::Max, {segment}, abs(element));
  const Expr scale = max(cast(norm / kInt16ColumnNorm, DType::F32), largest / kInt16RowNorm);
  // A tiny scale for a column of zeros would make slow subnormals.
  return select(equal(norm, 0), cast(1.0, DType::F32), max(scale, FLT_MIN));
}

/// An infinity becomes ±1, and its scale restores it.
Expr to_int16(const Expr& element, const Expr& scale) {
  return cast(select(abs(element) < INFINITY, round_even(element / scale), clamp(element, -1, 1)),
              DType::I16);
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
    : outer_(std::move(outer)), summed_(std::move(summed)), column_(column), plan_(plan) {
  const int64_t width = plan.panel_width;
  const int64_t group = plan.micro_kernel->group;
  const Dim& depth = summed_.back().extent();
  const Dim groups = ceil_div(depth, plan.depth_unit()) * (plan.depth_unit() / group);
  const Coordinates loops =
      make_coordinates({ceil_div(column.extent(), width), groups, group, width});
  Shape panels = concatenated({matrices.size()}, extents_of(outer_));
  append(panels, concatenated({ceil_div(column.extent(), width)}, extents_of(taps())));
  if (plan.scaled_depth > 0) find_scales(matrices, panels);
  packed_ = Value(plan.right, concatenated(panels, {groups, width, group}));

  const Dim source_column = loops[0] * width + loops[3];
  const Dim source_depth = loops[1] * group + loops[2];
  const Expr exists = (Expr(source_column) < column.extent()) &
                      (groups * group == depth ? true : Expr(source_depth) < depth);
  Compute packing{variables_in(concatenated(concatenated(outer_, {loops[0]}),
                                            concatenated(taps(), {loops[1], loops[3], loops[2]})))};
  for (const Expr& matrix : matrices) {
    const Dim number = packing.stores.size();
    const Expr real =
        substitute_where(matrix, {{column, source_column}, {summed_.back(), source_depth}}, exists);
    const Expr element = scales_ ? to_int16(real, scale(number, source_column, loops[1] * group))
                                 : cast(real, arithmetic_type(plan.right));
    packing.stores.push_back({packed_, place(number, source_column, source_depth),
                              select(exists, element, Expr::integer(element.dtype(), 0))});
  }
  packed_ = materialize(packing);
}

void Panels::find_scales(const std::vector<Expr>& matrices, const Shape& panels) {
  const Dim& depth = summed_.back().extent();
  const int64_t width = plan_.panel_width;
  const Dim segments = plan_.segments(depth);
  const Coordinates loops = make_coordinates({ceil_div(column_.extent(), width), segments, width});
  const Dim source_column = loops[0] * width + loops[2];
  const Dim start = loops[1] * plan_.scaled_depth;
  const Dim k = Dim::variable(min(depth, plan_.scaled_depth));
  const Range segment{k, 0,
                      exact_div(depth, k.extent()) ? k.extent() : min(depth - start, k.extent())};
  const Expr exists = Expr(source_column) < column_.extent();
  const Value scales(DType::F32, concatenated(panels, {segments, width}));
  Compute finding{variables_in(
      concatenated(concatenated(outer_, {loops[0]}), concatenated(taps(), {loops[1], loops[2]})))};
  for (const Expr& matrix : matrices) {
    const Expr element =
        substitute_where(matrix, {{column_, source_column}, {summed_.back(), start + k}}, exists);
    finding.stores.push_back(
        {scales, concatenated(panel_of(finding.stores.size(), source_column), {loops[1], loops[2]}),
         int16_scale(select(exists, element, cast(0.0, DType::F32)), segment)});
  }
  scales_ = materialize(finding);
}

Value Panels::materialize(const Compute& compute) {
  const std::optional<Value> constant = as_constant(compute);
  return constant ? *constant : packing_.emplace_back(compute).output();
}

Coordinates Panels::panel_of(const Dim& matrix, const Dim& column) const {
  return concatenated(concatenated({matrix}, outer_),
                      concatenated({floor_div(column, plan_.panel_width)}, taps()));
}

Coordinates Panels::place(const Dim& matrix, const Dim& column, const Dim& depth) const {
  const int64_t group = plan_.micro_kernel->group;
  return concatenated(panel_of(matrix, column),
                      {floor_div(depth, group), mod(column, plan_.panel_width), mod(depth, group)});
}

Expr Panels::scale(const Dim& matrix, const Dim& column, const Dim& depth) const {
  return load_at(scales_,
                 concatenated(panel_of(matrix, column), {floor_div(depth, plan_.scaled_depth),
                                                         mod(column, plan_.panel_width)}));
}

Expr Panels::element(const Dim& matrix) const {
  const Expr stored = load_at(packed_, place(matrix, column_, summed_.back()));
  return scales_ ? cast(stored, DType::F32) * scale(matrix, column_, summed_.back()) : stored;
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
