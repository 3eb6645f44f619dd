#pragma once

#include <vector>

#include "core/onnx/build/builder.h"

// The vocabulary that operators are written in. Each function adds at most a node or two, and the
// passes fuse them again, so an operator can be spelled as plainly as its definition.

namespace oj {

using Axes = std::vector<size_t>;

/// Applies `formula` to the broadcast elements of `arrays`. The result has the type of the first
/// array whose elements compute in the formula's type, so that f16 stays f16; or else that type.
Array map_all(const std::vector<Array>& arrays, FunctionRef<Expr(const std::vector<Expr>&)> formula,
              DType dtype = DType::Undefined);

/// `map([](Expr x, Expr y) { return x * y; }, a, b)`.
template <class Formula, std::same_as<Array>... Arrays>
Array map(const Formula& formula, const Arrays&... arrays) {
  return map_all({arrays...}, [&](const std::vector<Expr>& elements) {
    return [&]<size_t... I>(std::index_sequence<I...>) -> Expr {
      return formula(elements[I]...);
    }(std::index_sequence_for<Arrays...>());
  });
}

/// An element-wise operation on two arrays, or on an array and a number, Dim or scalar Expr.
Array combine(Op op, const Array& a, const Array& b);
Array combine(Op op, const Array& a, const Expr& b);
Array combine(Op op, const Expr& a, const Array& b);

template <class A, class B>
concept ArrayOperands = std::same_as<A, Array> || std::same_as<B, Array>;

// clang-format off
template <class A, ArrayOperands<A> B> Array operator+(const A& a, const B& b) { return combine(Op::Add, a, b); }
template <class A, ArrayOperands<A> B> Array operator-(const A& a, const B& b) { return combine(Op::Sub, a, b); }
template <class A, ArrayOperands<A> B> Array operator*(const A& a, const B& b) { return combine(Op::Mul, a, b); }
template <class A, ArrayOperands<A> B> Array operator/(const A& a, const B& b) { return combine(Op::Div, a, b); }
// clang-format on

Array apply(Op op, const Array& x);
inline Array exp(const Array& x) { return apply(Op::Exp, x); }
inline Array log(const Array& x) { return apply(Op::Log, x); }
inline Array sqrt(const Array& x) { return apply(Op::Sqrt, x); }

/// `a * b + c`, fused where the target can.
Array multiply_add(const Array& a, const Array& b, const Array& c);

/// Converts between the types that have arithmetic: bool, and integers and floats of 8 to 64 bits.
/// An f16 or bf16 result is unrounded.
Array cast(const Array& x, DType dtype);

/// `x` in the type that it computes in.
inline Array widen(const Array& x) { return cast(x, arithmetic_type(x.dtype())); }

/// The same elements in row-major order under a shape of the same size.
Array reshape(const Array& x, const Shape& shape);

/// Axis `i` of the result is axis `permutation[i]` of `x`.
Array transpose(const Array& x, const Axes& permutation);
Array move_axis(const Array& x, size_t from, size_t to);

/// `x` repeated to `shape`, which it must broadcast to.
Array expand(const Array& x, const Shape& shape);

/// `length` elements along `axis` from `begin`. The caller vouches that they are there.
Array slice(const Array& x, size_t axis, const Dim& begin, const Dim& length, int64_t step = 1);

/// `rows_needed` is as in Concat.
Array concat(const std::vector<Array>& parts, size_t axis,
             const std::optional<Dim>& rows_needed = {});

/// `x` as a vector along axis `axis` of a tensor of rank `rank`, so that it broadcasts there.
Array along_axis(const Array& x, size_t axis, size_t rank);

/// Axes `begin` to `end` - 1.
Axes axis_range(size_t begin, size_t end);

/// Axes that may count from the end. Throws InvalidModel for one that is out of range or repeated.
Axes normalize_axes(const std::vector<int64_t>& axes, size_t rank);

Array reduce(Reduction reduction, const Array& x, const Axes& axes, bool keep_dims = true);
Array mean(const Array& x, const Axes& axes, bool keep_dims = true);
Array softmax(const Array& x, const Axes& axes);

/// The sum of `a * b` over the variables in `summed`, as a matrix product. It is fastest when `a`
/// is contiguous along the last of them, and `b` alone depends on the last axis of the result.
Expr dot(const Coordinates& summed, const Expr& a, const Expr& b);

/// NumPy's matmul.
Array matmul(const Array& a, const Array& b);

/// A tensor of known rank from any value that holds one, which takes a variant if `type` lacks it.
/// `routine` gets it out, given `inputs`.
Array extract_tensor(const std::string& routine, const std::vector<Array>& inputs,
                     const Type& type);

/// `x` as a plain tensor if it is an unranked one, and otherwise as it is.
Array with_rank(const Array& x);

}  // namespace oj
