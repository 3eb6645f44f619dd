"""The definitions of reductions, normalisations and matrix products."""

import math

import numpy as np

from .elementwise import FUNCTION_ERROR, UNDERFLOW, converted, relu
from .interval import Function, Interval, between, either, exact, monotonic, moved
from .node import Definition, Node

INT32 = np.dtype(np.int32)

Axes = tuple[int, ...]


def total(node: Node, x: Interval, axes: Axes, keep: bool = True) -> Interval:
    terms = math.prod(x.shape[axis] for axis in axes)
    return node.sum(lambda a: a.sum(axes, keepdims=keep), terms, x)


def quotient(x: Interval, divisor: Interval) -> Interval:
    """Inside an operator, a division may be a multiplication by the reciprocal."""
    return (x / divisor).widened(4 * x.roundoff, np.finfo(x.low.dtype).smallest_subnormal)


def mean(node: Node, x: Interval, axes: Axes, keep: bool = True) -> Interval:
    terms = math.prod(x.shape[axis] for axis in axes)
    return quotient(total(node, x, axes, keep), x.like(terms))


def squared(x: Interval) -> Interval:
    return monotonic(np.square, abs(x))


def sum_of_squares(node: Node, x: Interval, axes: Axes, keep: bool) -> Interval:
    terms = math.prod(x.shape[axis] for axis in axes)
    return node.sum(lambda a: (a * a).sum(axes, keepdims=keep), terms, x)


def extreme(function: Function, of_nothing: float):
    def reduced(node: Node, x: Interval, axes: Axes, keep: bool) -> Interval:
        options = {"initial": of_nothing} if x.is_float else {}
        return moved(lambda a: function(a, axes, keepdims=keep, **options), x)

    return reduced


def reduction(function) -> Definition:
    return lambda n: function(n, n[0], tuple(n.numbers(1)), bool(n.get("keepdims", 1)))


def place_of_extreme(function: Function) -> Definition:
    def definition(node: Node) -> Interval:
        x, axis = node[0], node.get("axis")
        if node.get("select_last_index"):
            places = x.shape[axis] - 1 - function(np.flip(x.low, axis), axis, keepdims=True)
        else:
            places = function(x.low, axis, keepdims=True)
        low, high = (np.take_along_axis(end, places, axis) for end in (x.low, x.high))
        rivals = ~((x.high < low) | (x.low > high))
        may_differ = (rivals & x.inexact).any(axis, keepdims=True)
        return exact(places).forgetting(may_differ & (rivals.sum(axis, keepdims=True) > 1))

    return definition


def top_k(node: Node) -> list[Interval]:
    x, axis, first = node[0], node.get("axis"), range(*node.numbers(1))
    values = moved(lambda a: np.flip(np.sort(a, axis), axis).take(first, axis), x)
    # Of equal elements, the earlier comes first.
    order = np.flip(np.argsort(np.flip(x.low, axis), axis, kind="stable"), axis)
    places = exact(x.shape[axis] - 1 - order.take(first, axis), np.int64)
    unordered = np.isnan(x.low)
    return [
        values.forgetting(unordered.any(axis, keepdims=True)),
        places.forgetting((unordered | x.inexact).any(axis, keepdims=True)),
    ]


def running_sum(node: Node) -> Interval:
    axis, step = node.numbers(1), -1 if node.get("reverse") else 1

    def sums(x: np.ndarray) -> np.ndarray:
        x = np.moveaxis(x, axis, 0)[::step]
        result = np.cumulative_sum(x, axis=0, include_initial=True)
        return np.moveaxis((result[:-1] if node.get("exclusive") else result[1:])[::step], 0, axis)

    return node.sum(sums, node[0].shape[axis], node[0])


def log_softmax(node: Node, x: Interval, axis: int) -> Interval:
    low, high = x.low.astype(np.float64), x.high.astype(np.float64)
    top = high.max(axis, keepdims=True, initial=-np.inf)
    # Subtracting the maximum rounds, and so does the exponential's own range reduction.
    low, high = (low - top) * (1 + 4 * x.roundoff), (high - top) * (1 - 4 * x.roundoff)
    least, most = (np.log(np.exp(end).sum(axis, keepdims=True)) for end in (low, high))
    unknown = np.broadcast_to(x.unknown, x.shape).any(axis, keepdims=True)
    result = between(x.dtype, low - most, high - least, unknown)
    of_sum = node.roundings(x.shape[axis]) * x.roundoff
    return result.widened(FUNCTION_ERROR, of_sum + 2 * FUNCTION_ERROR)


