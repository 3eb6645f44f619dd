"""Single layers at the sizes that reach the tuned kernels, with something fused on either side."""

import contextlib
import random
from collections.abc import Callable, Sequence
from dataclasses import replace

from . import arithmetic, contrib, data, idioms, movement, quantized
from .arithmetic import elementwise
from .graph import ONE, Graph, Size, Tensor, Unfit, count, draw_style, each, fixed
from .movement import permuted

# Around the widths of vectors and panels, and the heights of tiles and blocks.
WIDTHS = (1, 2, 3, 5, 8, 13, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65, 96, 100, 129)
LONG_DEPTHS = (257, 1024, 1031, 2304, 4099, 9000)

FLOATS = ("float32",) * 4 + ("float16", "float64")

Layer = Callable[[Graph], Tensor]


def generate_layer(layer: Layer, seed: int) -> Graph:
    rng = random.Random(f"{layer.__name__} {seed}")
    style = draw_style(rng)
    while True:
        with contextlib.suppress(Unfit):
            g = Graph(rng, style)
            _finish(g, layer(g))
            return g


def _finish(g: Graph, result: Tensor) -> None:
    """Adds an epilogue, and makes outputs of its last value and some of the others."""
    tails = [arithmetic.binary] * 3 + [arithmetic.unary, arithmetic.where, arithmetic.cast]
    tails += [arithmetic.compare, movement.transpose, movement.reshape, movement.concat]
    for _ in range(g.rng.randint(0, 3)):
        g.operands = [result]
        with contextlib.suppress(Unfit):
            result = g.rng.choice(tails)(g)
            g.outputs += [g.operands[0].name] if g.chance(0.3) else []
    g.outputs.append(result.name)


def _size(g: Graph, *choices: int, least: int = 1) -> Size:
    first, last = g.rng.choice(choices), g.rng.choice(choices)
    return (first, least, last) if g.style.dynamic and g.chance(0.6) else fixed(first)


def _least(g: Graph) -> int:
    return g.rng.randint(0, 1)


def _batch(g: Graph) -> Size:
    return _size(g, 1, 1, 2, 3, least=_least(g))


def _start(g: Graph, dtypes: tuple[str, ...], shape: list[Size]) -> Tensor:
    """The first operand, which may be computed or a view."""
    dtype = g.rng.choice(dtypes)
    g.operands = [g.input(dtype, shape)]
    if g.chance(0.3):
        g.operands = [g.rng.choice([arithmetic.unary, movement.transpose])(g)]
    return g.operands[0]


def _image_shape(g: Graph, *channels: int) -> list[Size]:
    sides = g.rng.choice([[(7, 16, 33, 70)], *[[(3, 5, 8, 9, 14, 19)] * 2] * 3, [(2, 3, 5, 6)] * 3])
    sizes = [_size(g, *side, least=g.rng.choice([1, 4])) for side in sides]
    return [_batch(g), fixed(g.rng.choice(channels)), *sizes]


def conv(g: Graph) -> Tensor:
    _start(g, FLOATS, _image_shape(g, *WIDTHS))
    return arithmetic.conv(g)


def depthwise(g: Graph) -> Tensor:
    _start(g, FLOATS, _image_shape(g, *WIDTHS))
    return _depthwise(g)


def pool(g: Graph) -> Tensor:
    _start(g, FLOATS, _image_shape(g, *WIDTHS))
    return arithmetic.pool(g)


def winograd(g: Graph) -> Tensor:
    channels, features = (fixed(g.rng.choice([16, 24, 33, 40, 64, 70])) for _ in range(2))
    sides = [_size(g, 6, 7, 9, 12, 14, 17, 22, 37, least=3) for _ in range(2)]
    x = g.input(g.rng.choice(["float32"] * 5 + ["float16"]), [_batch(g), channels, *sides])
    weights = g.constant(g.elements(x.dtype, [features[0], channels[0], 3, 3]), x.dtype)
    pads = [g.rng.choice([0, 1, 1, 1, 2]) for _ in range(4)]
    sizes = [each(int.__add__, s, fixed(pads[i] + pads[i + 2] - 2)) for i, s in enumerate(sides)]
    like = replace(x, shape=(x.shape[0], features, *sizes))
    return g.add("Conv", [x, weights], like, kernel_shape=[3, 3], pads=pads)


def matmul(g: Graph) -> Tensor:
    batch = [_batch(g) for _ in range(g.rng.randint(0, 2))]
    rows = [_size(g, *WIDTHS, 300, least=_least(g))] if g.chance(0.9) else []
    depth = _size(g, *WIDTHS, least=_least(g))
    _start(g, (*FLOATS, "int32", "int64"), [*batch, *rows, depth])
    return arithmetic.matmul(g)


def long_matmul(g: Graph) -> Tensor:
    depth = _size(g, *LONG_DEPTHS) if g.chance(0.3) else fixed(g.rng.choice(LONG_DEPTHS))
    a = _start(g, ("float32", "float32", "float64", "int32"), [_size(g, 1, 2, 7, 15, 50), depth])
    b = g.weight(a.dtype, [a.shape[1], fixed(g.rng.choice(WIDTHS))])
    return g.add("MatMul", [a, b], replace(a, shape=(a.shape[0], b.shape[1])))


