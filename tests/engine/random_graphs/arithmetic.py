"""Random operators that compute."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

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
from .movement import permuted, pick_axis, with_axis

BOOL = np.dtype(bool)

# Keeps the judges and the interpreter quick.
MOST_PRODUCTS = 4_000_000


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


def elementwise(g: Graph, operator: str, *operands: Tensor) -> Tensor:
    return g.add(operator, operands, joint(*operands))


def converted(g: Graph, x: Tensor, dtype: Any) -> Tensor:
    return g.add("Cast", [x], replace(x, dtype=np.dtype(dtype)), to=element_type(dtype))


def single(g: Graph, least_rank: int = 0) -> Tensor:
    """An operand that is computed in f32."""
    return g.pick(lambda t: t.dtype in (np.float32, np.float16) and t.rank >= least_rank)


def binary(g: Graph) -> Tensor:
    a = g.pick(lambda t: t.is_number)
    operators = ["Add", "Add", "Sub", "Sub", "Mul", "Mul", "Mul", "Min", "Max"]
    return elementwise(g, g.rng.choice(operators), *g.rng.sample([a, partner(g, a)], 2))


def divide(g: Graph) -> Tensor:
    x = g.pick(lambda t: t.is_number)
    if x.is_float and g.chance(0.4):
        return elementwise(g, "Div", x, partner(g, x))
    divisor = g.constant(g.rng.choice([2, 3, 7] + [-2] * (x.dtype.kind != "u")), x.dtype)
    return elementwise(g, "Div" if x.is_float else g.rng.choice(["Div", "Mod"]), x, divisor)


def unary(g: Graph) -> Tensor:
    x = g.pick(lambda t: t.dtype.kind in "fi")
    operators = ["Neg", "Abs", "Clip", "Sign"] + ["Relu", "Relu", "Floor", "Sqrt"] * x.is_float
    operator = g.rng.choice(operators)
    if operator == "Clip":
        return g.add("Clip", [x, *(g.constant(limit, x.dtype) for limit in (-2, 3))], x)
    return elementwise(g, operator, elementwise(g, "Abs", x) if operator == "Sqrt" else x)


def function(g: Graph) -> Tensor:
    operators = ["Tanh", "Sigmoid", "Erf", "Sin", "Gelu", "Softplus", "Elu", "Exp"]
    return elementwise(g, g.rng.choice(operators), single(g))


def compare(g: Graph) -> Tensor:
    a = g.pick()
    b = g.constant(0, a.dtype) if g.chance(0.3) else partner(g, a)
    operators = ["Less", "GreaterOrEqual", "Equal"] if a.is_number else ["And", "Or", "Xor"]
    return g.add(g.rng.choice(operators), [a, b], replace(joint(a, b), dtype=BOOL))


def where(g: Graph) -> Tensor:
    a = g.pick(lambda t: t.is_number)
    b, condition = partner(g, a), partner(g, a, BOOL)
    return g.add("Where", [condition, a, b], joint(a, b, condition))


def cast(g: Graph) -> Tensor:
    return converted(g, g.pick(), g.rng.choice([*g.style.dtypes, "bool"]))


def reduced(g: Graph, operator: str, x: Tensor, axes: Sequence[int], keep: int = 1) -> Tensor:
    shape = [ONE if i in axes else size for i, size in enumerate(x.shape) if keep or i not in axes]
    return g.add(operator, [x, g.constant(axes)], replace(x, shape=tuple(shape)), keepdims=keep)


def reduce(g: Graph) -> Tensor:
    x = g.pick(lambda t: t.rank and t.is_summable)
    axes = g.rng.sample(range(x.rank), g.rng.choice([1, g.rng.randint(1, x.rank)]))
    operator = g.rng.choice(["Sum", "Sum", "SumSquare", "Max", "Min"] + ["Mean"] * 2 * x.is_float)
    need("Sum" in operator or x.is_float or min(count(x.shape[axis] for axis in axes)) > 0)
    return reduced(g, "Reduce" + operator, x, axes, g.rng.randint(0, 1))


def arg_extreme(g: Graph) -> Tensor:
    x, axis = pick_axis(g)
    need(x.is_number and min(x.shape[axis]) > 0)
    like = replace(with_axis(x, axis, ONE), dtype=np.dtype(np.int64))
    operator = g.rng.choice(["ArgMax", "ArgMin"])
    return g.add(operator, [x], like, axis=axis, select_last_index=g.rng.randint(0, 1))


def running_sum(g: Graph) -> Tensor:
    x, axis = pick_axis(g)
    need(x.is_summable)
    options = {"exclusive": g.rng.randint(0, 1), "reverse": g.rng.randint(0, 1)}
    return g.add("CumSum", [x, g.constant(axis)], x, **options)


def softmax(g: Graph) -> Tensor:
    x, axis = pick_axis(g)
    need(x.is_float)
    operator = "Softmax" if g.chance(0.7) else "LogSoftmax"
    return g.add(operator, [x], x, axis=g.rng.choice([axis, x.rank - 1]))


def epsilon(g: Graph) -> float:
    """A large one keeps a flat row from magnifying errors, so that later results say more."""
    return g.rng.choice([1e-5, 1.0])


def normalize(g: Graph) -> Tensor:
    x = single(g, least_rank=1)
    if x.rank > 2 and g.chance(0.5):
        return normalize_channels(g, x)
    axis = g.rng.randrange(x.rank)
    need(min(count(x.shape[axis:])) > 0)
    scale, bias = (g.weight(x.dtype, x.shape[axis:]) for _ in range(2))
    return g.add("LayerNormalization", [x, scale, bias], x, axis=axis, epsilon=epsilon(g))


def normalize_channels(g: Graph, x: Tensor) -> Tensor:
    need(min(count(x.shape[1:])) > 0)
    operands = [x, *(g.weight(x.dtype, x.shape[1:2]) for _ in range(2))]
    if g.chance(0.6):
        return g.add("InstanceNormalization", operands, x, epsilon=epsilon(g))
    need(min(x.shape[0]) > 0)
    groups = g.rng.choice([n for n in (1, 2, 4, 8) if all(c % n == 0 for c in x.shape[1])])
    return g.add("GroupNormalization", operands, x, num_groups=groups, epsilon=epsilon(g))


def matmul(g: Graph) -> Tensor:
    a = g.pick(lambda t: t.rank and t.is_summable)
    if a.rank > 1 and g.chance(0.2):
        return product(g, g.weight(a.dtype, (*thinned(g, a.shape[:-2]), g.size(), a.shape[-2])), a)
    return product(g, a, right_operand(g, a))


def product(g: Graph, a: Tensor, b: Tensor) -> Tensor:
    batch = broadcast(a.shape[:-2], b.shape[:-2])
    need(batch is not None)
    like = replace(a, shape=(*batch, *a.shape[-2:-1], *b.shape[1:][-1:]))
    need(max(count([*like.shape, a.shape[-1]])) < MOST_PRODUCTS)
    return g.add("MatMul", [a, b], like)


def gemm(g: Graph, operator: str = "Gemm", **attributes: Any) -> Tensor:
    a = g.pick(lambda t: t.rank == 2 and t.is_float)
    turns_a, turns_b = g.chance(0.3), g.chance(0.5)
    (rows, depth), columns = a.shape[:: -1 if turns_a else 1], g.size()
    need(max(count([rows, depth, columns])) < MOST_PRODUCTS)
    b = g.weight(a.dtype, (columns, depth) if turns_b else (depth, columns))
    c = g.weight(a.dtype, thinned(g, (rows, columns)))
    attributes |= {name: g.rng.choice([1.0, 1.0, 0.3, 2.0]) for name in ("alpha", "beta")}
    like = replace(a, shape=(rows, columns))
    return g.add(operator, [a, b, c], like, transA=turns_a, transB=turns_b, **attributes)


def right_operand(g: Graph, a: Tensor) -> Tensor:
    depth = a.shape[-1]
    if g.chance(0.25):
        return g.pick(lambda t: t.dtype == a.dtype and t.shape[-2:][:1] == (depth,))
    if g.chance(0.25):
        b = g.pick(lambda t: t.dtype == a.dtype and t.rank > 1 and t.shape[-1] == depth)
        return permuted(g, b, *range(b.rank - 2), b.rank - 1, b.rank - 2)
    return g.weight(a.dtype, (*thinned(g, a.shape[:-2]), depth, g.size()))


def window(
    g: Graph, sizes: Sequence[Size], rounds_up: bool = False
) -> tuple[dict[str, Any], list[Size]]:
    """The attributes of a window that fits `sizes`, and the sizes of what it gives."""
    kernel = [g.rng.choice([1, 2, 3, 3, 5]) for _ in sizes]
    strides = [g.rng.choice([1, 1, 2, 3]) for _ in sizes]
    dilations = [1 if rounds_up else g.rng.choice([1, 1, 1, 2]) for _ in sizes]
    pads = [g.rng.randrange(taps) for taps in kernel * 2]
    results = []
    for axis, size in enumerate(sizes):
        spare = pads[axis] + pads[len(sizes) + axis] - (kernel[axis] - 1) * dilations[axis] - 1
        need(min(size) > 0 and min(size) + spare >= 0)
        spare += rounds_up * (strides[axis] - 1)
        results.append(tuple((length + spare) // strides[axis] + 1 for length in size))
        # No window starts in the padding at the end.
        starts = ((n - 1) * strides[axis] - pads[axis] for n in results[-1])
        need(not rounds_up or all(map(int.__lt__, starts, size)))
    attributes = {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "pads": pads}
    return attributes | ({"ceil_mode": 1} if rounds_up else {}), results


def image(g: Graph) -> Tensor:
    return g.pick(lambda t: t.is_float and t.rank > 2 and is_fixed(t.shape[1]) and t.shape[1][0])


def conv(g: Graph, depthwise: bool = False, **fused: Any) -> Tensor:
    """With the attributes of an activation, a FusedConv."""
    x = image(g)
    channels = x.shape[1][0]
    divisors = [1, 1, channels, *(n for n in (2, 3, 4) if channels % n == 0)]
    groups = channels if depthwise else g.rng.choice(divisors)
    features = g.rng.choice([1, 1, 2]) if groups == channels > 1 else max(g.length(), 1)
    attributes, sizes = window(g, x.shape[2:])
    kernel = attributes["kernel_shape"]
    operator, filters = "Conv", [groups * features, channels // groups]
    if fused:
        operator = "com.microsoft.FusedConv"
    elif g.chance(0.25):
        operator, filters = "ConvTranspose", [channels, features]
        sizes = transposed_sizes(x.shape[2:], **attributes)
    weights = g.weight(x.dtype, [fixed(n) for n in filters + kernel])
    bias = g.weight(x.dtype, [fixed(groups * features)])
    terms = channels // groups * int(np.prod(kernel))
    like = replace(x, shape=(x.shape[0], fixed(groups * features), *sizes))
    need(max(count(like.shape)) * terms < MOST_PRODUCTS)
    operands = [x, weights, bias][: g.rng.randint(2, 3)]
    if fused and g.chance(0.3):
        operands = [x, weights, bias, g.input(x.dtype, like.shape)]
    return g.add(operator, operands, like, group=groups, **attributes, **fused)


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
    if g.chance(0.15):
        need(min(count(x.shape[2:])) > 0)
        like = replace(x, shape=(*x.shape[:2], *[ONE] * (x.rank - 2)))
        return g.add("GlobalAveragePool", [x], like)
    attributes, sizes = window(g, x.shape[2:], rounds_up=g.chance(0.2))
    # A dilated window over padding can miss the image altogether.
    need(max(attributes["dilations"]) == 1 or max(attributes["pads"]) == 0)
    like = replace(x, shape=(*x.shape[:2], *sizes))
    if g.chance(0.5):
        return g.add("MaxPool", [x], like, **attributes)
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
    gemm: 3,
    conv: 14,
    pool: 5,
}
