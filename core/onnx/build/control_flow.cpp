#include "core/onnx/build/control_flow.h"

#include "core/onnx/build/bounds.h"
#include "core/onnx/build/ranks.h"

namespace oj {
namespace {

/// Stands for a size that differs from one branch or iteration to another.
const Dim kVaries = -1;

// A tensor that can have more ranks than this counts as having any.
constexpr size_t kMostAlternatives = 5;
constexpr int64_t kLongestList = 16;

/// `type` as a value that is not a plain tensor would describe it.
Type loosened(Type type) {
  if (!type.is_tensor()) return type;
  type.kind = Type::Kind::Unranked;
  type.element_shape =
      map_to_vector(type.shape, [](const Dim& dim) { return dim.constant().value_or(-1); });
  type.shape.clear();
  return type;
}

/// A shape for each rank that the tensors of `type` can have, by rank. Empty if they are not known.
std::vector<Extents> shapes_of(const Type& type) {
  return type.element_shape ? std::vector<Extents>{*type.element_shape} : type.alternatives;
}

/// Has `type` cover the tensors of `other` too. It keeps a shape for each rank; and if
/// `tells_lengths`, for each length of a short vector of integers, which may be a shape itself.
void merge_elements(Type& type, const Type& other, bool tells_lengths = false) {
  if (other.is_empty) return;
  const std::vector<Extents> added = shapes_of(other);
  const std::vector<Extents> own = std::exchange(type.is_empty, false) ? added : shapes_of(type);
  std::map<std::pair<size_t, int64_t>, Extents> merged;
  for (const Extents& shape :
       own.empty() || added.empty() ? std::vector<Extents>() : concatenated(own, added)) {
    const bool is_list = tells_lengths && is_integer(type.dtype) && shape.size() == 1 &&
                         shape.front() >= 0 && shape.front() <= kLongestList;
    Extents& peer = merged.try_emplace({shape.size(), is_list ? shape.front() : kInt64Max}, shape)
                        .first->second;
    std::ranges::transform(peer, shape, peer.begin(),
                           [](int64_t a, int64_t b) { return a == b ? a : -1; });
  }
  if (tells_lengths && merged.size() > kMostAlternatives) return merge_elements(type, other);
  type.element_shape.reset();
  type.alternatives.clear();
  if (merged.size() == 1) {
    type.element_shape = merged.begin()->second;
  } else if (merged.size() <= kMostAlternatives) {
    for (const auto& [key, shape] : merged) type.alternatives.push_back(shape);
  }
}

/// The most exact type that covers both.
Type merge(const Type& a, const Type& b, bool tells_lengths = false) {
  Type merged = loosened(a);
  if (a.dtype != b.dtype || merged.kind != loosened(b).kind) {
    invalid_model("a value is {} on one path, but {} on another", a, b);
  }
  merged.optional |= b.optional;
  merge_elements(merged, loosened(b), tells_lengths);
  if (!a.is_tensor() || !b.is_tensor() || !merged.element_shape) return merged;
  merged = a;
  for (size_t axis = 0; axis < a.shape.size(); ++axis) {
    if (a.shape[axis] != b.shape[axis]) merged.shape[axis] = kVaries;
  }
  return merged;
}

/// `type` with a new symbol for each size that varies.
Type instantiate(Type type, FunctionRef<Dim()> new_symbol) {
  for (Dim& dim : type.shape) {
    if (dim == kVaries) dim = new_symbol();
  }
  return type;
}

/// A lowered branch or loop body.
struct Body {
  Graph graph;
  std::vector<Type> results;  ///< Their types, without the body's own symbols.
};

Body lower_body(Builder& outer, const Subgraph& source, const std::vector<Type>& parameters) {
  // Symbols are numbered as they are made, so those after this one are the body's own.
  const uint64_t first_own = Dim::symbol("").atom()->id;
  Builder builder = outer.nested();
  Graph& graph = builder.graph();
  const auto arguments = map_to_vector(parameters, [&](const Type& type) {
    const Type own = instantiate(type, [&] { return graph.symbols.emplace_back(Dim::symbol("")); });
    return Array(builder, graph.parameters.emplace_back(own));
  });
  Body body;
  try {
    for (const Array& result : source.lower(builder, arguments)) {
      graph.results.push_back(builder.rounded(result).value());
      for (Dim& dim : body.results.emplace_back(result.type()).shape) {
        if (any_leaf(dim, [&](const Atom& leaf) { return leaf.id > first_own; })) dim = kVaries;
      }
    }
  } catch (const LoweringStops&) {
    graph.stops = true;
  }
  body.graph = std::move(graph);
  return body;
}

/// Exporters leave in branches that make no sense for the shapes at hand, and that never run.
Body lower_branch(Builder& builder, const Subgraph& source, std::optional<Error>& failure) {
  try {
    return lower_body(builder, source, {});
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::InvalidModel) throw;
    if (failure) throw Error(*failure);
    failure = error;
    const Node check{.operation = Check{0, error.what()}, .origins = {builder.origin().node}};
    return {.graph = {.nodes = {check}, .stops = true}};
  }
}

std::vector<Array> add_control(Builder& builder, Node node, const std::vector<Type>& outputs) {
  for (const Type& type : outputs)
    node.outputs.emplace_back(instantiate(type, [&] { return builder.unknown_size(); }));
  return builder.add(std::move(node));
}

Value scalar(const Array& array, DType dtype) {
  if (!array) return {};
  const Type flat{.dtype = array.dtype(), .element_shape = Extents{-1}};
  const Array ranked = array.type().is_tensor() ? array : extract_tensor("flatten", {array}, flat);
  return array.builder()
      .compute(dtype, {}, [&](const Coordinates&) { return ranked.item(); })
      .value();
}

Type stacked(const Type& element) {
  if (!element.alternatives.empty()) {
    // After no trips it is an empty vector.
    Type stack{.kind = Type::Kind::Unranked, .dtype = element.dtype, .element_shape = Extents{-1}};
    Type filled = element;
    for (Extents& sizes : filled.alternatives) sizes.insert(sizes.begin(), -1);
    merge_elements(stack, filled);
    return stack;
  }
  Shape shape{kVaries};
  append(shape, element.is_tensor()
                    ? element.shape
                    : Shape(element.element_shape.value_or(Extents{}).size(), kVaries));
  return Type::tensor(element.dtype, std::move(shape));
}

/// `arrays` with those of `fixed` that are present put in at their own places, counted from
/// `start`.
std::vector<Array> with_fixed(Builder& builder, std::vector<Array> arrays, size_t start,
                              const std::vector<Array>& fixed) {
  for (size_t i = 0; i < fixed.size(); ++i) {
    if (fixed[i]) arrays.insert(arrays.begin() + start + i, builder.refine(fixed[i].value()));
  }
  return arrays;
}

/// The converse of `with_fixed`.
template <typename Item>
std::vector<Item> without_fixed(std::vector<Item> items, size_t start,
                                const std::vector<Array>& fixed) {
  for (size_t i = fixed.size(); i-- > 0;) {
    if (fixed[i]) items.erase(items.begin() + start + i);
  }
  return items;
}

/// `body`, reading from outside the carried values that `fixed` has.
Subgraph reading_from_outside(const Subgraph& body, const std::vector<Array>& fixed) {
  Subgraph shorter{.declared_outputs = without_fixed(body.declared_outputs, 1, fixed)};
  shorter.lower = [&](Builder& inner, const std::vector<Array>& arguments) {
    return without_fixed(body.lower(inner, with_fixed(inner, arguments, 2, fixed)), 1, fixed);
  };
  return shorter;
}

/// For each carried value, its initial value if `body` only hands it on, or else nothing.
std::vector<Array> handed_on(const Subgraph& body, std::vector<Array> initial) {
  for (size_t i = 0; i < initial.size(); ++i) {
    const auto source = body.passed_on.find(i + 1);
    if (source == body.passed_on.end() || source->second != i + 2) initial[i] = {};
  }
  return initial;
}

/// `type`, made as general as `settled` has been found to need. Its own sizes may be newer.
Type generalized(Type type, const Type& settled) {
  if (!settled.is_tensor()) return merge(type, settled);
  for (size_t axis = 0; axis < std::min(type.shape.size(), settled.shape.size()); ++axis) {
    if (settled.shape[axis] == kVaries) type.shape[axis] = kVaries;
  }
  return type;
}

/// Lowers a loop's body until the `carried` types, which it widens, cover those that it gives.
///
/// An inner loop starts from the types that it came to the last time, or else nested loops would
/// take exponential time. The limit on nodes counts the rounds that this spares all the same, so
/// that it does not depend on the order in which types settle.
Body settle(Builder& builder, const Subgraph& source, std::vector<Type>& carried) {
  ModelContext::SettledLoop& settled = builder.context().settled_loops[builder.next_site()];
  for (size_t i = 0; i < carried.size() && settled.carried.size() == carried.size(); ++i)
    carried[i] = generalized(carried[i], settled.carried[i]);
  Bounds& bounds = *builder.context().bounds;
  for (int round = 1;; ++round) {
    const std::vector<Type> assumed = carried;
    const int64_t nodes_before = bounds.nodes();
    Body body = lower_body(
        builder, source,
        concatenated({Type::tensor(DType::I64, {}), Type::tensor(DType::Bool, {})}, carried));
    for (size_t i = 0; i < carried.size() && !body.graph.stops; ++i)
      carried[i] = merge(carried[i], body.results[i + 1]);
    if (carried != assumed) continue;
    settled = {carried, std::max(round, settled.rounds)};
    bounds.count_nodes((settled.rounds - round) * (bounds.nodes() - nodes_before));
    return body;
  }
}

}  // namespace

