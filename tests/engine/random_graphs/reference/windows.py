"""The definitions of convolutions and pooling."""

import functools
import math
from collections.abc import Iterator

import numpy as np

from .interval import Function, Interval, moved
from .node import Definition, Node
from .reductions import quotient, without_zero_point

# Winograd's error, as a share of the root mean square of a layer's outputs.
WINOGRAD_ERROR = 3e-5

# An input that is this many times the median magnitude is an outlier.
OUTLIER_RATIO = 1000


class Window:
    def __init__(self, node: Node) -> None:
        self.kernel = np.array(node.get("kernel_shape"))
        rank = len(self.kernel)
        self.strides = np.array(node.get("strides", [1] * rank))
        self.dilations = np.array(node.get("dilations", [1] * rank))
        self.before, self.after = np.reshape(node.get("pads", [0] * 2 * rank), (2, rank))
        self.reach = (self.kernel - 1) * self.dilations + 1
        self.rounds_up = node.get("ceil_mode", 0)
        self.taps = math.prod(self.kernel.tolist())

    def slices(self, counts: np.ndarray) -> Iterator[tuple[tuple, tuple]]:
        """Each tap's index in a filter, and in a padded image for `counts` positions."""
        for tap in np.ndindex(*self.kernel):
            starts = tap * self.dilations
            ends = starts + (counts - 1) * self.strides + 1
            yield (..., *tap), (..., *map(slice, starts, ends, self.strides))

    def views(self, x: np.ndarray, padding: float, overhang: float = 0) -> list[np.ndarray]:
        """What each tap reads. `overhang` lies past the padding, where only `ceil_mode` reaches."""
        sides = np.array(x.shape[2:])
        spare = sides + self.before + self.after - self.reach
        counts = spare // self.strides + 1
        if self.rounds_up:
            counts += (spare % self.strides > 0) & (counts * self.strides < sides + self.before)
        ends = sides + self.before + self.after
        room = np.maximum(ends, (counts - 1) * self.strides + self.reach)
        padded = np.full((*x.shape[:2], *room), overhang, x.dtype)
        padded[(..., *map(slice, ends))] = padding
        padded[(..., *map(slice, self.before, self.before + sides))] = x
        return [padded[index] for _, index in self.slices(counts)]


def _convolve(window: Window, groups: int, x: np.ndarray, w: np.ndarray) -> np.ndarray:
    patches = np.stack(window.views(x, 0), axis=2)
    batch, _, _, *sides = patches.shape
    filters = w.reshape(groups, len(w) // groups, -1)
    sums = filters @ patches.reshape(batch, groups, filters.shape[2], math.prod(sides))
    return sums.reshape(batch, len(w), *sides)


def _spread(window: Window, groups: int, x: np.ndarray, w: np.ndarray) -> np.ndarray:
    batch, channels, *sides = x.shape
    ends = (np.array(sides) - 1) * window.strides + window.reach
    result = np.zeros((batch, groups * w.shape[1], *ends))
    x = x.reshape(batch, groups, channels // groups, math.prod(sides))
    for tap, index in window.slices(np.array(sides)):
        sums = w[tap].reshape(groups, channels // groups, -1).mT @ x
        result[index] += sums.reshape(*result.shape[:2], *sides)
    return result[(..., *map(slice, window.before, ends - window.after))]


def _convolution(node: Node, kind: Function, x: Interval, w: Interval, *addends) -> Interval:
    window, groups = Window(node), node.get("group", 1)
    product = functools.partial(kind, window, groups)
    if w.is_float:
        # An infinite weight over the padding may be skipped, or be multiplied by zero.
        w = w.forgetting(~np.isfinite(w.low))
    terms = x.shape[1] // groups * window.taps
    result = node.sum(lambda a, b, *rest: sum(rest, product(a, b)), terms, x, w, *addends)
    if result.low.size and w.low.size and _may_be_winograd(window, w):
        return result.widened(0, WINOGRAD_ERROR * _ordinary_magnitude(product, x, w))
    return result


def _may_be_winograd(window: Window, w: Interval) -> bool:
    """It is not for built filters, whose weights are all equal or are whole numbers."""
    is_dense = (window.strides == 1).all() and (window.dilations == 1).all()
    is_built = (w.low == w.low.flat[0]).all() or (w.low == np.rint(w.low)).all()
    return w.low.dtype == np.float32 and w.shape[2:] == (3, 3) and is_dense and not is_built


def _ordinary_magnitude(product: Function, x: Interval, w: Interval) -> float:
    """The root mean square of the outputs, without what outliers add to it."""
    values = np.nan_to_num(x.high, posinf=0, neginf=0).astype(np.float64)
    if not values.any():
        return 0
    values[abs(values) > OUTLIER_RATIO * np.median(abs(values[values != 0]))] = 0
    outputs = product(values, np.nan_to_num(w.low).astype(np.float64))
    return float(np.sqrt(np.mean(outputs**2)))


def conv(node: Node, kind: Function = _convolve) -> Interval:
    """A fourth operand is FusedConv's residual."""
    x, w, bias, residual = (node[position] for position in range(4))
    bias = bias and moved(lambda a: a.reshape(-1, *[1] * (len(x.shape) - 2)), bias)
    return _convolution(node, kind, x, w, *filter(None, (bias, residual)))


def conv_transpose(node: Node) -> Interval:
    """As a convolution of an image with zeros between its pixels, any weight meets a zero."""
    return conv(node, _spread).forgetting(not np.isfinite(node[1].low).all())


def conv_integer(node: Node) -> Interval:
    x, w = without_zero_point(node[0], node[2]), without_zero_point(node[1], node[3])
    return _convolution(node, _convolve, x, w)


def max_pool(node: Node) -> Interval:
    window = Window(node)
    return moved(lambda x: functools.reduce(np.maximum, window.views(x, -np.inf, -np.inf)), node[0])


def average_pool(node: Node, x: Interval, counts_overhang: bool = False) -> Interval:
    window, counts_padding = Window(node), node.get("count_include_pad", 0)
    ones = np.ones((1, 1, *x.shape[2:]))
    counts = sum(window.views(ones, counts_padding, counts_padding and counts_overhang))
    return quotient(node.sum(lambda a: sum(window.views(a, 0)), window.taps, x), x.like(counts))


DEFINITIONS: dict[str, Definition] = {
    "AveragePool": lambda n: average_pool(n, n[0]),
    "Conv": conv,
    "ConvInteger": conv_integer,
    "ConvTranspose": conv_transpose,
    "MaxPool": max_pool,
}
