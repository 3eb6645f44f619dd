// Adding nodes, and keeping track of what has been checked about sizes.
#include "core/onnx/build/builder.h"

#include "core/onnx/build/half_floats.h"
#include "core/onnx/build/indices.h"
#include "core/runtime/executor.h"

namespace oj {
namespace {

// Each demand can double the number of variants, and takes a compile of its own in the first run.
constexpr int kFewDemands = 4;

/// Whether `part` is `min(whole, limit)`, so that if either is 1, both are.
bool is_capped(const Dim& part, const Dim& whole) {
  const Atom* atom = part.atom();
  return atom != nullptr && atom->kind == Atom::Kind::Min && atom->a == whole &&
         atom->b.range().low > 1;
}

Dim count_flops(const Compute& compute) {
  const std::optional<Expr> dot = compute.dot();
  if (!dot) return 0;
  Dim flops = 2 * product(extents_of(compute.axes));
  for (const Range& range : (*dot)->ranges) flops *= range.variable.extent();
  return flops;
}

}  // namespace

Builder Builder::nested() const {
  Builder inner(context_);
  inner.outer_ = this;
  inner.origin_ = {origin_.node, origin_.site + "'"};
  return inner;
}

Dim Builder::simplify(const Dim& dim) const {
  return substitute(outer_ == nullptr ? dim : outer_->simplify(dim), equalities_);
}

bool Builder::has_checked(const Dim& condition) const {
  return checked_.contains(condition.hash()) ||
         (outer_ != nullptr && outer_->has_checked(condition));
}

Array Builder::constant(const Tensor& tensor) {
  return {*this, Value::constant(tensor.interned_in(context_.strings))};
}

Array Builder::from_dims(const Shape& dims) {
  return from_elements(DType::I64, {std::ssize(dims)}, {dims.begin(), dims.end()});
}

Array Builder::compute(DType dtype, const Shape& shape,
                       FunctionRef<Expr(const Coordinates&)> element) {
  for (const Dim& dim : shape) {
    check(is_less_equal(0, dim), "the result would have an axis of size {}", {dim});
  }
  return add(Compute::of(Value(dtype, shape), element));
}

Array Builder::add(Compute compute) {
  if (const DType dtype = compute.output().dtype(); would_round(compute)) {
    const Value wide(DType::F32, compute.output().shape());
    for (Store& store : compute.stores) store.target = wide;
    return unrounded(add(std::move(compute)).value(), dtype);
  }
  if (auto folded = fold_formulas(compute)) return *folded;
  if (auto folded = fold_constant(compute)) return *folded;
  return add(Node{.operation = std::move(compute)}).front();
}

std::vector<Array> Builder::add(Node node) {
  if (node.as<Concat>() == nullptr && node.as<Call>() == nullptr) {
    for (Value& input : node.inputs) input = rounded({*this, input}).value();
  }
  const auto* strip = node.as<Strip>();
  const Dim repeats = strip == nullptr ? 1 : product(extents_of(strip->loops()));
  for (const Compute& stage : node.stages()) node.flops += repeats * count_flops(stage);
  node.origins = {origin_.node};
  const std::vector<Value> outputs = node.writes();
  std::erase_if(unknown_sizes_, [&](const Dim& size) {
    const auto has_it = [&](const Value& output) { return contains(output.shape(), size); };
    if (std::ranges::none_of(node.outputs, has_it)) return false;
    node.symbols.push_back(size);
    return true;
  });
  graph_.nodes.push_back(std::move(node));
  return map_to_vector(outputs, [&](const Value& output) { return Array(*this, output); });
}

std::vector<Array> Builder::call(std::string routine, Attributes attributes,
                                 const std::vector<Array>& inputs,
                                 const std::vector<Type>& outputs) {
  // A string attribute keeps a table of its own, so that it can be stored without the model's.
  for (auto& [name, tensor] : attributes) {
    tensor = tensor.clone().interned_in(std::make_shared<StringTable>());
  }
  const std::optional<DType> half = unrounded_through(routine, inputs, outputs);
  Node node{.operation = Call{std::move(routine), std::move(attributes)}};
  for (const Array& input : inputs) {
    const bool must_widen = input && input.dtype() == half && !input.is_unrounded();
    node.inputs.push_back((must_widen ? widened(input) : half ? input : rounded(input)).value());
  }
  for (const Type& type : outputs) {
    node.outputs.push_back(type.dtype == half
                               ? unrounded(Value(with_dtype(type, DType::F32)), *half).value()
                               : Value(type));
  }
  return add(std::move(node));
}

Dim Builder::unknown_size() { return unknown_sizes_.emplace_back(Dim::symbol("")); }

Tensor Builder::demand(const Array& array) {
  if (std::optional<Tensor> steady = demand_if_steady(array)) return *steady;
  unsupported("a value that fixes a rank or an axis changes during the run");
}

std::optional<Tensor> Builder::demand_if_steady(const Array& array) {
  if (std::optional<Tensor> known = constant_value(array)) return known;
  return demand_at_run_time(array);
}

std::optional<Tensor> Builder::demand_at_run_time(const Array& array) {
  if (array.dtype() == DType::String) unsupported("a string that has to be constant is not");
  ++context_.demands;
  const std::string site = next_site();
  const auto fact = context_.facts.find(site);
  const bool is_known = fact != context_.facts.end();
  if (is_known && !fact->second) return std::nullopt;
  add(Node{.operation = Demand{site, is_known ? fact->second : Tensor()},
           .inputs = {array.value()}});
  if (!is_known) throw LoweringStops{};
  return fact->second;
}

bool Builder::prefers_variants(const Shape& sizes) const {
  const auto is_from_data = [&](const Dim& size) {
    return any_leaf(size, [&](const Atom& leaf) { return leaf.id > context_.last_input_symbol; });
  };
  return context_.demands < kFewDemands && std::ranges::none_of(sizes, is_from_data);
}

bool Builder::assume(const Dim& condition, std::string fault) {
  const Dim simplified = simplify(condition);
  if (simplified.range().low > 0 || has_checked(simplified)) return true;
  if (simplified == 0 || context_.facts.contains(kUnusualSizes)) return false;
  checked_.insert(simplified.hash());
  add(Node{.operation = Check{simplified, std::move(fault), {}, /*is_assumption=*/true}});
  return true;
}

void Builder::check(const Dim& condition, std::string message, std::vector<Dim> shown) {
  const Dim simplified = simplify(condition);
  if (simplified == 0) throw Error(ErrorKind::InvalidModel, fill_in(std::move(message), shown));
  if (simplified.range().low > 0 || has_checked(simplified)) return;
  checked_.insert(simplified.hash());
  add(Node{.operation = Check{simplified, std::move(message), std::move(shown)}});
}

Dim Builder::require_equal(const Dim& a, const Dim& b, std::string_view what) {
  if (!are_equal(a, b)) {
    check(is_equal(a, b), std::string(what) + " must be {}, but is {}", {b, a});
    assume_equal(simplify(a), simplify(b));
  }
  return simplify(a);
}

// Only an atom can be replaced, and only by something that comes before it in the canonical order,
// so that replacing ends.
void Builder::assume_equal(const Dim& a, const Dim& b) {
  const Dim difference = a - b;
  if (difference.is_constant()) return;
  const Term& last = difference.terms().back();
  if (last.factors.size() != 1 || std::abs(last.coefficient) != 1) return;
  const Dim atom(last.factors.front());
  if (!coefficient_of(difference, atom)) return;
  const DimMap<Dim> equality{{atom, atom - difference * last.coefficient}};
  if (any_leaf(atom,
               [&](const Atom& leaf) { return symbols_in_replacements_.contains(leaf.id); })) {
    for (auto& [known, replacement] : equalities_) replacement = substitute(replacement, equality);
  }
  any_leaf(equality.at(atom), [&](const Atom& leaf) {
    symbols_in_replacements_.insert(leaf.id);
    return false;
  });
  equalities_.insert(equality.begin(), equality.end());
}

Dim Builder::broadcast(const Dim& a, const Dim& b, const Shape& left, const Shape& right) {
  if (b == 1 || absorbs(a, b)) return a;
  if (a == 1 || absorbs(b, a)) return b;
  const auto holes = [](const Shape& shape) {
    return bracketed(std::vector<std::string>(shape.size(), "{}"));
  };
  const std::string message =
      format("shapes {} and {} do not broadcast", holes(left), holes(right));
  const auto never_one = [](const Dim& dim) { return is_equal(dim, 1) == 0; };
  if (is_capped(a, b) || is_capped(b, a) || (never_one(a) && never_one(b))) {
    check(is_equal(a, b), message, concatenated(left, right));
    assume_equal(a, b);
    return simplify(a);
  }
  check(max(is_equal(a, b), max(is_equal(a, 1), is_equal(b, 1))), message,
        concatenated(left, right));
  return oj::broadcast(a, b);
}

Shape Builder::broadcast(const Shape& a, const Shape& b) {
  Shape result(std::max(a.size(), b.size()));
  for (size_t back = 1; back <= result.size(); ++back) {
    const auto from_end = [&](const Shape& shape) {
      return back <= shape.size() ? simplify(shape[shape.size() - back]) : 1;
    };
    result[result.size() - back] = broadcast(from_end(a), from_end(b), a, b);
  }
  return result;
}

Expr Builder::require(const Expr& condition, const Expr& value, std::string_view fault) const {
  if (condition.is(1)) return value;
  return oj::require(condition, value, format("{}: {}", origin_.node, fault));
}

Expr Builder::require_index(const Expr& index, const Dim& extent, const Expr& value,
                            const Expr& mask) const {
  const Expr wide = cast(index, DType::I64);
  const bool counts_back = wide.op() == Op::Select && wide.same_as(from_start(wide[2], extent));
  return oj::require_index(in_range(wide, extent) | ~mask, value,
                           format("{}: an index is out of range", origin_.node),
                           counts_back ? wide[2] : wide, counts_back ? -extent : 0, extent - 1);
}

Expr Builder::string(std::string_view text) { return context_.strings->intern(text); }

Array Builder::refine(const Value& value) {
  Array array(*this, value);
  if (!value || !value.type().is_tensor()) return array;
  const Shape shape = map_to_vector(value.shape(), [&](const Dim& dim) { return simplify(dim); });
  if (shape == value.shape() || value.dtype() == DType::C128) return array;
  Value& refined = refined_[value];
  if (!refined || refined.shape() != shape) {
    refined =
        compute(array.dtype(), shape, [&](const Coordinates& i) { return array.at(i); }).value();
  }
  return {*this, refined};
}

}  // namespace oj
