"""Random operators whose indices or sizes depend on data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .graph import RUNS, Graph, Size, Tensor, fixed, is_fixed, need
from .movement import pick_axis, with_axis


def indices_into(g: Graph, axis: Size, shape: Sequence[Size]) -> Tensor:
    least = min(axis)
    need(least > 0)
    g.need_room(shape)
    generator = np.random.default_rng(g.rng.getrandbits(32))
    dtype = g.rng.choice([np.int32, np.int64])
    arrays = [
        np.asarray(generator.integers(-least, least, [size[run] for size in shape]), dtype)
        for run in range(RUNS)
    ]
    return g.constant(arrays[0], dtype) if is_fixed(*shape) and g.chance(0.5) else g.feed(arrays)


def gather(g: Graph) -> Tensor:
    x, axis = pick_axis(g)
    need(x.rank < 5)
    shape = [g.size() for _ in range(g.rng.randint(0, 2))]
    indices = indices_into(g, x.shape[axis], shape)
    return g.add("Gather", [x, indices], with_axis(x, axis, *shape), axis=axis)


def gather_elements(g: Graph) -> Tensor:
    x, axis = pick_axis(g)
    like = with_axis(x, axis, g.size())
    return g.add("GatherElements", [x, indices_into(g, x.shape[axis], like.shape)], like, axis=axis)


def scatter_maximum(g: Graph) -> Tensor:
    x, axis = pick_axis(g)
    need(x.dtype in (np.float32, np.int32, np.int64))
    updates = g.weight(x.dtype, with_axis(x, axis, g.size()).shape)
    operands = [x, indices_into(g, x.shape[axis], updates.shape), updates]
    return g.add("ScatterElements", operands, x, axis=axis, reduction="max")


def triangle(g: Graph) -> Tensor:
    x = g.pick(lambda t: t.rank > 1 and t.dtype in (np.float32, np.int64))
    return g.add("Trilu", [x, g.constant(g.rng.randint(-2, 2))], x, upper=g.rng.randint(0, 1))


def largest(g: Graph) -> Tensor:
    x, axis = pick_axis(g)
    need(x.is_number and min(x.shape[axis]) > 0)
    wanted = g.rng.randint(1, min(x.shape[axis]))
    values = with_axis(x, axis, fixed(wanted))
    places = replace(values, dtype=np.dtype(np.int64))
    return g.rng.choice(g.add_many("TopK", [x, g.constant([wanted])], [values, places], axis=axis))


def compress(g: Graph) -> Tensor:
    x, axis = pick_axis(g)
    condition = g.input(bool, [x.shape[axis]])
    kept = tuple(int(array.sum()) for array in g.feeds[condition.name])
    need(g.style.empty or min(kept) > 0)
    return g.add("Compress", [x, condition], with_axis(x, axis, kept), axis=axis)


OPERATORS = {
    gather: 3,
    gather_elements: 1,
    scatter_maximum: 1,
    triangle: 1,
    largest: 1,
    compress: 1,
}
