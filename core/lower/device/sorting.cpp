#include "core/lower/device/sorting.h"

namespace oj {
namespace {

// No device holds a row with more than 2 to the power of this many keys.
constexpr int kMostLevels = 36;

// Up to this many of the smallest keys are found one by one, rather than by sorting.
constexpr int64_t kMostSelected = 64;

/// Σ weight(level) over the levels of a binary tree with `leaves`, from 1 on.
Dim sum_over_levels(const Dim& leaves, FunctionRef<int(int)> weight) {
  Dim sum;
  for (int level = 1; level <= kMostLevels; ++level)
    sum += is_less(int64_t{1} << (level - 1), leaves) * weight(level);
  return sum;
}

Expr element_at(const Value& value, const Dim& position) {
  return load_at(value, unflatten(position, value.shape()));
}

/// `value` with another shape. The scheduler makes it an alias.
Value reshaped(const Value& value, const Shape& shape, std::vector<Operation>& steps) {
  const Compute copy = Compute::of(Value(value.dtype(), shape), [&](const Coordinates& i) {
    return element_at(value, flatten(i, shape));
  });
  steps.emplace_back(copy);
  return copy.output();
}

/// For each pass of a bitonic network, the bits in which an element and its partner differ. Each
/// pair is put in rising order, so a row needs no padding. The first pass only fills the buffers.
Value partner_masks() {
  std::vector<int64_t> masks{0};
  for (int level = 1; level <= kMostLevels; ++level) {
    masks.push_back((int64_t{1} << level) - 1);
    for (int bit = level - 2; bit >= 0; --bit) masks.push_back(int64_t{1} << bit);
  }
  const Tensor tensor = Tensor::uninitialized(DType::I64, {std::ssize(masks)});
  std::ranges::copy(masks, tensor.data<int64_t>());
  return Value::constant(tensor);
}

/// Fills each row of `order` with the indices of the smallest of that row of `keys`, by sorting it.
/// Equal keys keep their order.
Strip sort_rows(const Value& keys, const Value& order) {
  const Dim& length = keys.shape()[1];
  const Dim passes = sum_over_levels(length, [](int level) { return level; }) + 1;
  const Dim row = Dim::variable(keys.shape()[0]);
  const Dim pass = Dim::variable(passes);
  const Dim i = Dim::variable(length);
  const Value pairs(DType::I64,
                    {2, 2, length});  // By the pass's parity: the keys, and the indices.
  const Expr has_begun = Expr(pass) > 0;
  const auto before = [&](int part, const Expr& place) {
    const Expr first = part == 0 ? load(keys, {row, place}, ~has_begun) : place;
    return select(has_begun, load(pairs, {mod(pass + 1, 2), part, place}, has_begun), first);
  };
  const Expr flipped = Expr(i) ^ load_at(partner_masks(), {pass});
  const Expr partner = select(flipped < length, flipped, i);
  const Expr partner_is_less =
      (before(0, partner) < before(0, i)) |
      (equal(before(0, partner), before(0, i)) & (before(1, partner) < before(1, i)));
  const Expr swaps = select(Expr(i) < partner, partner_is_less, ~partner_is_less);
  const auto after = [&](int part) {
    return select(swaps, before(part, partner), before(part, i));
  };
  const Expr is_wanted = (Expr(passes) <= pass + 1) & (Expr(i) < order.shape()[1]);
  return {.tasks = {row},
          .step = pass,
          .stages = {{{i},
                      {{pairs, {mod(pass, 2), 0, i}, after(0)},
                       {pairs, {mod(pass, 2), 1, i}, after(1)},
                       {order, {row, i}, after(1), is_wanted}}}},
          .locals = {pairs}};
}

/// The same for few: each step finds the smallest key that comes after the one before.
Strip select_from_rows(const Value& keys, const Value& order) {
  const Dim& length = keys.shape()[1];
  const Dim row = Dim::variable(keys.shape()[0]);
  const Dim step = Dim::variable(order.shape()[1]);
  const Expr has_begun = Expr(step) > 0;
  const Expr last_index = load_at(order, {row, step - 1}, has_begun);
  const Expr last_key = load(keys, {row, last_index}, has_begun);
  const auto least_of = [&](FunctionRef<Expr(const Expr& key, const Dim& index)> candidate) {
    const Dim index = Dim::variable(length);
    const Expr key = load_at(keys, {row, index});
    const Expr is_left =
        ~has_begun | (last_key < key) | (equal(last_key, key) & (last_index < index));
    return reduce(Reduction::Min, {Range::whole(index)},
                  select(is_left, candidate(key, index), kInt64Max));
  };
  const Expr least = least_of([](const Expr& key, const Dim&) { return key; });
  const Expr found = least_of([&](const Expr& key, const Dim& index) {
    return select(equal(key, least), index, kInt64Max);
  });
  return {.tasks = {row}, .step = step, .stages = {{{}, {{order, {row, step}, found}}}}};
}

std::vector<Operation> expand_smallest(const Node& node) {
  const Value& result = node.outputs.front();
  const Dim rows = product(subrange(result.shape(), 0, result.rank() - 1));
  std::vector<Operation> steps;
  const Value keys = reshaped(node.inputs[0], {rows, node.inputs[0].shape().back()}, steps);
  const Value order(DType::I64, {rows, result.shape().back()});
  const bool are_few = order.shape()[1].range().high <= kMostSelected;
  steps.emplace_back(are_few ? select_from_rows(keys, order) : sort_rows(keys, order));
  steps.emplace_back(Compute::of(
      result, [&](const Coordinates& i) { return element_at(order, flatten(i, result.shape())); }));
  return steps;
}

/// How many of the sorted `keys` are at most `key`: a binary search. Its cursor holds the count so
/// far, and in its low bits how many of the count's bits are still open.
Expr count_up_to(const Value& keys, const Expr& key) {
  constexpr int kOpenBits = 6;
  const Dim& length = keys.shape().front();
  const Dim cursor = Dim::variable((length + 1) * (1 << kOpenBits));
  const Expr open = Expr(cursor) & ((1 << kOpenBits) - 1);
  const Expr count = Expr(cursor) >> kOpenBits;
  const Expr more = count + (Expr(1) << open >> 1);
  const Expr exists = (open > 0) & (more <= length);
  const Expr grows = exists & (load(keys, {more - 1}, exists) <= key);
  const Expr next = (select(grows, more, count) << kOpenBits) + max(open - 1, 0);
  const Dim levels = sum_over_levels(length + 1, [](int) { return 1; });
  return follow(cursor, levels, next, kMostLevels) >> kOpenBits;
}

/// The updates are sorted by their offsets. A segmented scan then folds those of one offset into
/// the last of them, and each element of the result looks that one up. So nothing races.
class Scatter {
 public:
  explicit Scatter(const Node& node)
      : node_(node), count_(product(node.inputs[1].shape())), width_(width_of(node).value()) {}

