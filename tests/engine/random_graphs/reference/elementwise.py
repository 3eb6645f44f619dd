"""The definitions of element-wise operators."""

import numpy as np
from onnx import helper
from scipy import special

from .interval import (
    BOOL,
    Function,
    Interval,
    arithmetic,
    between,
    either,
    exact,
    monotonic,
    pointwise,
    rounded_to_half,
)
from .node import Definition, Node

# The relative error of a function in f32: twice what the manual gives for the inline ones, since
# Sigmoid and its like are formulas of those.
FUNCTION_ERROR = 1e-6

# Results below this may be flushed to zero.
UNDERFLOW = 1e-37

# No function that `smooth` takes is steeper.
STEEPEST = 1.2


def increasing(node: Node, function: Function, x: Interval) -> Interval:
    result = monotonic(lambda a: function(a.astype(np.float64)), x)
    # ONNX Runtime's approximations bound their absolute error only.
    return result.widened(FUNCTION_ERROR, FUNCTION_ERROR if node.is_lenient else UNDERFLOW)


def smooth(node: Node, function: Function, x: Interval) -> Interval:
    """For a function such as x * Phi(x), whose error is relative to its operand."""
    midpoint, radius = x.midpoint_and_radius()
    error = STEEPEST * radius + FUNCTION_ERROR * (abs(midpoint) + node.is_lenient) + UNDERFLOW
    value = function(midpoint)
    # Its formula may overflow on the way.
    unknown = (abs(midpoint) > np.finfo(np.float32).max / 4) | x.unknown
    return between(x.dtype, value - error, value + error, unknown)


def gelu(x: np.ndarray) -> np.ndarray:
    return x * special.ndtr(x)


def sine(node: Node) -> Interval:
    midpoint, radius = node[0].midpoint_and_radius()
    value = np.sin(midpoint)
    error = radius + FUNCTION_ERROR * (abs(value) + node.is_lenient) + UNDERFLOW
    return between(node[0].dtype, value - error, value + error, node[0].unknown)


def relu(x: Interval) -> Interval:
    return monotonic(lambda a: np.maximum(a, 0), x)


def leaky_relu(x: Interval, alpha: float) -> Interval:
    return monotonic(lambda a: np.where(a < 0, a * a.dtype.type(alpha), a), x)


def divide(node: Node) -> Interval:
    if node[0].is_float:
        return node[0] / node[1]
    return pointwise(lambda a, b: (a - np.fmod(a, b)) // b, node[0], node[1])


def equal(a: Interval, b: Interval) -> Interval:
    bounds = (monotonic(order, a, b, dtype=BOOL) for order in (np.less_equal, np.greater_equal))
    return monotonic(np.logical_and, *bounds)


def where(node: Node) -> Interval:
    condition, a, b = node.inputs
    low, high = np.where(condition.low, a.low, b.low), np.where(condition.low, a.high, b.high)
    return between(a.dtype, low, high, condition.inexact)


def converted(x: Interval, dtype: np.dtype) -> Interval:
    if dtype == BOOL:
        return monotonic(np.logical_not, equal(x, x.like(0)))
    if dtype == np.float16:
        return rounded_to_half(x)
    result = monotonic(lambda a: a.astype(dtype), x, dtype=dtype)
    if dtype.kind == "f":
        return result
    limits = np.iinfo(dtype)
    fits = (x.low >= np.float64(limits.min)) & (x.high < np.float64(limits.max) + 1)
    # An integer that does not fit wraps, and ONNX leaves the result for such a float open.
    return result.forgetting(~fits if x.is_float else ~fits & x.inexact)


def cast(node: Node) -> Interval:
    x, dtype = node[0], helper.tensor_dtype_to_np_dtype(node.get("to"))
    if x.dtype == dtype:
        return x
    if node.is_lenient and (x.dtype, dtype) == (np.float64, np.float16):
        # ONNX Runtime rounds twice, by way of f32.
        return either(converted(x, dtype), converted(converted(x, np.dtype(np.float32)), dtype))
    return converted(x, dtype)


def dequantized(x: Interval, scale: Interval, zero_point: Interval | None) -> Interval:
    codes = converted(x, scale.dtype)
    return (codes - converted(zero_point, scale.dtype) if zero_point else codes) * scale


def dequantize_linear(node: Node) -> Interval:
    trailing = len(node[0].shape) - node.get("axis") - 1
    scale, zero_point = (exact(x.low.reshape(-1, *[1] * trailing)) for x in node.inputs[1:])
    return dequantized(node[0], scale, zero_point)


def _monotonic(function: Function, dtype: np.dtype | None = None) -> Definition:
    return lambda node: monotonic(function, *node.inputs, dtype=dtype)


def _increasing(function: Function) -> Definition:
    return lambda node: increasing(node, function, node[0])


DEFINITIONS: dict[str, Definition] = {
    "Abs": lambda n: abs(n[0]),
    "Add": lambda n: n[0] + n[1],
    "And": _monotonic(np.logical_and),
    "Cast": cast,
    "Ceil": _monotonic(np.ceil),
    "Clip": _monotonic(np.clip),
    "DequantizeLinear": dequantize_linear,
    "Div": divide,
    "Elu": _increasing(lambda x: np.where(x < 0, np.expm1(x), x)),
    "Equal": lambda n: equal(n[0], n[1]),
    "Erf": _increasing(special.erf),
    "Exp": _increasing(np.exp),
    "Floor": _monotonic(np.floor),
    "Gelu": lambda n: smooth(n, gelu, n[0]),
    "GreaterOrEqual": _monotonic(np.greater_equal, BOOL),
    "Less": _monotonic(np.less, BOOL),
    "Max": _monotonic(np.maximum),
    "Min": _monotonic(np.minimum),
    "Mod": lambda n: pointwise(np.mod, n[0], n[1]),
    "Mul": lambda n: n[0] * n[1],
    "Neg": lambda n: arithmetic(np.negative, n[0]),
    "Or": _monotonic(np.logical_or),
    "Relu": lambda n: relu(n[0]),
    "Sigmoid": _increasing(special.expit),
    "Sign": _monotonic(np.sign),
    "Sin": sine,
    "Softplus": _increasing(lambda x: np.logaddexp(x, 0)),
    "Sqrt": _monotonic(np.sqrt),
    "Sub": lambda n: n[0] - n[1],
    "Tanh": _increasing(np.tanh),
    "Where": where,
    "Xor": lambda n: pointwise(np.logical_xor, n[0], n[1]),
}