Type with_element(Type container, const Type& element) {
  if (container.dtype != element.dtype || element.kind == Type::Kind::Sequence ||
      element.optional) {
    invalid_model("{} cannot hold {}", container, element);
  }
  container.key_dtype = element.key_dtype;
  merge_elements(container, loosened(element));
  return container;
}

std::vector<Array> build_if(const Array& condition, const Subgraph& then_body,
                            const Subgraph& else_body, bool tells_lengths) {
  Builder& builder = condition.builder();
  const Value test = scalar(condition, DType::Bool);
  const std::optional<Shape> of_sizes = builder.known_sizes({builder, test});
  if (of_sizes && of_sizes->front().is_constant())
    return (of_sizes->front() != 0 ? then_body : else_body).lower(builder, {});

  std::optional<Error> failure;
  Body first = lower_branch(builder, then_body, failure);
  Body second = lower_branch(builder, else_body, failure);
  const bool never_ends = first.graph.stops && second.graph.stops;
  std::vector<Type> types = first.graph.stops ? second.results : first.results;
  if (!first.graph.stops && !second.graph.stops) {
    if (second.results.size() != types.size())
      invalid_model("the branches have different numbers of outputs");
    const bool takes_variants = of_sizes && builder.prefers_variants(*of_sizes);
    for (size_t i = 0; i < types.size(); ++i) {
      const bool are_ranked = types[i].is_tensor() && second.results[i].is_tensor();
      types[i] = merge(types[i], second.results[i], tells_lengths);
      if (takes_variants && are_ranked) types[i].alternatives.clear();
    }
  }
  Node node{.operation = If{},
            .inputs = {test},
            .bodies = {std::move(first.graph), std::move(second.graph)}};
  std::vector<Array> results = add_control(builder, std::move(node), types);
  if (never_ends) throw LoweringStops{};
  return results;
}