  /// How many elements each offset stands for.
  static std::optional<Dim> width_of(const Node& node) {
    const Dim count = product(node.inputs[1].shape());
    return count == 0 ? std::nullopt : exact_div(product(node.inputs[2].shape()), count);
  }

  static std::string_view reduction_of(const Node& node) {
    return node.as<Call>()->attributes.at("reduction").string_at(0);
  }

  std::vector<Operation> steps() && {
    const Value& data = node_.inputs[0];
    const Dim size = product(data.shape());
    const Value offsets = add({1, count_}, DType::I64, [&](const Coordinates& i) {
      const Expr offset = element_at(node_.inputs[1], i[1]);
      return require(in_range(offset, size - width_ + 1), offset, "an index is out of range");
    });
    const Value order(DType::I64, offsets.shape());
    steps_.emplace_back(sort_rows(offsets, order));
    const Value sorted = add({count_}, DType::I64, [&](const Coordinates& i) {
      return load(offsets, {0, load_at(order, {0, i[0]})});
    });
    const Value given = reshaped(node_.inputs[2], {count_, width_}, steps_);
    const auto update = [&](const Expr& place, const Dim& column, const Expr& mask) {
      return load(given, {load(order, {0, place}, mask), column}, mask);
    };
    const bool overwrites = reduction_of(node_) == "none";
    const Value folded = overwrites ? Value() : scan(sorted, update);
    const Value last =
        add({floor_div(size, max(width_, 1))}, DType::I64, [&](const Coordinates& i) {
          const Expr place = count_up_to(sorted, i[0] * width_) - 1;
          return select(equal(load(sorted, {place}, place >= 0), i[0] * width_), place, -1);
        });
    steps_.emplace_back(Compute::of(node_.outputs.front(), [&](const Coordinates& i) {
      const Coordinates run = unflatten(flatten(i, data.shape()), {last.shape()[0], width_});
      const Expr place = load_at(last, {run[0]});
      const Expr is_hit = place >= 0;
      const Expr old = load_at(data, i);
      return select(is_hit,
                    overwrites ? update(place, run[1], is_hit)
                               : combine(old, load(folded, {place, run[1]}, is_hit)),
                    old);
    }));
    return std::move(steps_);
  }

