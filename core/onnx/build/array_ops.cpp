#include "core/onnx/build/array_ops.h"

#include <numeric>

namespace oj {
namespace {

bool is_known(const Array& array) {
  return array.value().is_constant() || array.builder().context().formulas.contains(array.value());
}

/// The element at `i` of `parts` joined along `axis`, where they start at `starts`.
Expr joined_element(std::span<const Array> parts, std::span<const Dim> starts, size_t axis,
                    Coordinates i, const Expr& mask) {
  if (parts.size() == 1) {
    i[axis] = i[axis] - starts.front();
    return parts.front().at(i, mask);
  }
  const size_t half = parts.size() / 2;
  const Expr in_front = Expr(i[axis]) < starts[half];
  return select(
      in_front, joined_element(parts.first(half), starts, axis, i, mask & in_front),
      joined_element(parts.subspan(half), starts.subspan(half), axis, i, mask & ~in_front));
}

}  // namespace

Array map_all(const std::vector<Array>& arrays, FunctionRef<Expr(const std::vector<Expr>&)> formula,
              DType dtype) {
  Builder& builder = arrays.front().builder();
  Shape shape;
  for (const Array& array : arrays) shape = builder.broadcast(shape, array.shape());
  const Coordinates i = make_coordinates(shape);
  const Expr value =
      formula(map_to_vector(arrays, [&](const Array& x) { return x.broadcast_at(i); }));
  if (dtype == DType::Undefined) {
    const auto model = std::ranges::find(arrays, value.dtype(),
                                         [](const Array& x) { return arithmetic_type(x.dtype()); });
    dtype = model == arrays.end() ? value.dtype() : model->dtype();
  }
  return builder.add(
      Compute{variables_in(i), {{Value(dtype, shape), i, cast(value, arithmetic_type(dtype))}}});
}

Array combine(Op op, const Array& a, const Array& b) {
  return map([&](const Expr& x, const Expr& y) { return binary(op, x, y); }, a, b);
}

Array combine(Op op, const Array& a, const Expr& b) {
  return map([&](const Expr& x) { return binary(op, x, cast(b, x.dtype())); }, a);
}

Array combine(Op op, const Expr& a, const Array& b) {
  return map([&](const Expr& y) { return binary(op, cast(a, y.dtype()), y); }, b);
}

Array apply(Op op, const Array& x) {
  return map([&](const Expr& element) { return unary(op, element); }, x);
}

Array multiply_add(const Array& a, const Array& b, const Array& c) {
  return map([](const Expr& x, const Expr& y, const Expr& z) { return multiply_add(x, y, z); }, a,
             b, c);
}

Array cast(const Array& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  for (const DType type : {x.dtype(), dtype}) {
    if (!has_arithmetic(type))
      unsupported("converting {} to {} is not supported here", x.dtype(), dtype);
  }
  return x.builder().compute(dtype, x.shape(), [&](const Coordinates& i) { return x.at(i); });
}

Array reshape(const Array& x, const Shape& shape) {
  if (shape == x.shape()) return x;
  x.builder().require_equal(product(shape), x.size(), "the number of elements after reshaping");
  // Axes that stay as they are keep their coordinates, which spares the simplifier.
  const Shape& old = x.shape();
  const auto front = static_cast<size_t>(std::ranges::mismatch(old, shape).in1 - old.begin());
  size_t back = 0;
  while (front + back < std::min(old.size(), shape.size()) &&
         old.rbegin()[back] == shape.rbegin()[back])
    ++back;
  const auto middle = [&](const std::vector<Dim>& dims) {
    return subrange(dims, front, dims.size() - back);
  };
  return x.builder().compute(x.dtype(), shape, [&](const Coordinates& i) {
    Coordinates source = subrange(i, 0, front);
    append(source, unflatten(flatten(middle(i), middle(shape)), middle(old)));
    append(source, subrange(i, i.size() - back));
    return x.at(source);
  });
}

Array transpose(const Array& x, const Axes& permutation) {
  const Axes unchanged = axis_range(0, x.rank());
  if (permutation == unchanged) return x;
  if (!std::ranges::is_permutation(permutation, unchanged)) {
    invalid_model("{} is not a permutation of {} axes", bracketed(permutation), x.rank());
  }
  const Shape shape = map_to_vector(permutation, [&](size_t axis) { return x.shape()[axis]; });
  return x.builder().compute(x.dtype(), shape, [&](const Coordinates& i) {
    Coordinates source(i.size());
    for (size_t axis = 0; axis < i.size(); ++axis) source[permutation[axis]] = i[axis];
    return x.at(source);
  });
}

Array move_axis(const Array& x, size_t from, size_t to) {
  Axes permutation = axis_range(0, x.rank());
  permutation.erase(permutation.begin() +
                    static_cast<ptrdiff_t>(x.axis(static_cast<int64_t>(from))));
  permutation.insert(permutation.begin() + static_cast<ptrdiff_t>(x.axis(static_cast<int64_t>(to))),
                     from);
  return transpose(x, permutation);
}

Array expand(const Array& x, const Shape& shape) {
  if (shape == x.shape()) return x;
  Builder& builder = x.builder();
  if (x.rank() > shape.size())
    invalid_model("{} does not broadcast to {}", x.type(), bracketed(shape));
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    const Dim& from = x.shape()[axis];
    const Dim& to = shape[axis + shape.size() - x.rank()];
    if (absorbs(to, from)) continue;
    builder.check(max(is_equal(from, to), is_equal(from, 1)), "size {} does not broadcast to {}",
                  {from, to});
  }
  return builder.compute(x.dtype(), shape, [&](const Coordinates& i) { return x.broadcast_at(i); });
}

