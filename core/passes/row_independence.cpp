#include "core/passes/row_independence.h"

#include <array>
#include <bitset>

namespace oj {
namespace {

/// How a value depends on the rows of the batch.
struct Dependence {
  enum class Kind : uint8_t { Mixed, Shared, ByRow };
  Kind kind = Kind::Mixed;

  /// ByRow: coordinate `(outer * rows + row) * inner + j` on `axis` depends on `row` alone.
  size_t axis = 0;
  Dim inner = 1;

  /// Shared (the same for any batch): the axes along which it is known to be constant.
  std::bitset<64> uniform;

  bool operator==(const Dependence&) const = default;

  bool is_uniform(size_t along) const {
    return kind == Kind::Shared && along < uniform.size() && uniform[along];
  }
};
using Kind = Dependence::Kind;

/// Routines that map over their leading axes, with the number of last axes that they work along.
constexpr auto kMappingRoutines = std::to_array<std::pair<std::string_view, size_t>>({
    {"count_ngrams", 1},
    {"determinant", 2},
    {"join_strings", 0},
    {"match_strings", 0},
    {"pairwise_classify", 1},
    {"reinterpret", 0},
    {"smallest", 1},
    {"strings_to_", 0},
    {"to_strings", 0},
    {"zip_maps", 1},
});

class RowAnalysis {
 public:
  explicit RowAnalysis(const Graph& graph) {
    std::vector<Value> batched = graph.parameters;
    std::erase_if(batched, [](const Value& x) { return !x.type().is_tensor() || x.rank() == 0; });
    for (const Value& x : batched) {
      if (x.shape()[0].is_constant()) rows_ = x.shape()[0];
    }
    for (const Value& x : batched) {
      if (!x.shape()[0].is_constant()) renamed_[x.shape()[0]] = rows_;
    }
    if (!rows_.is_constant()) varying_.insert(rows_.atom()->id);
    for (const Value& x : batched) define(x, {Kind::ByRow});
    for (const Node& node : graph.nodes) visit_node(node);
  }

  bool is_independent(const Value& result) const {
    const Dependence found = of(result);
    if (found.kind == Kind::ByRow) return found.axis == 0 && has_rows_on(result, 0);
    return found.is_uniform(0) && has_rows_on(result, 0);
  }

 private:
  Dependence of(const Value& value) const {
    if (!value || value.is_constant()) return {Kind::Shared};
    const auto found = values_.find(value);
    return found == values_.end() ? Dependence{} : found->second;
  }

  Dim renamed(const Dim& dim) const { return substitute(dim, renamed_); }

  /// Whether a size or an index is the same for any batch.
  bool is_fixed(const Dim& dim) const {
    return !any_leaf(renamed(dim), [&](const Atom& leaf) { return varying_.contains(leaf.id); });
  }

  bool is_fixed_but_for(const Shape& shape, size_t skipped) const {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (axis != skipped && !is_fixed(shape[axis])) return false;
    }
    return true;
  }

  bool has_rows_on(const Value& x, size_t axis) const {
    if (!x.type().is_tensor()) return x.type().kind == Type::Kind::Sequence;
    return axis < x.rank() && renamed(x.shape()[axis]) == rows_ &&
           is_fixed_but_for(x.shape(), axis);
  }

  void define(const Value& value, const Dependence& found) {
    const bool fits = found.kind != Kind::ByRow || is_fixed_but_for(value.shape(), found.axis);
    values_[value] = fits ? found : Dependence{};
  }

  void visit_node(const Node& node) {
    for (const Value& output : node.writes()) values_.erase(output);
    if (node.as<Loop>() != nullptr) return visit_loop(node);
    const auto is_shared = [&](const Value& x) {
      return of(x).kind == Kind::Shared && (!x || is_fixed_but_for(x.shape(), SIZE_MAX));
    };
    const std::vector<Value> inputs = node.reads();
    const bool reads_shared = !inputs.empty() && std::ranges::all_of(inputs, is_shared);
    if (!reads_shared || !node.bodies.empty()) {
      for (const Dim& symbol : node.symbols) varying_.insert(symbol.atom()->id);
    }
    if (const auto* compute = node.as<Compute>()) {
      if (compute->is_simple()) define(compute->output(), of_compute(*compute));
    } else if (const auto* strip = node.as<Strip>(); strip != nullptr && !reads_shared) {
      visit_strip(node, *strip);
    } else if (const auto* concat = node.as<Concat>()) {
      define(node.outputs[0], of_concat(node, concat->axis));
    } else if (reads_shared && node.bodies.empty()) {
      for (const Value& output : node.writes()) define(output, {Kind::Shared});
    } else if (const auto* call = node.as<Call>()) {
      for (const Value& output : node.outputs) define(output, of_call(node, call->routine));
    }
  }