 private:
  using Update = FunctionRef<Expr(const Expr& place, const Dim& column, const Expr& mask)>;

  Value add(const Shape& shape, DType dtype, FunctionRef<Expr(const Coordinates&)> element) {
    return std::get<Compute>(steps_.emplace_back(Compute::of(Value(dtype, shape), element)))
        .output();
  }

  Expr combine(const Expr& a, const Expr& b) const {
    const std::string_view reduction = reduction_of(node_);
    const bool rises = reduction == "add" || reduction == "max";
    if (a.dtype() == DType::Bool) return rises ? a | b : a & b;
    if (reduction == "add" || reduction == "mul") return rises ? a + b : a * b;
    return rises ? max(a, b) : min(a, b);
  }

  /// Each pass doubles how far back an update has been folded (Hillis and Steele). A task takes a
  /// block of columns.
  Value scan(const Value& sorted, Update update) {
    constexpr int64_t kBlock = 32;
    const DType dtype = node_.inputs[2].dtype();
    const Dim passes = sum_over_levels(count_, [](int) { return 1; }) + 1;
    const Dim block = Dim::variable(ceil_div(width_, kBlock));
    const Dim pass = Dim::variable(passes);
    const Dim i = Dim::variable(count_);
    const Dim within = Dim::variable(min(width_ - block * kBlock, kBlock));
    const Dim column = block * kBlock + within;
    const Value partial(dtype, {2, count_, min(width_, kBlock)});
    Value folded(dtype, {count_, width_});
    const Expr has_begun = Expr(pass) > 0;
    const auto before = [&](const Expr& place, const Expr& mask) {
      return load(partial, {mod(pass + 1, 2), place, within}, mask);
    };
    const Expr back = Expr(i) - (Expr(1) << pass >> 1);
    const Expr exists = has_begun & (back >= 0);
    const Expr joins = exists & equal(load(sorted, {back}, exists), load_at(sorted, {i}));
    const Expr own = select(has_begun, before(i, has_begun), update(i, column, ~has_begun));
    const Expr value = select(joins, combine(before(back, exists), own), own);
    steps_.emplace_back(
        Strip{.tasks = {block},
              .step = pass,
              .stages = {{{i, within},
                          {{partial, {mod(pass, 2), i, within}, value},
                           {folded, {i, column}, value, Expr(passes) <= pass + 1}}}},
              .locals = {partial}});
    return folded;
  }

  const Node& node_;
  Dim count_;
  Dim width_;
  std::vector<Operation> steps_;
};

}  // namespace

bool has_kernels(const Node& node) {
  const auto* call = node.as<Call>();
  if (call == nullptr || !node.symbols.empty()) return false;
  return call->routine == "smallest" || (call->routine == "scatter" && Scatter::width_of(node) &&
                                         Scatter::reduction_of(node) != "mean");
}

void expand_routines(Graph& graph, FunctionRef<bool(const Node&)> wanted) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    for (Graph& body : node.bodies) expand_routines(body, wanted);
    if (!has_kernels(node) || !wanted(node)) {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    const bool sorts = node.as<Call>()->routine == "smallest";
    for (Operation& step : sorts ? expand_smallest(node) : Scatter(node).steps())
      graph.nodes.push_back({.operation = std::move(step), .origins = node.origins});
  }
}

}  // namespace oj
