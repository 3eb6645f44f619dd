"""The definitions of operators that move elements without changing them."""

import math

import numpy as np
from onnx import numpy_helper

from .interval import Interval, exact, moved
from .node import Definition, Node

# A coordinate that is this near the border of two pixels may round to either.
RESIZE_TIE = 1e-6


def gather_elements(x: np.ndarray, node: Node) -> np.ndarray:
    """The result has the indices' shape, whereas `np.take_along_axis` would broadcast them."""
    places = list(np.indices(node[1].shape))
    places[node.get("axis")] = node[1].low
    return x[tuple(places)]


def reshape(node: Node) -> Interval:
    shape = node.numbers(1)
    if not node.get("allowzero"):
        shape = [size or node[0].shape[axis] for axis, size in enumerate(shape)]
    return moved(lambda x: x.reshape(shape), node[0])


def flatten(node: Node) -> Interval:
    shape, axis = node[0].shape, node.get("axis")
    return moved(lambda x: x.reshape(math.prod(shape[:axis]), math.prod(shape[axis:])), node[0])


def expand(node: Node) -> Interval:
    shape = np.broadcast_shapes(node[0].shape, tuple(node.numbers(1)))
    return moved(lambda x: np.broadcast_to(x, shape), node[0])


def constant_of_shape(node: Node) -> Interval:
    value = numpy_helper.to_array(node.get("value"))
    return exact(np.full(node.numbers(0), value[0]))


def slice_axis(node: Node) -> Interval:
    (start,), (end,), (axis,), (step,) = map(node.numbers, range(1, 5))
    return moved(lambda x: x[(slice(None),) * axis + (slice(start, end, step),)], node[0])


def split(node: Node) -> list[Interval]:
    axis = node.get("axis")
    middle = (node[0].shape[axis] + 1) // 2
    return [moved(lambda x, i=i: np.split(x, [middle], axis)[i], node[0]) for i in range(2)]


def pad(node: Node) -> Interval:
    pads, mode = np.reshape(node.numbers(1), (2, -1)).T, node.get("mode")

    def padded(x: np.ndarray, value: np.ndarray) -> np.ndarray:
        cuts = np.maximum(-pads, 0)
        x = x[tuple(slice(a, n - b) for (a, b), n in zip(cuts, x.shape, strict=True))]
        options = {"constant_values": value} if mode == "constant" else {}
        return np.pad(x, np.maximum(pads, 0), mode, **options)

    return moved(padded, node[0], node[2])


def depth_to_space(node: Node) -> Interval:
    n, channels, h, w = node[0].shape
    side = node.get("blocksize")
    c = channels // side**2
    split, order = (n, side, side, c, h, w), (0, 3, 4, 1, 5, 2)
    if node.get("mode") == "CRD":
        split, order = (n, c, side, side, h, w), (0, 1, 4, 2, 5, 3)
    shape = (n, c, h * side, w * side)
    return moved(lambda x: x.reshape(split).transpose(order).reshape(shape), node[0])


def resize_to_nearest(node: Node) -> Interval:
    x = node[0]
    for axis, scale in enumerate(node[2].low):
        length = x.shape[axis]
        centres = (np.arange(int(np.float32(length) * scale)) + 0.5) / float(scale)
        sources = np.minimum(centres.astype(np.int64), length - 1)
        x = moved(lambda a, sources=sources, axis=axis: a.take(sources, axis), x)
        ties = abs(centres - np.rint(centres)) < RESIZE_TIE * centres
        x = x.forgetting(ties.reshape(-1, *[1] * (len(x.shape) - axis - 1)))
    return x


def scatter_maximum(node: Node) -> Interval:
    places = list(np.indices(node[1].shape))
    places[node.get("axis")] = node[1].low

    def scattered(x: np.ndarray, updates: np.ndarray) -> np.ndarray:
        x = x.copy()
        np.maximum.at(x, tuple(places), updates)
        return x

    # ONNX leaves open whether this maximum passes a NaN on.
    return moved(scattered, *(x.forgetting(np.isnan(x.low)) for x in (node[0], node[2])))


def _moving(function) -> Definition:
    return lambda node: moved(lambda x: function(x, node), node[0])


DEFINITIONS: dict[str, Definition] = {
    "Compress": _moving(lambda x, n: np.compress(n[1].low, x, n.get("axis"))),
    "Concat": lambda n: moved(lambda *parts: np.concatenate(parts, n.get("axis")), *n.inputs),
    "ConstantOfShape": constant_of_shape,
    "DepthToSpace": depth_to_space,
    "Expand": expand,
    "Flatten": flatten,
    "Gather": _moving(lambda x, n: np.take(x, n[1].low, n.get("axis", 0))),
    "GatherElements": _moving(gather_elements),
    "Identity": lambda n: n[0],
    "Pad": pad,
    "Range": lambda n: exact(np.arange(*map(n.numbers, range(3))), n[0].dtype),
    "Reshape": reshape,
    "Resize": resize_to_nearest,
    "ScatterElements": scatter_maximum,
    "Shape": lambda n: exact(n[0].shape[n.get("start") : n.get("end")], np.int64),
    "Slice": slice_axis,
    "Split": split,
    "Squeeze": _moving(lambda x, n: x.squeeze(tuple(n.numbers(1)))),
    "Tile": _moving(lambda x, n: np.tile(x, n.numbers(1))),
    "Transpose": _moving(lambda x, n: x.transpose(n.get("perm"))),
    "Trilu": _moving(lambda x, n: (np.triu if n.get("upper") else np.tril)(x, n.numbers(1))),
    "Unsqueeze": _moving(lambda x, n: np.expand_dims(x, n.numbers(1))),
}