def softmax(node: Node, x: Interval, axis: int) -> Interval:
    powers = monotonic(lambda a: np.exp(np.minimum(a, 0), dtype=float), log_softmax(node, x, axis))
    return powers.widened(FUNCTION_ERROR, UNDERFLOW)


def normalized(node: Node, x: Interval, axes: Axes, is_centred: bool = True) -> Interval:
    """With a mean of zero, if `is_centred`, and a mean square of one."""
    centre = mean(node, x, axes) if is_centred else x.like(0)
    if node.is_lenient:
        # ONNX Runtime's running mean rounds even on whole numbers.
        centre = centre.widened(0, x.roundoff * total(node, abs(x), axes).high)
    centred = x - centre
    variance = relu(mean(node, squared(centred), axes))
    if node.is_lenient:
        # Some of its kernels subtract the squared mean from the mean square.
        variance = either(variance, mean(node, squared(x), axes) - squared(centre))
    deviation = monotonic(np.sqrt, variance + x.like(node.get("epsilon")))
    return quotient(centred, deviation)


def scaled(node: Node, x: Interval, scale: Interval, bias: Interval | None = None) -> Interval:
    if bias is None:
        return node.sum(np.multiply, 1, x, scale)
    return node.sum(lambda a, b, c: a * b + c, 2, x, scale, bias)


def layer_normalization(node: Node, is_centred: bool = True) -> Interval:
    axes = tuple(range(len(node[0].shape)))[node.get("axis") :]
    return scaled(node, normalized(node, node[0], axes, is_centred), *node.inputs[1:])


def group_normalization(node: Node) -> Interval:
    batch, channels, *sides = shape = node[0].shape
    groups = node.get("num_groups", channels)
    grouped = (batch, groups, math.prod(sides) * channels // max(groups, 1))
    x = normalized(node, moved(lambda a: a.reshape(grouped), node[0]), (2,))
    weights = (moved(lambda a: a.reshape(-1, *[1] * len(sides)), w) for w in node.inputs[1:])
    return scaled(node, moved(lambda a: a.reshape(shape), x), *weights)


def matmul(node: Node, a: Interval, b: Interval) -> Interval:
    return node.sum(np.matmul, a.shape[-1], a, b)


def transposed_operands(node: Node) -> list[Interval]:
    pairs = ((node[0], "transA"), (node[1], "transB"))
    return [moved(np.matrix_transpose, x) if node.get(flag) else x for x, flag in pairs]


def gemm(node: Node) -> Interval:
    a, b = transposed_operands(node)
    alpha = a.like(node.get("alpha", 1))
    # The product may overflow before it is scaled.
    overflows = matmul(node, a, b).unknown
    if node[2] is None:
        result = node.sum(lambda a, b, alpha: a @ b * alpha, a.shape[-1], a, b, alpha)
    else:
        addend = node[2] * a.like(node.get("beta", 1))
        result = node.sum(lambda a, b, k, c: a @ b * k + c, a.shape[-1], a, b, alpha, addend)
    return result.forgetting(overflows)


def without_zero_point(codes: Interval, zero_point: Interval | None) -> Interval:
    codes = converted(codes, INT32)
    return codes - converted(zero_point, INT32) if zero_point else codes


def matmul_integer(node: Node) -> Interval:
    return matmul(node, without_zero_point(node[0], node[2]), without_zero_point(node[1], node[3]))


DEFINITIONS: dict[str, Definition] = {
    "ArgMax": place_of_extreme(np.argmax),
    "ArgMin": place_of_extreme(np.argmin),
    "CumSum": running_sum,
    "Gemm": gemm,
    "GlobalAveragePool": lambda n: mean(n, n[0], tuple(range(2, len(n[0].shape)))),
    "GroupNormalization": group_normalization,
    "InstanceNormalization": group_normalization,
    "LayerNormalization": layer_normalization,
    "LogSoftmax": lambda n: log_softmax(n, n[0], n.get("axis")),
    "MatMul": lambda n: matmul(n, n[0], n[1]),
    "MatMulInteger": matmul_integer,
    "ReduceMax": reduction(extreme(np.max, -np.inf)),
    "ReduceMean": reduction(mean),
    "ReduceMin": reduction(extreme(np.min, np.inf)),
    "ReduceSum": reduction(total),
    "ReduceSumSquare": reduction(sum_of_squares),
    "SimplifiedLayerNormalization": lambda n: layer_normalization(n, is_centred=False),
    "Softmax": lambda n: softmax(n, n[0], n.get("axis")),
    "TopK": top_k,
}
