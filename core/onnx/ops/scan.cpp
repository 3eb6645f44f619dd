// Scan, as a Loop whose body slices its inputs.
#include <array>

#include "core/onnx/build/complex.h"
#include "core/onnx/build/control_flow.h"
#include "core/onnx/build/ranks.h"
#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

using Arrays = std::vector<Array>;

/// The tensor of `shape` whose elements `pick` takes from `x`, which may be complex.
Array picked(const Array& x, const Shape& shape,
             FunctionRef<Expr(const Array& from, const Coordinates&)> pick) {
  return move_elements(x, [&](const Array& part) {
    return part.builder().compute(part.dtype(), shape,
                                  [&](const Coordinates& i) { return pick(part, i); });
  });
}

/// `x` at `position` along its first axis, which must be in range.
Array element_at(const Array& x, const Expr& position) {
  return picked(x, subrange(x.shape(), 1), [&](const Array& from, const Coordinates& i) {
    std::vector<Expr> source{position};
    append(source, i);
    return load(from.value(), source);
  });
}

/// `x`, whose sizes are known to equal those of `shape`, with them spelled that way.
Array with_shape(const Array& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  return picked(x, shape, [](const Array& from, const Coordinates& i) { return from.at(i); });
}

/// The first `length` elements of `x` along its first axis.
Array leading(const Array& x, const Dim& length, bool is_reversed) {
  return move_elements(x, [&](const Array& part) {
    return is_reversed ? slice(part, 0, length - 1, length, -1) : slice(part, 0, 0, length);
  });
}

Array reversed(const Array& x) { return leading(x, x.dim(0), /*is_reversed=*/true); }

Array with_axis_moved(const Array& x, size_t from, size_t to) {
  if (from == to) return x;
  return move_elements(x, [&](const Array& part) { return move_axis(part, from, to); });
}

/// The size that `arrays` must share along `axis`.
Dim common_size(const Arrays& arrays, int64_t axis, std::string_view what) {
  Dim size = arrays.front().dim(axis);
  for (const Array& x : arrays) size = x.builder().require_equal(x.dim(axis), size, what);
  return size;
}

/// Runs `body` on the states and on each element along the first axis of `sequences`. Gives the
/// last states, and then each further result of the body, stacked.
Arrays scan(const Arrays& states, const Arrays& sequences, const Subgraph& body) {
  Builder& builder = sequences.front().builder();
  const Dim length = common_size(sequences, 0, "the length of every scanned input");
  Subgraph step{.declared_outputs =
                    concatenated({Type::tensor(DType::Bool, {})}, body.declared_outputs)};
  step.lower = [&](Builder& inner, const Arrays& arguments) {
    Arrays inputs = subrange(arguments, 2);
    for (const Array& x : sequences)
      inputs.push_back(element_at(inner.refine(x.value()), arguments[0].item()));
    Arrays results = body.lower(inner, inputs);
    for (size_t i = 0; i < std::min(states.size(), results.size()); ++i) {
      const Shape& shape = states[i].shape();
      results[i] =
          with_shape(require_shape(with_rank(results[i], shape.size()), shape, "a state"), shape);
    }
    for (Array& result : results) result = with_rank(result);
    return concatenated({arguments[1]}, results);
  };
  Arrays results =
      build_loop(builder, builder.from_elements(DType::I64, {}, {length}), {}, states, step);
  for (Array& stack : std::span(results).subspan(states.size())) {
    builder.require_equal(stack.dim(0), length, "the number of steps");
    stack = builder.refine(stack.value());
  }
  return results;
}

/// A list attribute that has an entry for each of `count` inputs or outputs, by default zero.
std::vector<int64_t> one_each(OnnxNode& node, const char* name, size_t count) {
  std::vector<int64_t> values = node.integers(name, std::vector<int64_t>(count));
  if (values.size() != count) {
    invalid_model("attribute '{}' must have {} values, but has {}", name, count, values.size());
  }
  return values;
}

/// The number of states among the `count` inputs that are states or sequences.
size_t state_count(OnnxNode& node, size_t count) {
  const int64_t scanned = node.integer("num_scan_inputs");
  if (scanned < 1 || std::cmp_greater(scanned, count)) {
    invalid_model("num_scan_inputs must be from 1 to {}, but is {}", count, scanned);
  }
  return count - static_cast<size_t>(scanned);
}

/// `x` with zeros after it, up to `length` along its first axis.
Array padded(const Array& x, const Dim& length) {
  return picked(
      x, concatenated({length}, subrange(x.shape(), 1)),
      [&](const Array& from, const Coordinates& i) { return from.at(i, Expr(i[0]) < x.dim(0)); });
}

/// Opset 8: every input has a batch axis, and each item may have a length of its own.
Results scan_batch(OnnxNode& node) {
  Arrays inputs =
      map_to_vector(axis_range(1, node.input_count()), [&](size_t i) { return node.input(i); });
  const size_t states = state_count(node, inputs.size());
  const auto directions = one_each(node, "directions", inputs.size() - states);
  const Dim longest = common_size(subrange(inputs, states), 1, "the length of every scanned input");
  const Subgraph& body = node.graph("body");
  if (node.has_input(0)) inputs.push_back(node.input(0));

  Subgraph item{.declared_outputs = body.declared_outputs};
  item.lower = [&](Builder& inner, const Arrays& arguments) {
    const Dim given = node.has_input(0) ? inner.read(arguments.back()).at(0) : longest;
    inner.check(is_less_equal(0, given) * is_less_equal(given, longest),
                "a length must be from 0 to {}, but is {}", {longest, given});
    Arrays sequences;
    for (size_t i = 0; i < directions.size(); ++i) {
      sequences.push_back(leading(arguments[states + i], max(given, 0), directions[i] != 0));
    }
    Arrays results = scan(subrange(arguments, 0, states), sequences, body);
    for (Array& stack : std::span(results).subspan(states)) stack = padded(stack, longest);
    return results;
  };
  return scan({}, inputs, item);
}

Results scan(OnnxNode& node) {
  if (node.opset() < 9) return scan_batch(node);
  const Arrays inputs = node.inputs();
  const size_t states = state_count(node, inputs.size());
  Arrays sequences = subrange(inputs, states);
  const auto input_axes = one_each(node, "scan_input_axes", sequences.size());
  const auto input_directions = one_each(node, "scan_input_directions", sequences.size());
  for (size_t i = 0; i < sequences.size(); ++i) {
    const Array x = with_axis_moved(sequences[i], sequences[i].axis(input_axes[i]), 0);
    sequences[i] = input_directions[i] != 0 ? reversed(x) : x;
  }

  Arrays results = scan(subrange(inputs, 0, states), sequences, node.graph("body"));
  const std::span stacks = std::span(results).subspan(states);
  const auto output_axes = one_each(node, "scan_output_axes", stacks.size());
  const auto output_directions = one_each(node, "scan_output_directions", stacks.size());
  for (size_t i = 0; i < stacks.size(); ++i) {
    const Array x = output_directions[i] != 0 ? reversed(stacks[i]) : stacks[i];
    stacks[i] = with_axis_moved(x, 0, x.axis(output_axes[i]));
  }
  return results;
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Scan", scan},
});

}  // namespace

std::span<const Operator> scan_operators() { return kOperators; }

}  // namespace oj
