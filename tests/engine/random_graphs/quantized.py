"""Random products of bytes over their whole range, in both of the ways that models spell them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from . import data
from .arithmetic import MOST_PRODUCTS, window
from .graph import RUNS, Graph, Size, Tensor, count, element_type, fixed, is_fixed, need

BYTES = (np.dtype(np.int8), np.dtype(np.uint8))


def codes(
    g: Graph, shape: Sequence[Size], is_weight: bool, dtype: np.dtype | None = None
) -> Tensor:
    g.need_room(shape)
    dtype = dtype or g.rng.choice(BYTES)
    generator = np.random.default_rng(g.rng.getrandbits(32))
    arrays = [
        np.asarray(generator.integers(0, 256, [size[run] for size in shape])).astype(dtype)
        for run in range(RUNS)
    ]
    if is_weight and is_fixed(*shape) and g.chance(0.8):
        return g.constant(arrays[0], dtype)
    return g.feed(arrays)


def zero_point(g: Graph, x: Tensor, shape: Sequence[Size] = ()) -> Tensor:
    if is_fixed(*shape) and g.chance(0.5):
        return g.constant(np.zeros([size[0] for size in shape]), x.dtype)
    return codes(g, shape, is_weight=True, dtype=x.dtype)


def scales(g: Graph, shape: Sequence[Size] = (), dtype: np.dtype = np.float32) -> Tensor:
    """Whole numbers where the weights are, which keeps sums exact."""
    choices = [1, 2] if g.style.weights == (data.whole,) else [0.0039, 0.02, 0.11]
    generator = np.random.default_rng(g.rng.getrandbits(32))
    return g.constant(generator.choice(choices, [size[0] for size in shape]), dtype)


def as_codes(g: Graph, x: Tensor) -> Tensor:
    """ONNX leaves open what a float becomes if it does not fit, so it is clipped first."""
    if x.dtype in BYTES:
        return x
    if x.is_float:
        x = g.add("Clip", [x, *(g.constant(limit, x.dtype) for limit in (-128, 127))], x)
    return g.add("Cast", [x], replace(x, dtype=BYTES[0]), to=element_type(BYTES[0]))


def dequantized(g: Graph, x: Tensor, axis: int | None = None) -> Tensor:
    shape = () if axis is None else (x.shape[axis],)
    need(is_fixed(*shape))
    scale = scales(g, shape)
    like = Tensor("", np.dtype(np.float32), x.shape)
    return g.add("DequantizeLinear", [x, scale, zero_point(g, x, shape)], like, axis=axis or 0)


def product(g: Graph) -> Tensor:
    a = as_codes(g, g.pick(lambda t: t.rank > 1))
    if a.rank > 2 and is_fixed(a.shape[1]) and g.chance(0.7):
        attributes, sizes = window(g, a.shape[2:])
        groups = g.rng.choice([n for n in (1, 1, 2, a.shape[1][0]) if n and a.shape[1][0] % n == 0])
        features = fixed(groups * max(g.length(), 1))
        taps = [fixed(a.shape[1][0] // groups), *map(fixed, attributes["kernel_shape"])]
        b = codes(g, [features, *taps], is_weight=True)
        operator, column_axis, attributes = "Conv", 0, attributes | {"group": groups}
        shape, terms = (a.shape[0], features, *sizes), count(taps)
    else:
        b = codes(g, [a.shape[-1], g.size()], is_weight=True)
        operator, column_axis, attributes = "MatMul", 1, {}
        shape, terms = (*a.shape[:-1], b.shape[1]), a.shape[-1]
    need(max(count([*shape, terms])) < MOST_PRODUCTS)

    if g.chance(0.5):
        like = Tensor("", np.dtype(np.int32), shape)
        zeros = [zero_point(g, x) for x in (a, b)[: g.rng.randint(0, 2)]]
        return g.add(operator + "Integer", [a, b, *zeros], like, **attributes)
    a, b = dequantized(g, a), dequantized(g, b, g.rng.choice([None, column_axis]))
    return g.add(operator, [a, b], replace(a, shape=shape), **attributes)
