"""Groups of nodes that exporters write, whose results depend on where values are rounded."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import data
from .arithmetic import elementwise, epsilon, partner, reduced, thinned
from .graph import Graph, Size, Tensor, need
from .movement import pick_axis


def difference_of_products(g: Graph) -> Tensor:
    """Equal products cancel exactly, unless one of them is fused with the subtraction."""
    a = g.pick(lambda t: t.is_float)
    b = g.input(a.dtype, thinned(g, a.shape), (data.noise, data.large))
    # As two inputs, equal factors cannot be merged when the model is loaded.
    c, d = (a, g.feed(g.feeds[b.name])) if g.chance(0.6) else (partner(g, a), partner(g, a))
    return elementwise(g, "Sub", elementwise(g, "Mul", a, b), elementwise(g, "Mul", d, c))


def formula(g: Graph) -> Tensor:
    """A chain of operators that IEEE 754 defines, which has one right result to the bit."""
    x = g.pick(lambda t: t.is_float)
    for _ in range(g.rng.randint(2, 4)):
        other = g.input(x.dtype, thinned(g, x.shape), (data.noise,))
        if g.chance(0.4):
            other = g.constant(g.rng.choice([0.1, 3, 255, -1, 0, 1]), x.dtype)
        operator = g.rng.choice(["Add", "Sub", "Mul", "Mul", "Div"])
        x = elementwise(g, operator, *g.rng.sample([x, other], 2))
    return x


def spelled_normalization(g: Graph) -> Tensor:
    """In f16, the square of an outlier is finite only if it stays in f32."""
    x, axis = pick_axis(g)
    need(x.is_float)
    axes = [g.rng.choice([axis, x.rank - 1])]
    if g.chance(0.7):
        x = elementwise(g, "Sub", x, reduced(g, "ReduceMean", x, axes))
    variance = reduced(g, "ReduceMean", elementwise(g, "Mul", x, x), axes)
    variance = elementwise(g, "Add", variance, g.constant(epsilon(g), x.dtype))
    return elementwise(g, "Div", x, elementwise(g, "Sqrt", variance))


def additive_mask(g: Graph, dtype: Any, shape: Sequence[Size]) -> Tensor:
    """Zero for what is visible, and a large negative number for what is not."""
    hidden = g.rng.choice([-10_000, float(np.finfo(dtype).min), -np.inf])
    share = g.rng.choice([0.3, 0.3, 0.9])
    return g.input(dtype, shape, [lambda rng, s: np.where(rng.random(s) < share, hidden, 0)])


def masked_softmax(g: Graph) -> Tensor:
    x = g.pick(lambda t: t.is_float and t.rank)
    mask = additive_mask(g, x.dtype, x.shape[g.rng.randrange(x.rank) :])
    return g.add("Softmax", [elementwise(g, "Add", x, mask)], x, axis=x.rank - 1)


OPERATORS = {difference_of_products: 1.5, formula: 2, spelled_normalization: 1, masked_softmax: 1}
