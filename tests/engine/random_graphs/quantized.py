"""Random products of bytes over their whole range, in both of the ways that models spell them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .arithmetic import MOST_PRODUCTS, sum_of_products, window
from .graph import (
    MOST_ELEMENTS,
    RUNS,
    Graph,
    Size,
    Tensor,
    count,
    element_type,
    fixed,
    is_fixed,
    need,
)

BYTES = (np.dtype(np.int8), np.dtype(np.uint8))
BYTE_BOUND = 255


def codes(
    g: Graph, shape: Sequence[Size], is_weight: bool, dtype: np.dtype | None = None
) -> Tensor:
    need(max(count(shape)) <= MOST_ELEMENTS)
    dtype = dtype or g.rng.choice(BYTES)
    generator = np.random.default_rng(g.rng.getrandbits(32))
    arrays = [
        np.asarray(generator.integers(0, 256, [size[run] for size in shape])).astype(dtype)
        for run in range(RUNS)
    ]
    if is_weight and is_fixed(*shape) and g.chance(0.8):
        return g.constant(arrays[0], dtype)
    return g.feed(arrays, bound=BYTE_BOUND)


def zero_point(g: Graph, x: Tensor, shape: Sequence[Size] = ()) -> Tensor:
    if is_fixed(*shape) and g.chance(0.5):
        return g.constant(np.zeros([size[0] for size in shape]), x.dtype)
    return codes(g, shape, is_weight=True, dtype=x.dtype)


def dequantized(g: Graph, x: Tensor, axis: int | None = None) -> Tensor:
    shape = () if axis is None else (x.shape[axis],)
    need(is_fixed(*shape))
    scale = g.constant(g.elements(np.uint8, [size[0] for size in shape]) % 2 + 1, np.float32)
    like = Tensor("", np.dtype(np.float32), x.shape, bound=2 * BYTE_BOUND)
    return g.add("DequantizeLinear", [x, scale, zero_point(g, x, shape)], like, axis=axis or 0)


def product(g: Graph) -> Tensor:
    a = g.pick(lambda t: t.rank > 1 and not t.error and not (t.is_float and g.style.special))
    if a.dtype not in BYTES:
        need(a.bound <= np.iinfo(np.int8).max)
        a = g.add("Cast", [a], replace(a, dtype=BYTES[0]), to=element_type(BYTES[0]))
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
        like = Tensor("", np.dtype(np.int32), shape, max(terms) * BYTE_BOUND**2)
        zeros = [zero_point(g, x) for x in (a, b)[: g.rng.randint(0, 2)]]
        return g.add(operator + "Integer", [a, b, *zeros], like, **attributes)
    a, b = dequantized(g, a), dequantized(g, b, g.rng.choice([None, column_axis]))
    like = sum_of_products(g, replace(a, shape=shape), a, b, max(terms))
    return g.add(operator, [a, b], like, **attributes)