  /// Follows a loop whose number of trips, and whose carried shapes, are the same for any batch.
  void visit_loop(const Node& node) {
    const Graph& body = node.bodies[0];
    const auto is_shared = [&](const Value& x) { return of(x).kind == Kind::Shared; };
    for (const Dim& symbol : node.symbols) varying_.insert(symbol.atom()->id);
    if (body.stops || !body.symbols.empty() || !is_shared(node.inputs[0]) ||
        !is_shared(node.inputs[1]))
      return;
    for (size_t i = 0; i < body.parameters.size(); ++i)
      define(body.parameters[i], of(node.inputs[i]));
    const size_t carried = body.parameters.size() - 2;
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      for (const Node& inner : body.nodes) visit_node(inner);
      for (size_t i = 0; i < carried; ++i) {
        const Value& parameter = body.parameters[2 + i];
        const Dependence before = of(parameter);
        define(parameter, join({parameter, body.results[1 + i]}));
        has_changed |= of(parameter) != before;
      }
    }
    if (!is_shared(body.results[0])) return;
    for (size_t i = 0; i < carried; ++i) define(node.outputs[i], of(body.parameters[2 + i]));
    for (size_t i = carried; i < node.outputs.size(); ++i) {
      const Dependence element = of(body.results[1 + i]);
      if (const Atom* trips = node.outputs[i].shape()[0].atom()) varying_.erase(trips->id);
      define(node.outputs[i],
             {element.kind, element.axis + 1, element.inner, element.uniform << 1});
    }
  }

  /// Whether `root` reads only shared values and the elements of `row`, if there is one, and is the
  /// same formula wherever that row lies. `variables` are replaced first.
  bool keeps_to_row(const Expr& root, const DimMap<Dim>& variables,
                    const std::optional<Dim>& row) const {
    const auto rewritten = [&](const Dim& dim) { return substitute(renamed(dim), variables); };
    const auto is_free = [&](const Dim& dim) {
      return is_fixed(dim) && !(row && dim.depends_on(*row));
    };
    const auto is_in_row = [&](const Expr& coordinate, const Dim& inner) {
      if (!row || !coordinate.index()) return false;
      const Dim index = rewritten(*coordinate.index());
      const Dim outer = floor_div(floor_div(index, inner), rows_);
      const Dim within = index - (outer * rows_ + *row) * inner;
      return mod(floor_div(index, inner), rows_) == *row && is_free(outer) && is_free(within);
    };
    std::unordered_set<uint64_t> seen;
    for (std::vector<Expr> pending{root}; !pending.empty();) {
      const Expr expr = pending.back();
      pending.pop_back();
      if (!seen.insert(expr->hash).second) continue;
      if (expr.op() == Op::Index && !is_free(rewritten(expr->index))) return false;
      for (const Range& range : expr->ranges) {
        if (!is_free(rewritten(range.begin)) || !is_free(rewritten(range.end))) return false;
      }
      if (expr.op() != Op::Load) {
        append(pending, expr->operands);
        continue;
      }
      const Dependence source = of(expr->source);
      if (source.kind == Kind::Mixed) return false;
      if (source.kind == Kind::ByRow && !is_in_row(expr[source.axis], source.inner)) return false;
      for (size_t axis = 0; axis < expr->source.rank(); ++axis) {
        const bool is_settled =
            source.kind == Kind::ByRow ? axis == source.axis : source.is_uniform(axis);
        if (!is_settled) pending.push_back(expr[axis]);
      }
      pending.push_back(mask_of(expr));
    }
    return true;
  }

  Dependence of_compute(const Compute& compute) const {
    const Coordinates& coordinates = compute.stores[0].coordinates;
    if (keeps_to_row(compute.body(), {}, {})) {
      Dependence found{Kind::Shared};
      for (size_t axis = 0; axis < std::min(coordinates.size(), found.uniform.size()); ++axis)
        found.uniform[axis] =
            coordinates[axis].is_constant() || keeps_to_row(compute.body(), {}, coordinates[axis]);
      return found;
    }
    // An axis may be the rows merged with others, before or after them.
    for (size_t axis = 0; axis < coordinates.size(); ++axis) {
      const std::optional<Dim> rest = exact_div(renamed(compute.output().shape()[axis]), rows_);
      if (!rest || !is_fixed(*rest) || coordinates[axis].is_constant()) continue;
      const Dim row = Dim::variable(rows_);
      const Dim other = make_coordinates({*rest}).front();
      if (keeps_to_row(compute.body(), {{coordinates[axis], row * *rest + other}}, row))
        return {Kind::ByRow, axis, *rest};
      if (keeps_to_row(compute.body(), {{coordinates[axis], other * rows_ + row}}, row))
        return {Kind::ByRow, axis, 1};
    }
    return {};
  }

