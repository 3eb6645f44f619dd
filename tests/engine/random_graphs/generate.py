"""Draws whole graphs, and the sub-graphs of their control flow."""

import contextlib
import random
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx
from onnx import helper

from . import arithmetic, contrib, idioms, indexing, movement, quantized, sizes
from .graph import ONE, RUNS, Graph, Style, Tensor, Unfit, count, draw_style, need, reads

MOST_OPERATORS = 12
MOST_ELEMENTS = 40_000
DEEPEST_NESTING = 2


def generate(seed: int) -> Graph:
    rng = random.Random(seed)
    style = draw_style(
        rng,
        dtypes=Style.dtypes + (("int8", "int16") if rng.random() < 0.15 else ()),
        empty=rng.choice([0.01, 0.01, 0.01, 0.15]),
        most_elements=MOST_ELEMENTS,
    )
    # A few operators that dominate a graph meet each other in more ways than all of them would.
    operators = {quantized.product: 3, branch: 2, loop: 2, widening_loop: 0.5}
    for family in (movement, indexing, arithmetic, idioms, sizes, contrib):
        operators |= family.OPERATORS
    g = Graph(rng, style, {f: n * rng.choice([1, 1, 1, 1, 12]) for f, n in operators.items()})
    dtype = rng.choice(style.dtypes)
    inputs = rng.randint(1, 2)
    while len(g.operands) < inputs:
        with contextlib.suppress(Unfit):
            shape = [g.size() for _ in range(rng.choice([0, 1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5]))]
            g.offer(g.weight(dtype, shape) if g.chance(0.15) else g.input(dtype, shape))
    results = grow(g, rng.randint(2, MOST_OPERATORS))
    read = set().union(*map(reads, g.nodes))
    unread = [name for node in g.nodes for name in node.output if name and name not in read]
    g.outputs = unread + [t.name for t in results if t.name not in unread and g.chance(0.1)]
    return g


def grow(g: Graph, operators: int) -> list[Tensor]:
    results = []
    while len(results) < operators:
        with contextlib.suppress(Unfit):
            (operator,) = g.rng.choices(list(g.operators), list(g.operators.values()))
            results.append(operator(g))
            g.offer(results[-1])
    return results


def as_body(g: Graph, parameters: Sequence[Tensor], results: Sequence[Tensor]) -> onnx.GraphProto:
    outputs = [g.add("Identity", [result], result).name for result in results]
    nodes, _ = replace(g, outputs=outputs).live_nodes()
    ports = [helper.make_empty_tensor_value_info(name) for name in outputs]
    return helper.make_graph(nodes, "body", [t.port() for t in parameters], ports)


def branch(g: Graph) -> Tensor:
    """An If whose branches agree in type and rank, but maybe not in shape."""
    need(g.depth < DEEPEST_NESTING)
    then, otherwise = g.nested(), g.nested()
    a = grow(then, g.rng.randint(1, 3))[-1]
    grow(otherwise, g.rng.randint(0, 3))
    b = otherwise.pick(lambda t: (t.dtype, t.rank) == (a.dtype, a.rank))
    taken = [g.chance(0.5) for _ in range(RUNS)]
    shape = tuple(
        tuple((a if taken[run] else b).shape[axis][run] for run in range(RUNS))
        for axis in range(a.rank)
    )
    return g.add(
        "If",
        [g.feed([np.array(condition) for condition in taken])],
        replace(a, shape=shape),
        then_branch=as_body(then, [], [a]),
        else_branch=as_body(otherwise, [], [b]),
    )


def loop(g: Graph) -> Tensor:
    """A Loop that carries one or two tensors of steady shape, and may stack another."""
    need(g.depth < DEEPEST_NESTING)
    starts = [g.pick(lambda t: t.is_number) for _ in range(g.rng.randint(1, 2))]
    body = g.nested()
    iteration, condition = body.declare(np.int64, ()), body.declare(bool, ())
    carried = [body.declare(t.dtype, t.shape) for t in starts]
    body.operands += [iteration, *carried]
    last = grow(body, g.rng.randint(1, 4))[-1]
    results = [next_value(body, tensor) for tensor in carried]
    trips = tuple(g.rng.randint(0, 3) for _ in range(RUNS))
    likes = list(carried)
    if min(trips) > 0:
        need(last.rank < 5)
        results.append(last)
        likes.append(replace(last, shape=(trips, *last.shape)))
    outputs = g.add_many(
        "Loop",
        [g.feed([np.array(n) for n in trips]), g.constant(True, bool), *starts],
        likes,
        body=as_body(body, [iteration, condition, *carried], [condition, *results]),
    )
    for output in outputs[:-1]:
        g.offer(output)
    return outputs[-1]


def next_value(body: Graph, carried: Tensor) -> Tensor:
    return body.pick(lambda t: (t.dtype, t.shape) == (carried.dtype, carried.shape))


def widening_loop(g: Graph) -> Tensor:
    """A Loop that starts from a scalar, which broadcasts to a higher rank on the first trip."""
    need(g.depth < DEEPEST_NESTING)
    x = g.pick(lambda t: t.is_number and t.rank > 1)
    trips = [g.rng.randint(0, min(length, 3)) for length in x.shape[0]]
    body = g.nested()
    iteration, condition = body.declare(np.int64, ()), body.declare(bool, ())
    carried = body.declare(x.dtype, ())
    if g.chance(0.7):
        row = body.add("Gather", [x, iteration], movement.with_axis(x, 0))
    else:
        row = g.weight(x.dtype, [ONE])
    result = arithmetic.elementwise(body, g.rng.choice(["Add", "Add", "Mul"]), carried, row)
    last = g.add(
        "Loop",
        [g.feed([np.array(n) for n in trips]), g.constant(True, bool), g.weight(x.dtype, ())],
        result,
        body=as_body(body, [iteration, condition, carried], [condition, result]),
    )
    if min(trips) > 0:
        return last
    # Without a trip it stays a scalar, so only its flat form has one rank in every run.
    length = tuple(n if trip else 1 for n, trip in zip(count(row.shape), trips, strict=True))
    return g.add("Reshape", [last, g.constant([-1])], replace(last, shape=(length,)))