def long_sum(g: Graph) -> Tensor:
    """Statistics of many elements, which a convolution before them lays out channels-last."""
    kinds = (data.offset, data.constant, data.page, *g.style.inputs)
    dtype = g.rng.choice(FLOATS[:-1])
    if g.chance(0.5):
        sides = [_size(g, 64, 97, 150) for _ in "hw"]
        g.operands = [g.input(dtype, [ONE, fixed(g.rng.choice([1, 3])), *sides], kinds)]
        x = _pointwise(g, [4, 16]) if g.chance(0.8) else g.operands[0]
        if g.chance(0.5):
            return arithmetic.normalize_channels(g, x)
        return arithmetic.reduced(g, g.rng.choice(["ReduceMean", "ReduceSum"]), x, [2, 3])
    shape = [_size(g, 5000, 20_011, 70_000), _size(g, 1, 2, 5, 17)]
    g.operands = [g.input(dtype, g.rng.sample(shape, 2), kinds)]
    steps = [arithmetic.reduce] * 3 + [arithmetic.softmax, arithmetic.normalize]
    return g.rng.choice([*steps, arithmetic.running_sum, idioms.spelled_normalization])(g)


def integer_product(g: Graph) -> Tensor:
    shape = _image_shape(g, 3, 4, 6, 16, 20, 33, 64, 132)
    if g.chance(0.4):
        shape = [shape[0], shape[2], _size(g, 2, 12, 31, 64, 200, 4100)]
    g.operands = [quantized.codes(g, shape, is_weight=False)]
    return quantized.product(g)


def copy(g: Graph) -> Tensor:
    """Moves elements between rows that are about as long as a few vectors."""
    sizes = [_size(g, 1, 2, 3, 4, 8, 9, 12, 16, 24, 32, 35) for _ in range(g.rng.randint(2, 3))]
    g.operands = [g.input(g.rng.choice(g.style.dtypes), sizes)]
    steps = [movement.pad, movement.pad, movement.transpose, movement.slice_axis, movement.concat]
    for _ in range(g.rng.randint(1, 3)):
        g.operands = [g.rng.choice(steps)(g)]
    return g.operands[0]


def chain(g: Graph) -> Tensor:
    """Layers in a row, on tensors that are or may be large enough to be run in strips."""
    if g.chance(0.6):
        sides = [
            _size(g, 9, 20, 37, least=5) if g.style.dynamic else _size(g, 60, 75) for _ in "hw"
        ]
        x = g.input("float32", [_batch(g), fixed(g.rng.choice([3, 16, 24, 64])), *sides])
        steps = [arithmetic.conv, arithmetic.pool, _pointwise, _pointwise, _depthwise, _depthwise]
    else:
        rows = _size(g, 5, 33, 100) if g.style.dynamic else _size(g, 150, 301)
        x = g.input("float32", [_batch(g), _size(g, 1, 3, 4), rows, _size(g, 16, 65, 200)])
        steps = [arithmetic.matmul] * 3 + [arithmetic.softmax, arithmetic.normalize]
    steps += [arithmetic.binary, arithmetic.reduce, movement.pad, movement.slice_axis]
    for _ in range(g.rng.randint(2, 4)):
        g.operands = []
        g.offer(x)
        x = g.rng.choice(steps)(g)
    return x


def _pointwise(g: Graph, widths: Sequence[int] = (8, 32, 72, 96)) -> Tensor:
    x, features = arithmetic.image(g), fixed(g.rng.choice(widths))
    weights = g.weight(x.dtype, [features, x.shape[1], *[ONE] * (x.rank - 2)])
    like = movement.with_axis(x, 1, features)
    return g.add("Conv", [x, weights], like, kernel_shape=[1] * (x.rank - 2))


def _depthwise(g: Graph) -> Tensor:
    return arithmetic.conv(g, depthwise=True)


def attention(g: Graph) -> Tensor:
    batch, heads, width = _batch(g), fixed(g.rng.randint(1, 4)), fixed(g.rng.choice([4, 9, 32]))
    queries = _size(g, 1, 5, 16, 23, 70)
    keys = queries if g.chance(0.6) else _size(g, 2, 17, 64, 81)

    dtype = g.rng.choice(FLOATS[:-1])

    def by_head(length: Size, *order: int) -> Tensor:
        x = g.input(dtype, [batch, length, count([heads, width])])
        target = g.constant([0, 0, heads[0], width[0]])
        split = g.add("Reshape", [x, target], replace(x, shape=(batch, length, heads, width)))
        return permuted(g, split, *order)

    scores = arithmetic.product(g, by_head(queries, 0, 2, 1, 3), by_head(keys, 0, 2, 3, 1))
    scores = elementwise(g, "Div", scores, g.constant(width[0] ** 0.5, dtype))
    mask = idioms.additive_mask(g, dtype, [batch, ONE, g.rng.choice([ONE, queries]), keys])
    weights = g.add("Softmax", [elementwise(g, "Add", scores, mask)], scores, axis=3)
    return permuted(g, arithmetic.product(g, weights, by_head(keys, 0, 2, 1, 3)), 0, 2, 1, 3)


def transformer_part(g: Graph) -> Tensor:
    """A com.microsoft operator on a batch of sequences."""
    shape = [_size(g, 1, 1, 2), _size(g, 1, 2, 7, 16, 33), fixed(g.rng.choice([16, 48, 64, 160]))]
    g.operands = [g.input(g.rng.choice(FLOATS[:-1]), shape)]
    (operator,) = g.rng.choices(list(contrib.OPERATORS), list(contrib.OPERATORS.values()))
    return operator(g)


LAYERS = {
    layer.__name__: layer
    for layer in (
        conv,
        depthwise,
        pool,
        winograd,
        matmul,
        long_matmul,
        long_sum,
        integer_product,
        copy,
        chain,
        attention,
        transformer_part,
    )
}
