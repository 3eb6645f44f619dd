"""Random arithmetic on sizes, which onnxjit keeps as formulas for as long as it can."""

import math
from dataclasses import replace

import numpy as np

from .arithmetic import converted, elementwise
from .graph import ONE, RUNS, Graph, Tensor, each, fixed, need
from .movement import pick_axis, shape_tensor, with_axis

INT64 = np.dtype(np.int64)

# Their products with some sizes are whole numbers only once they are rounded to f32.
FRACTIONS = (0.1, 0.3, 0.7, 0.9, 1 / 3, 1.2, 1.4, 2.5)


def length_of(g: Graph, x: Tensor, axis: int) -> Tensor:
    return g.add("Shape", [x], Tensor("", INT64, (ONE,)), start=axis, end=axis + 1)


def as_data(g: Graph) -> Tensor:
    """A hash or a ratio of a size, which wraps or rounds in its type."""
    dtype = g.rng.choice(["int32", "int32", "int64", "float32", "float32", "float16", "uint8"])
    x = converted(g, length_of(g, *pick_axis(g)), dtype)
    numbers = {
        "int32": [1103515245, 2**31 - 1, 65537, 1000, 7, -3],
        "int64": [6364136223846793005, 2**62, 1103515245, 1000, 7, -3],
        "float32": [*FRACTIONS, 3, 7, 4097, 16777217],
        "float16": [*FRACTIONS, 3, 7, 2047],
        "uint8": [3, 100, 255],
    }[dtype]
    for step in range(g.rng.randint(1, 3)):
        operators = ["Mul", "Mul", "Add", "Sub", "Div", "Div" if x.is_float else "Mod"]
        operator = g.rng.choice(operators if step else operators[:-2])
        x = elementwise(g, operator, x, g.constant(g.rng.choice(numbers), dtype))
    if x.is_float and g.chance(0.5):
        x = elementwise(g, g.rng.choice(["Floor", "Ceil"]), x)
    return converted(g, x, g.rng.choice([INT64, np.float32])) if g.chance(0.5) else x


def _with_round_length(g: Graph) -> tuple[Tensor, int]:
    if g.chance(0.5):
        return pick_axis(g)
    lengths = tuple(g.rng.choice([10, 30, 90, 640]) for _ in range(RUNS))
    return g.input(np.float32, [lengths if g.style.dynamic else fixed(lengths[0]), g.size()]), 0


def leading_share(g: Graph) -> Tensor:
    """`x[:int(n * 0.7)]`."""
    x, axis = _with_round_length(g)
    share = np.float32(g.rng.choice(FRACTIONS))
    length = converted(g, length_of(g, x, axis), np.float32)
    end = converted(g, elementwise(g, "Mul", length, g.constant(share, np.float32)), INT64)
    size = each(lambda n: min(n, int(np.float32(n) * share)), x.shape[axis])
    operands = [x, g.constant([0]), end, g.constant([axis]), g.constant([1])]
    return g.add("Slice", operands, with_axis(x, axis, size))


def resize(g: Graph) -> Tensor:
    x, axis = _with_round_length(g)
    scale = np.float32(g.rng.choice(FRACTIONS))
    size = each(lambda n: int(np.float32(n) * scale), x.shape[axis])
    # ONNX Runtime copies a tensor whose size stays the same, whatever the scale.
    need(x.dtype == np.float32 and all(map(int.__ne__, size, x.shape[axis])))
    scales = g.constant([scale if i == axis else 1 for i in range(x.rank)], np.float32)
    return g.add("Resize", [x, None, scales], with_axis(x, axis, size))


def reshape_by_own_sizes(g: Graph) -> Tensor:
    """Without `allowzero`, a size that is 0 at run time copies the size at its new position."""
    if g.style.dynamic and g.chance(0.5):
        shape = [(g.length(), 0, g.length()), *(g.size() for _ in range(g.rng.randint(1, 2)))]
        g.offer(g.input(np.float32, g.rng.sample(shape, len(shape))))
    x = g.pick(lambda t: t.rank > 1)
    target = g.rng.sample(x.shape, g.rng.randint(2, x.rank))
    if len(target) < x.rank or g.chance(0.7):
        target[g.rng.randrange(len(target))] = fixed(-1)
    runs = []
    for run in range(RUNS):
        sizes = [size[run] or x.shape[axis][run] for axis, size in enumerate(target)]
        elements, known = math.prod(size[run] for size in x.shape), abs(math.prod(sizes))
        need(known and elements % known == 0 if -1 in sizes else known == elements)
        runs.append([elements // known if size == -1 else size for size in sizes])
    like = replace(x, shape=tuple(zip(*runs, strict=True)))
    return g.add("Reshape", [x, shape_tensor(g, target)], like)


OPERATORS = {as_data: 3, leading_share: 0.5, resize: 0.5, reshape_by_own_sizes: 1.5}
