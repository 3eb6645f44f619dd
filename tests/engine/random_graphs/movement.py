"""Random operators that move elements without changing them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from onnx import numpy_helper

from .graph import ONE, RUNS, Graph, Size, Tensor, count, each, fixed, is_fixed, need


def with_axis(x: Tensor, axis: int, *sizes: Size) -> Tensor:
    """`x` with `sizes` in place of one axis."""
    return replace(x, shape=(*x.shape[:axis], *sizes, *x.shape[axis + 1 :]))


def pick_axis(g: Graph) -> tuple[Tensor, int]:
    x = g.pick(lambda t: t.rank)
    return x, g.rng.randrange(x.rank)


def shape_tensor(g: Graph, shape: Sequence[Size]) -> Tensor:
    """The sizes as a tensor: a constant, an exporter's shape arithmetic, or an input."""
    if is_fixed(*shape):
        return g.constant([size[0] for size in shape])
    if g.chance(0.15):
        return g.feed([np.array([size[run] for size in shape]) for run in range(RUNS)])
    parts = []
    for size in shape:
        if is_fixed(size):
            parts.append(g.constant([size[0]]))
            continue
        source = g.pick(lambda t, size=size: size in t.shape)
        axis = source.shape.index(size)
        like = Tensor("", np.dtype(np.int64), (ONE,))
        parts.append(g.add("Shape", [source], like, start=axis, end=axis + 1))
    return g.add("Concat", parts, with_axis(parts[0], 0, fixed(len(shape))), axis=0)


def transpose(g: Graph) -> Tensor:
    x = g.pick(lambda t: t.rank > 1)
    return permuted(g, x, *g.rng.sample(range(x.rank), x.rank))


def permuted(g: Graph, x: Tensor, *order: int) -> Tensor:
    return g.add("Transpose", [x], replace(x, shape=tuple(x.shape[i] for i in order)), perm=order)


