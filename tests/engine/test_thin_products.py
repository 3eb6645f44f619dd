"""Products that are thin or long, where sizes pick the plan, against float64."""

import itertools

import numpy as np
import onnxjit
import pytest

from tests.engine.levels import LEVELS
from tests.operators.support import assert_same, random, text_model, with_weights

SIZES = (0, 1, 2, 3, 5, 9, 17, 70)


def assert_product(actual, left, right):
    expected = (left.astype(np.float64) @ right).astype(np.float32)
    assert_same(actual, [expected], 0, 4e-6 * max(left.shape[-1], 1) ** 0.5, str(right.shape))


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("depth", ["k", 384])
@pytest.mark.parametrize("transposes", [False, True])
def test_one_session_takes_every_size(transposes, depth, level):
    shape = f"n, {depth}" if transposes else f"{depth}, n"
    graph = f"""g (float[m, {depth}] a, float[{shape}] b) => (y) {{
        y = Gemm<transB = {int(transposes)}>(a, b)
    }}"""
    session = onnxjit.ExecutionSession(text_model(graph), mcpu=level, max_variants=0)
    depths = (0, 1, 7, 130) if depth == "k" else (depth,)
    for m, k, n in itertools.product(SIZES, depths, (*SIZES, 2003)):
        a, b = random(m, k), random(k, n, high=1)
        assert_product(session.run([a, b.T.copy() if transposes else b]), a, b)


@pytest.mark.parametrize("columns", [1, 3, 8, 40])
@pytest.mark.parametrize("depth", [3, 1152, 8192, 10_007])
def test_a_long_sum_with_few_results(depth, columns):
    weights = random(depth, columns, high=1, low=-1)
    for rows in (1, 3, "n"):
        graph = f"g (float[{rows}, {depth}] x) => (y) {{ y = MatMul(x, w) }}"
        x = random(7 if rows == "n" else rows, depth)
        assert_product(
            onnxjit.ExecutionSession(with_weights(graph, w=weights)).run([x]), x, weights
        )


@pytest.mark.parametrize(
    ("graph", "shapes"),
    [
        ("y = MatMul(a, b)", [(1, 1_000_000), (1_000_000, 1)]),
        ("p = Mul(a, b)  y = ReduceSum(p)", [(1_000_000,), (1_000_000,)]),
        ("y = Attention(a, b, b)", [(1, 1, 1, 64), (1, 1, 20_000, 64)]),
    ],
)
def test_a_long_sum_is_shared_among_many_tasks(graph, shapes):
    a, b = (f"float{list(shape)}" for shape in shapes)
    session = onnxjit.ExecutionSession(text_model(f"g ({a} a, {b} b) => (y) {{ {graph} }}", 23))
    steps = session.profile([random(*shape) for shape in shapes])
    assert max(steps, key=lambda step: step.bytes).tasks >= 32