std::vector<Array> build_loop(Builder& builder, const Array& trips, const Array& condition,
                              const std::vector<Array>& initial, const Subgraph& source) {
  // TensorFlow carries a recurrent layer's weights. Treating them as constants lets us pack them
  // once.
  const std::vector<Array> fixed = handed_on(source, initial);
  if (const auto changing = without_fixed(initial, 0, fixed); changing.size() < initial.size()) {
    const Subgraph shorter = reading_from_outside(source, fixed);
    return with_fixed(builder, build_loop(builder, trips, condition, changing, shorter), 0, fixed);
  }
  Node node{.operation = Loop{},
            .inputs = {scalar(trips, DType::I64), scalar(condition, DType::Bool)}};
  std::vector<Type> carried;
  for (const Array& value : initial) {
    if (!value) invalid_model("a carried value is missing");
    node.inputs.push_back(value.value());
    carried.push_back(value.type());
  }
  Subgraph checked = source;
  checked.lower = [&](Builder& inner, const std::vector<Array>& arguments) {
    std::vector<Array> results = source.lower(inner, arguments);
    if (results.size() <= carried.size())
      invalid_model("the body must give a condition and {} carried values", carried.size());
    results.front() = {inner, scalar(results.front(), DType::Bool)};
    for (Array& scanned : std::span(results).subspan(1 + carried.size())) {
      if (!has_several_ranks(scanned)) scanned = with_rank(scanned);
    }
    return results;
  };

  Body body = settle(builder, checked, carried);
  const bool body_stops = body.graph.stops;
  std::vector<Type> types = carried;
  for (const Type& element :
       subrange(body_stops ? source.declared_outputs : body.results, 1 + carried.size())) {
    types.push_back(stacked(element));
  }
  node.bodies = {std::move(body.graph)};
  std::vector<Array> results = add_control(builder, std::move(node), types);
  // These types are right only if the loop makes no trip, so what follows waits for such a run.
  if (body_stops) builder.await_run();
  return results;
}

}  // namespace oj