Array slice(const Array& x, size_t axis, const Dim& begin, const Dim& length, int64_t step) {
  Shape shape = x.shape();
  if (std::exchange(shape.at(axis), length) == length && begin == 0 && step == 1) return x;
  return x.builder().compute(x.dtype(), shape, [&](Coordinates i) {
    i[axis] = begin + i[axis] * step;
    return x.at(i);
  });
}

Array concat(const std::vector<Array>& parts, size_t axis, const std::optional<Dim>& rows_needed) {
  const Array& first = parts.at(0);
  Builder& builder = first.builder();
  Shape shape = first.shape();
  shape.at(axis) = 0;
  std::vector<Array> filled;
  std::vector<Dim> starts;
  for (const Array& part : parts) {
    if (part.size() == 0 && part.rank() != shape.size()) continue;
    if (part.rank() != shape.size() || part.dtype() != first.dtype()) {
      invalid_model("cannot join {} and {}", first.type(), part.type());
    }
    if (part.shape()[axis] == 0) continue;
    for (size_t other = 0; other < shape.size(); ++other) {
      if (other == axis) continue;
      shape[other] = builder.require_equal(part.shape()[other],
                                           filled.empty() ? part.shape()[other] : shape[other],
                                           format("the size of axis {} of every input", other));
    }
    filled.push_back(part);
    starts.push_back(std::exchange(shape[axis], shape[axis] + part.shape()[axis]));
  }
  if (filled.size() <= 1) return filled.empty() ? first : filled.front();
  if (std::ranges::all_of(filled, is_known)) {
    return builder.compute(first.dtype(), shape, [&](const Coordinates& i) {
      return joined_element(filled, starts, axis, i, true);
    });
  }
  // A graph's output is concatenated in its first part's type, so that a KV cache can grow in
  // place.
  const bool is_unrounded = builder.origin().is_given_out
                                ? filled.front().is_unrounded()
                                : std::ranges::any_of(filled, &Array::is_unrounded);
  const auto stored = [&](const Array& part) {
    if (!is_unrounded) return builder.rounded(part).value();
    return (part.is_unrounded() ? part : widen(part)).value();
  };
  const Value joined(is_unrounded ? DType::F32 : first.dtype(), shape);
  builder.add(Node{.operation = Concat{axis, rows_needed},
                   .inputs = map_to_vector(filled, stored),
                   .outputs = {joined}});
  return is_unrounded ? builder.unrounded(joined, first.dtype()) : Array(builder, joined);
}

Array along_axis(const Array& x, size_t axis, size_t rank) {
  if (axis >= rank) invalid_model("a tensor of rank {} has no axis {}", rank, axis);
  Shape shape(rank - axis, 1);
  shape.front() = x.size();
  return reshape(x, shape);
}