def reshape(g: Graph) -> Tensor:
    """Merges some neighbouring axes, and may split them again in another way."""
    x, first = pick_axis(g)
    last = g.rng.randint(first + 1, min(first + 3, x.rank))
    merged = count(x.shape[first:last])
    factor = g.rng.choice([f for f in range(1, 17) if all(n % f == 0 for n in merged)])
    rest = each(lambda n: n // factor, merged)
    middle = g.rng.choice([[rest, fixed(factor)], [fixed(factor), rest]]) if factor > 1 else [rest]
    shape = [*x.shape[:first], *middle, *x.shape[last:]]
    need(len(shape) <= 5)
    spelled = list(shape)
    if min(count(shape)) > 0 and g.chance(0.7):
        spelled[first + middle.index(rest)] = fixed(-1)
    target = shape_tensor(g, spelled)
    return g.add("Reshape", [x, target], replace(x, shape=tuple(shape)), allowzero=1)


def flatten(g: Graph) -> Tensor:
    x, axis = pick_axis(g)
    shape = (count(x.shape[:axis]), count(x.shape[axis:]))
    return g.add("Flatten", [x], replace(x, shape=shape), axis=axis)


def unsqueeze(g: Graph) -> Tensor:
    x = g.pick(lambda t: t.rank < 5)
    axis = g.rng.randint(0, x.rank)
    shape = (*x.shape[:axis], ONE, *x.shape[axis:])
    return g.add("Unsqueeze", [x, g.constant([axis])], replace(x, shape=shape))


def squeeze(g: Graph) -> Tensor:
    x = g.pick(lambda t: ONE in t.shape)
    axis = x.shape.index(ONE)
    return g.add("Squeeze", [x, g.constant([axis])], with_axis(x, axis))


def identity(g: Graph) -> Tensor:
    x = g.pick()
    return g.add("Identity", [x], x)


def expand(g: Graph) -> Tensor:
    x = g.pick(lambda t: t.rank < 5)
    shape = [g.size() if size == ONE else size for size in (ONE,) * g.rng.randint(0, 1) + x.shape]
    return g.add("Expand", [x, shape_tensor(g, shape)], replace(x, shape=tuple(shape)))


def fill(g: Graph) -> Tensor:
    x = g.pick()
    value = numpy_helper.from_array(g.elements(x.dtype, [1]))
    like = Tensor("", x.dtype, x.shape)
    return g.add("ConstantOfShape", [shape_tensor(g, x.shape)], like, value=value)


def sizes_of(g: Graph) -> Tensor:
    """Arithmetic on this is folded into the arithmetic of sizes."""
    x = g.pick(lambda t: t.rank)
    like = Tensor("", np.dtype(np.int64), (fixed(x.rank),))
    return g.add("Shape", [x], like)


def positions(g: Graph) -> Tensor:
    x, axis = pick_axis(g)
    size = x.shape[axis]
    sizes = g.add("Shape", [x], Tensor("", np.dtype(np.int64), (fixed(x.rank),)))
    limit = g.add("Gather", [sizes, g.constant(axis)], with_axis(sizes, 0))
    step = g.rng.randint(1, 2)
    like = Tensor("", sizes.dtype, (each(lambda n: -(-n // step), size),))
    return g.add("Range", [g.constant(0), limit, g.constant(step)], like)


def slice_axis(g: Graph) -> Tensor:
    x, axis = pick_axis(g)
    step = g.rng.choice([1, 1, 1, 2, 3, -1, -2])
    far = g.rng.choice([2**31 - 1, 2**63 - 1])
    start = g.rng.choice([0, 0, 1, 2, -3] if step > 0 else [-1, -1, far, 3])
    end = g.rng.choice([far, far, -1, 1, 4, 17] if step > 0 else [-far, -far, 0, -5])
    size = each(lambda n: len(range(n)[start:end:step]), x.shape[axis])
    need(g.style.empty or min(size) > 0)
    first = g.feed([np.array([start])] * RUNS) if g.chance(0.1) else g.constant([start])
    rest = [g.constant([number]) for number in (end, axis, step)]
    return g.add("Slice", [x, first, *rest], with_axis(x, axis, size))


def split(g: Graph) -> Tensor:
    x, axis = pick_axis(g)
    need(min(x.shape[axis]) > 1)
    first = each(lambda n: (n + 1) // 2, x.shape[axis])
    sizes = [first, each(int.__sub__, x.shape[axis], first)]
    likes = [with_axis(x, axis, size) for size in sizes]
    parts = g.add_many("Split", [x], likes, axis=axis, num_outputs=2)
    g.offer(parts[0])
    return parts[1]


def concat(g: Graph) -> Tensor:
    x, axis = pick_axis(g)
    others = with_axis(x, axis).shape
    parts = [x]
    for _ in range(g.rng.randint(1, 3)):
        parts.append(
            g.pick(
                lambda t: (t.dtype, t.rank, with_axis(t, axis).shape) == (x.dtype, x.rank, others)
            )
            if g.chance(0.7)
            else g.weight(x.dtype, with_axis(x, axis, g.size()).shape)
        )
    g.rng.shuffle(parts)
    size = each(lambda *lengths: sum(lengths), *(part.shape[axis] for part in parts))
    return g.add("Concat", parts, with_axis(x, axis, size), axis=axis)


def pad(g: Graph) -> Tensor:
    x = g.pick(lambda t: t.rank and t.is_number)
    mode = g.rng.choice(["constant", "constant", "edge", "reflect", "wrap"])
    pads = []
    for size in x.shape * 2:
        most = 3 if mode == "constant" else min(3, min(size) - 1)
        least = -1 if mode == "constant" and min(size) > 2 else 0
        pads.append(g.rng.randint(least, most) if most > 0 and g.chance(0.5) else 0)
    if mode == "constant" and g.chance(0.4):
        # Whole vectors of padding.
        pads[g.rng.choice([x.rank - 1, -1])] = g.rng.choice([4, 8, 16, 19, 32])
    shape = tuple(
        each(lambda *lengths: sum(lengths), size, fixed(pads[axis] + pads[x.rank + axis]))
        for axis, size in enumerate(x.shape)
    )
    value = g.constant(g.rng.choice([0, 0, 2]), x.dtype)
    like = replace(x, shape=shape)
    return g.add("Pad", [x, g.constant(pads), value], like, mode=mode)


def tile(g: Graph) -> Tensor:
    x = g.pick(lambda t: t.rank)
    repeats = [g.rng.choice([1, 1, 2, 3]) for _ in x.shape]
    shape = tuple(count([size, fixed(n)]) for size, n in zip(x.shape, repeats, strict=True))
    return g.add("Tile", [x, g.constant(repeats)], replace(x, shape=shape))


def depth_to_space(g: Graph) -> Tensor:
    x = g.pick(lambda t: t.rank == 4 and t.dtype == np.float32)
    need(all(channels % 4 == 0 for channels in x.shape[1]))
    sides = (count([size, fixed(2)]) for size in x.shape[2:])
    like = replace(x, shape=(x.shape[0], each(lambda n: n // 4, x.shape[1]), *sides))
    return g.add("DepthToSpace", [x], like, blocksize=2, mode=g.rng.choice(["DCR", "CRD"]))


def upsample(g: Graph) -> Tensor:
    x = g.pick(lambda t: t.rank == 4 and t.dtype == np.float32)
    scales = [1, 1, g.rng.randint(1, 3), g.rng.randint(1, 3)]
    shape = tuple(count([size, fixed(scale)]) for size, scale in zip(x.shape, scales, strict=True))
    return g.add("Resize", [x, None, g.constant(scales, np.float32)], replace(x, shape=shape))


OPERATORS = {
    transpose: 6,
    reshape: 6,
    flatten: 1,
    unsqueeze: 2,
    squeeze: 1,
    identity: 1,
    expand: 2,
    fill: 1,
    positions: 1,
    slice_axis: 5,
    split: 2,
    concat: 5,
    pad: 3,
    tile: 1,
    depth_to_space: 2,
    sizes_of: 2,
    upsample: 1,
}