  /// What the `values` have in common: one layout of rows, which the shared ones do not vary along.
  Dependence join(const std::vector<Value>& values) const {
    const auto by_row =
        std::ranges::find(values, Kind::ByRow, [&](const Value& x) { return of(x).kind; });
    if (by_row == values.end()) {
      Dependence shared{.kind = Kind::Shared, .uniform = std::bitset<64>().set()};
      for (const Value& x : values) {
        if (of(x).kind == Kind::Mixed) return {};
        shared.uniform &= of(x).uniform;
      }
      return shared;
    }
    const Dependence first = of(*by_row);
    const auto fits = [&](const Value& x) {
      const Dependence own = of(x);
      if (own.kind == Kind::ByRow) return own.axis == first.axis && own.inner == first.inner;
      return own.is_uniform(first.axis) ||
             (own.kind == Kind::Shared && (!x || x.rank() < by_row->rank()));
    };
    return std::ranges::all_of(values, fits) ? first : Dependence{};
  }

  Dependence of_concat(const Node& node, size_t axis) const {
    for (const Value& part : node.inputs) {
      if (!is_fixed(part.shape()[axis])) return {};
    }
    Dependence found = join(node.inputs);
    found.uniform.reset(axis);
    return found.kind == Kind::ByRow && found.axis == axis ? Dependence{} : found;
  }

  Dependence of_call(const Node& node, std::string_view routine) const {
    Dependence found = join(node.inputs);
    if (found.kind != Kind::ByRow) return {};
    for (const auto& [name, axes] : kMappingRoutines) {
      const auto maps_over_rows = [&](const Value& x) {
        return of(x).kind != Kind::ByRow || found.axis + axes < x.rank();
      };
      if (routine.starts_with(name) && std::ranges::all_of(node.inputs, maps_over_rows))
        return found;
    }
    return {};
  }

  /// Where a Strip's stages find a row: an index, with `in_block_` for each stage's own variable.
  struct Place {
    Dim index;
    VariableSet variables;  ///< As the stages spell them.

    bool moves(const Dim& other) const {
      return std::ranges::find_first_of(other.variables(), variables) != other.variables().end();
    }
  };

  Dim in_any_stage(const Compute& stage, Dim index) const {
    for (const Dim& axis : stage.axes) index = substitute(index, {{axis, in_block_}});
    return index;
  }

  /// There is none unless all the stages agree, whatever the step.
  std::optional<Place> find_place(const Strip& strip, const std::vector<Value>& inputs) const {
    std::optional<Place> place;
    for (const Compute& stage : strip.stages) {
      for (const Expr& load : stage.loads()) {
        const Dependence source = of(load->source);
        if (!contains(inputs, load->source) || source.kind == Kind::Shared) continue;
        if (source.kind == Kind::Mixed || !has_rows_on(load->source, source.axis)) return {};
        const std::optional<Dim> index = load[source.axis].index();
        if (!index || (strip.step && index->depends_on(*strip.step))) return {};
        if (!place) place = Place{in_any_stage(stage, *index)};
        if (place->index != in_any_stage(stage, *index)) return {};
        place->variables = unite(place->variables, index->variables());
      }
    }
    return place;
  }

  /// Whether `load` gives each row its own element of a shared value.
  bool differs_by_place(const Expr& load, const Place& place) const {
    const Dependence source = of(load->source);
    for (size_t axis = 0; source.kind == Kind::Shared && axis < load->source.rank(); ++axis) {
      if (!source.is_uniform(axis) && place.moves(load[axis].index().value_or(0))) return true;
    }
    return false;
  }

  /// The importer's Strips, such as recurrent networks and forests, give each task a block of rows
  /// that its locals keep apart. So it is enough to follow what goes in and what comes out.
  void visit_strip(const Node& node, const Strip& strip) {
    const std::optional<Place> place = find_place(strip, node.reads());
    if (!place) return;
    for (const Compute& stage : strip.stages) {
      for (const Expr& load : stage.loads()) {
        if (differs_by_place(load, *place)) return;
      }
    }
    for (const Compute& stage : strip.stages) {
      for (const Store& store : stage.stores) {
        for (size_t axis = 0; axis < store.coordinates.size(); ++axis) {
          const Dim& index = store.coordinates[axis];
          if (place->moves(index) && place->index == in_any_stage(stage, index) &&
              has_rows_on(store.target, axis))
            define(store.target, {Kind::ByRow, axis});
        }
      }
    }
  }

  Dim in_block_ = Dim::variable(kMaxExtent);
  Dim rows_ = Dim::symbol("rows", {1, INT32_MAX});
  DimMap<Dim> renamed_;                   ///< Each parameter's number of rows, as `rows_`.
  std::unordered_set<uint64_t> varying_;  ///< Symbols that depend on the batch.
  ValueMap<Dependence> values_;
};

}  // namespace

std::vector<size_t> independent_outputs(const Graph& graph) {
  const RowAnalysis analysis(graph);
  std::vector<size_t> positions;
  for (size_t position = 0; position < graph.results.size(); ++position) {
    if (analysis.is_independent(graph.results[position])) positions.push_back(position);
  }
  return positions;
}

}  // namespace oj
