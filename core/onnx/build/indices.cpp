#include "core/onnx/build/indices.h"

#include <numeric>

namespace oj {
namespace {

Expr order_key(const Expr& x) {
  if (x.dtype() == DType::U64) return cast(x, DType::I64) ^ kInt64Min;
  if (!is_float(x.dtype())) return cast(x, DType::I64);
  const Expr magnitude = bitcast(abs(x), x.dtype() == DType::F32 ? DType::I32 : DType::I64);
  return select(is_nan(x), kInt64Max, cast(select(x < 0, -magnitude, magnitude), DType::I64));
}

/// Keys that lie close together, as labels and the handles of strings do, index a table directly.
std::optional<Array> look_up_densely(const Array& sought, const std::vector<int64_t>& keys) {
  constexpr int64_t kEntriesPerKey = 8;
  constexpr int64_t kFreeEntries = 1024;
  const auto [lowest, highest] = std::ranges::minmax(keys);
  if (lowest < -kMaxExtent || highest > kMaxExtent || keys.size() > INT32_MAX ||
      highest - lowest > kEntriesPerKey * std::ssize(keys) + kFreeEntries)
    return std::nullopt;
  std::vector<int32_t> positions(static_cast<size_t>(highest - lowest + 1), -1);
  for (int32_t position = 0; const int64_t key : keys) positions[key - lowest] = position++;
  const Value table = Value::constant(Tensor::vector(positions));
  const auto look_up = [&, first = lowest, last = highest](const Expr& key) {
    const Expr is_within = (key >= first) & (key <= last);
    return cast(select(is_within, load(table, {key - first}, is_within), -1), DType::I64);
  };
  return map(look_up, sought);
}

}  // namespace

std::vector<Expr> with_index(const Coordinates& coordinates, size_t axis, const Expr& index) {
  return replaced(std::vector<Expr>(coordinates.begin(), coordinates.end()), axis, index);
}

Expr from_start(const Expr& index, const Dim& extent) {
  if (is_float(index.dtype())) invalid_model("indices must be integers, but are {}", index.dtype());
  const Expr wide = cast(index, DType::I64);
  return select(wide < 0, wide + extent, wide);
}

Dim at_least(Builder& builder, const Dim& size, int64_t least, std::string_view what) {
  builder.check(is_less_equal(least, size),
                format("{} must be at least {}, but is {{}}", what, least), {size});
  return max(size, least);
}

Dim read_scalar(Builder& builder, const Expr& formula) {
  const auto element = [&](const Coordinates&) { return formula; };
  return builder.read(builder.compute(DType::I64, {}, element)).front();
}

Array take(const Array& x, size_t axis, const Array& indices) {
  const Shape shape = replaced(x.shape(), axis, indices.size());
  const Array flat = reshape(indices, {indices.size()});
  return x.builder().compute(x.dtype(), shape, [&](const Coordinates& i) {
    return load(x.value(), with_index(i, axis, flat.at({i[axis]})));
  });
}

Array order_keys(const Array& x) {
  if (!has_arithmetic(x.dtype()) && x.dtype() != DType::String) {
    unsupported("elements of type {} have no order", x.dtype());
  }
  return x.builder().compute(DType::I64, x.shape(),
                             [&](const Coordinates& i) { return order_key(x.at(i)); });
}

Array find_among(const Array& x, const Tensor& keys) {
  Builder& builder = x.builder();
  if (keys.size() == 0) {
    return builder.compute(DType::I64, x.shape(), [](const Coordinates&) { return Expr(-1); });
  }
  if (keys.dtype() != x.dtype()) invalid_model("cannot look {} up among {}", x.type(), keys);
  const std::vector<int64_t> known = builder.demand(order_keys(builder.constant(keys))).integers();
  const Array sought_keys = order_keys(x);
  if (const std::optional<Array> found = look_up_densely(sought_keys, known)) return *found;
  std::vector<int64_t> order(known.size());
  std::iota(order.begin(), order.end(), 0);
  const auto key_at = [&](int64_t position) { return known[position]; };
  std::ranges::sort(order, {}, [&](int64_t i) { return std::pair(known[i], i); });
  const Value sorted = Value::constant(Tensor::vector(map_to_vector(order, key_at)));
  const Value positions = Value::constant(Tensor::vector(order));

  // A binary search of a fixed length, for the last key that is not above the one sought.
  const auto search = [&](const Expr& sought) {
    Expr found = 0;
    for (int64_t length = keys.size(); length > 1; length -= length / 2) {
      found = found + select(load(sorted, {found + length / 2}) <= sought, length / 2, 0);
    }
    return select(equal(load(sorted, {found}), sought), load(positions, {found}), -1);
  };
  return map(search, sought_keys);
}

Array scatter(const Array& data, const Array& offsets, const Array& updates,
              const std::string& reduction) {
  if (data.dtype() != updates.dtype()) {
    invalid_model("cannot update {} with {}", data.type(), updates.type());
  }
  const bool reduces = reduction != "none";
  if (reduces &&
      (!has_arithmetic(data.dtype()) || (data.dtype() == DType::Bool && reduction == "mean"))) {
    unsupported("reduction '{}' does not take {}", reduction, data.dtype());
  }
  const Array target = reduces ? widen(data) : data;
  const Array result = data.builder().call("scatter", {{"reduction", Tensor::scalar(reduction)}},
                                           {target, offsets, reduces ? widen(updates) : updates},
                                           {target.type()})[0];
  return cast(result, data.dtype());
}

}  // namespace oj