Axes axis_range(size_t begin, size_t end) {
  Axes axes(end - std::min(begin, end));
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

Axes normalize_axes(const std::vector<int64_t>& axes, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  Axes result;
  for (const int64_t axis : axes) {
    if (axis < -count || axis >= count)
      invalid_model("a tensor of rank {} has no axis {}", rank, axis);
    const auto normal = static_cast<size_t>(axis < 0 ? axis + count : axis);
    if (contains(result, normal)) invalid_model("axis {} is listed twice", axis);
    result.push_back(normal);
  }
  return result;
}

Array reduce(Reduction reduction, const Array& x, const Axes& axes, bool keep_dims) {
  Shape shape;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    if (!contains(axes, axis)) shape.push_back(x.shape()[axis]);
    if (contains(axes, axis) && keep_dims) shape.emplace_back(1);
  }
  return x.builder().compute(x.dtype(), shape, [&](const Coordinates& i) {
    Coordinates source = make_coordinates(x.shape());
    Coordinates reduced;
    for (size_t axis = 0, next = 0; axis < x.rank(); ++axis) {
      if (contains(axes, axis)) {
        reduced.push_back(source[axis]);
        next += keep_dims ? 1 : 0;
      } else {
        source[axis] = i[next++];
      }
    }
    return reduce(reduction, whole_ranges(reduced), x.at(source));
  });
}

Array mean(const Array& x, const Axes& axes, bool keep_dims) {
  const Dim count = product(map_to_vector(axes, [&](size_t axis) { return x.shape()[axis]; }));
  return cast(reduce(Reduction::Sum, widen(x), axes, keep_dims) / count, x.dtype());
}

Array softmax(const Array& x, const Axes& axes) {
  const Array wide = widen(x);
  const Array powers = exp(wide - reduce(Reduction::Max, wide, axes));
  return cast(powers * (1 / reduce(Reduction::Sum, powers, axes)), x.dtype());
}

Expr dot(const Coordinates& summed, const Expr& a, const Expr& b) {
  return reduce(Reduction::Dot, whole_ranges(summed), a * b);
}

Array matmul(const Array& a, const Array& b) {
  if (a.rank() == 0 || b.rank() == 0) invalid_model("a matrix product does not take scalars");
  Builder& builder = a.builder();
  const auto batch_of = [](const Array& x) {
    return subrange(x.shape(), 0, x.rank() - std::min<size_t>(x.rank(), 2));
  };
  const Dim depth = builder.require_equal(a.dim(-1), b.dim(b.rank() == 1 ? 0 : -2),
                                          "the number of columns of the left matrix");
  Shape shape = builder.broadcast(batch_of(a), batch_of(b));
  const size_t batch_rank = shape.size();
  if (a.rank() > 1) shape.push_back(a.dim(-2));
  if (b.rank() > 1) shape.push_back(b.dim(-1));
  return builder.compute(a.dtype(), shape, [&](const Coordinates& i) {
    const Coordinates k = make_coordinates({depth});
    const Coordinates left = concatenated(subrange(i, 0, a.rank() > 1 ? batch_rank + 1 : 0), k);
    const Coordinates right =
        b.rank() == 1 ? k : concatenated(subrange(i, 0, batch_rank), {k[0], i.back()});
    return dot(k, a.broadcast_at(left), b.broadcast_at(right));
  });
}

Array extract_tensor(const std::string& routine, const std::vector<Array>& inputs,
                     const Type& type) {
  Builder& builder = inputs.front().builder();
  Extents sizes = type.element_shape.value_or(Extents{});
  if (!type.element_shape) {
    const Array unranked =
        builder.call(routine, {}, inputs, {{.kind = Type::Kind::Unranked, .dtype = type.dtype}})[0];
    const Array rank = builder.call("rank", {}, {unranked}, {Type::tensor(DType::I64, {})})[0];
    sizes.assign(static_cast<size_t>(builder.demand(rank).integer_at(0)), -1);
  }
  const Shape shape =
      map_to_vector(sizes, [&](int64_t size) { return size < 0 ? builder.unknown_size() : size; });
  return builder.call(routine, {}, inputs, {Type::tensor(type.dtype, shape)})[0];
}

Array with_rank(const Array& x) {
  const bool is_unranked = x.type().kind == Type::Kind::Unranked && !x.type().optional;
  return is_unranked ? extract_tensor("identity", {x}, x.type()) : x;
}

}  // namespace oj
