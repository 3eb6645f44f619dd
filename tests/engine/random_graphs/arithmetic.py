"""Random operators that compute, each with a bound on how far right answers can differ.

Whatever is discontinuous, such as a comparison, takes exact operands only.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .graph import (
    ONE,
    RUNS,
    Graph,
    Shape,
    Size,
    Tensor,
    count,
    element_type,
    fixed,
    is_fixed,
    need,
)
from .movement import any_of, pick_axis, with_axis

BOOL = np.dtype(bool)

# Of an inline function against the C library's, in units of the type's epsilon.
FUNCTION_ERROR = 8

# Keeps the interpreter quick.
MOST_PRODUCTS = 4_000_000


def epsilon(x: Tensor) -> float:
    return float(np.finfo(x.dtype).eps)


def rounded(like: Tensor, bound: float, error: float, roundings: float = 1) -> Tensor:
    """`like` as the result of ring operations, which are exact on small whole numbers."""
    if like.is_float and (error or bound * epsilon(like) > 2):
        error += roundings * bound * epsilon(like)
    return replace(like, bound=bound, error=error)


def sum_of_products(g: Graph, like: Tensor, a: Tensor, b: Tensor, terms: int) -> Tensor:
    # An infinity would magnify the least error.
    need(not (g.style.special and (a.error or b.error)))
    error = a.error * b.bound + b.error * a.bound + a.error * b.error
    return rounded(like, terms * a.bound * b.bound, terms * error, terms)


def broadcast(*shapes: Shape) -> Shape | None:
    try:
        runs = [
            np.broadcast_shapes(*([s[run] for s in shape] for shape in shapes))
            for run in range(RUNS)
        ]
    except ValueError:
        return None
    return tuple(zip(*runs, strict=True))


def thinned(g: Graph, shape: Shape) -> Shape:
    """A shape that broadcasts to `shape`, along some axes in some runs only."""
    sizes = []
    for size in shape[g.rng.choice([0, g.rng.randint(0, len(shape))]) :]:
        sometimes = g.style.dynamic and g.chance(0.08)
        sizes.append((1, *size[1:]) if sometimes else ONE if g.chance(0.3) else size)
    return tuple(sizes)


def partner(g: Graph, x: Tensor, dtype: np.dtype | None = None) -> Tensor:
    """An operand that broadcasts with `x`."""
    dtype = dtype or x.dtype
    known = [t for t in g.operands if t.dtype == dtype and broadcast(t.shape, x.shape) is not None]
    if known and g.chance(0.6):
        return g.rng.choice(known)
    return g.weight(dtype, thinned(g, x.shape))


def joint(x: Tensor, *others: Tensor) -> Tensor:
    shape = broadcast(x.shape, *(t.shape for t in others))
    need(shape is not None)
    return replace(x, shape=shape)


def binary(g: Graph) -> Tensor:
    a = g.pick(lambda t: t.is_number)
    a, b = g.rng.sample([a, partner(g, a)], 2)
    operator = g.rng.choice(["Add", "Add", "Sub", "Mul", "Mul", "Min", "Max"])
    if operator == "Mul":
        like = sum_of_products(g, joint(a, b), a, b, 1)
    elif operator in ("Add", "Sub"):
        like = rounded(joint(a, b), a.bound + b.bound, a.error + b.error)
    else:
        like = any_of([a, b], joint(a, b))
    return g.add(operator, [a, b], like)


def divide(g: Graph) -> Tensor:
    x = g.pick(lambda t: t.is_number)
    divisor = g.constant(g.rng.choice([2, 3, -2, 7]), x.dtype)
    if x.is_float:
        return g.add("Div", [x, divisor], replace(x, error=x.error + (x.bound + 1) * epsilon(x)))
    return g.add(g.rng.choice(["Div", "Mod"]), [x, divisor], any_of([x, divisor], x))


def unary(g: Graph) -> Tensor:
    x = g.pick(lambda t: t.is_number)
    operator = g.rng.choice(["Relu" if x.is_float else "Abs", "Neg", "Abs", "Clip", "Sign"])
    if operator == "Clip":
        limits = [g.constant(limit, x.dtype) for limit in (-2, 3)]
        return g.add("Clip", [x, *limits], replace(x, bound=3))
    need(operator != "Sign" or not x.error)
    return g.add(operator, [x], replace(x, bound=max(x.bound, 1)))


def function(g: Graph) -> Tensor:
    """None of these is steeper than 1.2, or grows faster than its operand."""
    x = g.pick(lambda t: t.dtype in (np.float32, np.float16))
    operator = g.rng.choice(["Tanh", "Sigmoid", "Erf", "Sin", "Gelu", "Softplus", "Elu"])
    bound = 1 if operator in ("Tanh", "Sigmoid", "Erf", "Sin") else x.bound + 1
    error = 1.2 * x.error + FUNCTION_ERROR * epsilon(x) * bound
    return g.add(operator, [x], replace(x, bound=bound, error=error))


def compare(g: Graph) -> Tensor:
    a = g.pick(lambda t: not t.error)
    b = partner(g, a)
    need(not b.error)
    operators = ["Less", "GreaterOrEqual", "Equal"] if a.is_number else ["And", "Or", "Xor"]
    return g.add(g.rng.choice(operators), [a, b], replace(joint(a, b), dtype=BOOL, bound=1))


def where(g: Graph) -> Tensor:
    a = g.pick(lambda t: t.is_number)
    b, condition = partner(g, a), partner(g, a, BOOL)
    return g.add("Where", [condition, a, b], any_of([a, b], joint(a, b, condition)))


def cast(g: Graph) -> Tensor:
    x = g.pick(lambda t: not t.error)
    like = replace(x, dtype=np.dtype(g.rng.choice([*g.style.dtypes, "bool"])))
    need(not (g.style.special and x.is_float and like.dtype.kind == "i"))
    return g.add("Cast", [x], like, to=element_type(like.dtype))


def reduce(g: Graph) -> Tensor:
    x = g.pick(lambda t: t.rank and t.is_number)
    axes = g.rng.sample(range(x.rank), g.rng.choice([1, g.rng.randint(1, x.rank)]))
    keep = g.rng.randint(0, 1)
    shape = [ONE if i in axes else size for i, size in enumerate(x.shape) if keep or i not in axes]
    like, terms = replace(x, shape=tuple(shape)), count(x.shape[axis] for axis in axes)
    operator = g.rng.choice(["Sum", "Sum", "SumSquare", "Max", "Min", "Mean"])
    if operator == "Sum":
        like = rounded(like, max(terms) * x.bound, max(terms) * x.error, max(terms))
    elif operator == "SumSquare":
        like = sum_of_products(g, like, x, x, max(terms))
    else:
        need(min(terms) > 0 or (g.style.special and x.is_float))
    if operator == "Mean":
        need(x.is_float)
        like = averaged(like, max(terms))
    return g.add("Reduce" + operator, [x, g.constant(axes)], like, keepdims=keep)


def averaged(like: Tensor, terms: int) -> Tensor:
    roundings = 2 + (terms if like.error or terms * like.bound * epsilon(like) > 2 else 0)
    return replace(like, error=like.error + roundings * (like.bound + 1) * epsilon(like))


def arg_extreme(g: Graph) -> Tensor:
    x, axis = pick_axis(g)
    need(x.is_number and not x.error and min(x.shape[axis]) > 0)
    like = replace(with_axis(x, axis, ONE), dtype=np.dtype(np.int64), bound=max(x.shape[axis]))
    operator = g.rng.choice(["ArgMax", "ArgMin"])
    return g.add(operator, [x], like, axis=axis, select_last_index=g.rng.randint(0, 1))


def running_sum(g: Graph) -> Tensor:
    x, axis = pick_axis(g)
    need(x.is_number)
    terms = max(x.shape[axis])
    like = rounded(x, terms * x.bound, terms * x.error, terms)
    options = {"exclusive": g.rng.randint(0, 1), "reverse": g.rng.randint(0, 1)}
    return g.add("CumSum", [x, g.constant(axis)], like, **options)


def softmax(g: Graph) -> Tensor:
    x, axis = pick_axis(g)
    need(x.is_float)
    axis = g.rng.choice([axis, x.rank - 1])
    terms = max(x.shape[axis])
    error = 2 * x.error + (FUNCTION_ERROR + terms) * epsilon(x)
    if g.chance(0.7):
        return g.add("Softmax", [x], replace(x, bound=1, error=error), axis=axis)
    like = rounded(x, 2 * x.bound + np.log1p(terms), error, 2)
    return g.add("LogSoftmax", [x], like, axis=axis)


def normalize(g: Graph) -> Tensor:
    """With an epsilon of one, which keeps a flat row from magnifying errors."""
    x, axis = pick_axis(g)
    need(x.dtype == np.float32)
    per_instance = x.rank > 2 and g.chance(0.3)
    terms = count(x.shape[2 if per_instance else axis :])
    need(min(terms) > 0)
    sizes = x.shape[1:2] if per_instance else x.shape[axis:]
    scale, bias = g.weight(x.dtype, sizes), g.weight(x.dtype, sizes)
    largest = min(max(terms) ** 0.5, 2 * x.bound)
    error = 2 * averaged(x, max(terms)).error * (1 + largest) + largest * max(terms) * epsilon(x)
    like = sum_of_products(g, x, replace(x, bound=largest, error=error), scale, 1)
    like = rounded(like, like.bound + bias.bound, like.error)
    if per_instance:
        return g.add("InstanceNormalization", [x, scale, bias], like, epsilon=1.0)
    return g.add("LayerNormalization", [x, scale, bias], like, axis=axis, epsilon=1.0)


def matmul(g: Graph) -> Tensor:
    a = g.pick(lambda t: t.rank and t.is_number)
    if a.rank > 1 and g.chance(0.2):
        a, b = g.weight(a.dtype, (*thinned(g, a.shape[:-2]), g.size(), a.shape[-2])), a
    else:
        b = right_operand(g, a)
    batch = broadcast(a.shape[:-2], b.shape[:-2])
    need(batch is not None)
    like = replace(a, shape=(*batch, *a.shape[-2:-1], *b.shape[1:][-1:]))
    need(max(count([*like.shape, a.shape[-1]])) < MOST_PRODUCTS)
    return g.add("MatMul", [a, b], sum_of_products(g, like, a, b, max(a.shape[-1])))


def right_operand(g: Graph, a: Tensor) -> Tensor:
    depth = a.shape[-1]
    if g.chance(0.25):
        return g.pick(lambda t: t.dtype == a.dtype and t.shape[-2:][:1] == (depth,))
    if g.chance(0.25):
        b = g.pick(lambda t: t.dtype == a.dtype and t.rank > 1 and t.shape[-1] == depth)
        order = [*range(b.rank - 2), b.rank - 1, b.rank - 2]
        like = replace(b, shape=tuple(b.shape[axis] for axis in order))
        return g.add("Transpose", [b], like, perm=order)
    return g.weight(a.dtype, (*thinned(g, a.shape[:-2]), depth, g.size()))


def window(g: Graph, sizes: Sequence[Size]) -> tuple[dict[str, list[int]], list[Size]]:
    """The attributes of a window that fits `sizes`, and the sizes of what it gives."""
    kernel = [g.rng.choice([1, 2, 3, 3, 5]) for _ in sizes]
    strides = [g.rng.choice([1, 1, 2, 3]) for _ in sizes]
    dilations = [g.rng.choice([1, 1, 1, 2]) for _ in sizes]
    pads = [g.rng.randrange(taps) for taps in kernel * 2]
    results = []
    for axis, size in enumerate(sizes):
        spare = pads[axis] + pads[len(sizes) + axis] - (kernel[axis] - 1) * dilations[axis] - 1
        need(min(size) > 0 and min(size) + spare >= 0)
        results.append(tuple((length + spare) // strides[axis] + 1 for length in size))
    attributes = {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "pads": pads}
    return attributes, results


def image(g: Graph) -> Tensor:
    return g.pick(lambda t: t.is_float and t.rank > 2 and is_fixed(t.shape[1]) and t.shape[1][0])


def conv(g: Graph, depthwise: bool = False) -> Tensor:
    x = image(g)
    channels = x.shape[1][0]
    divisors = [1, 1, channels, *(n for n in (2, 3, 4) if channels % n == 0)]
    groups = channels if depthwise else g.rng.choice(divisors)
    features = g.rng.choice([1, 1, 2]) if groups == channels > 1 else max(g.length(), 1)
    attributes, sizes = window(g, x.shape[2:])
    kernel = attributes["kernel_shape"]
    operator, filters = "Conv", [groups * features, channels // groups]
    if g.chance(0.25):
        operator, filters = "ConvTranspose", [channels, features]
        sizes = transposed_sizes(x.shape[2:], **attributes)
    weights = g.weight(x.dtype, [fixed(n) for n in filters + kernel])
    bias = g.weight(x.dtype, [fixed(groups * features)])
    terms = channels // groups * int(np.prod(kernel))
    like = replace(x, shape=(x.shape[0], fixed(groups * features), *sizes))
    need(max(count(like.shape)) * terms < MOST_PRODUCTS)
    like = sum_of_products(g, like, x, weights, terms)
    like = rounded(like, like.bound + bias.bound, like.error)
    operands = [x, weights, bias][: g.rng.randint(2, 3)]
    return g.add(operator, operands, like, group=groups, **attributes)


def transposed_sizes(sizes: Shape, **window: list[int]) -> list[Size]:
    results = []
    for axis, size in enumerate(sizes):
        reach = (window["kernel_shape"][axis] - 1) * window["dilations"][axis] + 1
        rest = reach - sum(window["pads"][axis :: len(sizes)])
        results.append(tuple((length - 1) * window["strides"][axis] + rest for length in size))
        need(min(results[-1]) > 0)
    return results


def pool(g: Graph) -> Tensor:
    x = image(g)
    attributes, sizes = window(g, x.shape[2:])
    # A dilated window over padding can miss the image altogether.
    need(max(attributes["dilations"]) == 1 or max(attributes["pads"]) == 0)
    like = replace(x, shape=(*x.shape[:2], *sizes))
    if g.chance(0.5):
        return g.add("MaxPool", [x], like, **attributes)
    like = averaged(like, int(np.prod(attributes["kernel_shape"])))
    return g.add("AveragePool", [x], like, count_include_pad=g.rng.randint(0, 1), **attributes)


OPERATORS = {
    binary: 14,
    divide: 2,
    unary: 5,
    function: 3,
    compare: 2,
    where: 3,
    cast: 3,
    reduce: 6,
    arg_extreme: 1,
    running_sum: 1,
    softmax: 3,
    normalize: 2,
    matmul: 9,
    conv: 14,
    pool: 5,
}
