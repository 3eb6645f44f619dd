"""A run that asks for fewer outputs skips the steps that only the others need."""

import itertools

import numpy as np
import onnxjit
import pytest

from tests.operators.support import EVERY_BACKEND, assert_same, onnx_runtime, random, with_weights

MODEL = with_weights(
    """g (float[n, 8] x, int64[k] picks, bool turn)
        => (float[n, 8] hidden, float[n, 8] deep, float[k, 8] picked, float[m] large,
            float[n, 8] either, float[r, 8] joined, int64[2] shape) <float one = {1}> {
        [first] hidden = MatMul(x, w)
        [second] deep = MatMul(hidden, w)
        [pick] picked = Gather(hidden, picks)
        mask = Greater(x, one)
        [find] places = NonZero(mask)
        pairs = Transpose(places)
        large = GatherND(deep, pairs)
        either = If(turn) <then_branch = a () => (float[n, 8] p) { p = Neg(deep) },
                           else_branch = b () => (float[n, 8] q) { q = Abs(x) }>
        joined = Concat<axis = 0>(hidden, picked, x)
        shape = Shape(places)
    }""",
    w=random(8, 8),
)
NAMES = [output.name for output in MODEL.graph.output]


def feed_of(rows, turn=True):
    return {"x": random(rows, 8), "picks": np.int64([0, rows - 1]), "turn": np.array(turn)}


@pytest.mark.parametrize("backend", EVERY_BACKEND)
def test_any_choice_of_outputs_is_right_after_any_other(backend):
    session = onnxjit.ExecutionSession(MODEL, backend=backend)
    choices = [names for count in (1, 2, 7) for names in itertools.combinations(NAMES, count)]
    for number, names in enumerate(choices + choices[::-1]):
        feed = feed_of(3 + number % 3, number % 2 == 0)
        expected = dict(zip(NAMES, onnx_runtime(MODEL, feed), strict=True))
        assert_same(session.run(feed, names), [expected[name] for name in names], 1e-4, 1e-4)


def test_the_work_of_the_other_outputs_is_not_done():
    session = onnxjit.ExecutionSession(MODEL)
    flops = {}
    for name in ("shape", "hidden", "deep"):
        session.run(feed_of(4), [name])
        flops[name] = session.stats.flops
    assert flops == {"shape": 0, "hidden": 2 * 4 * 8 * 8, "deep": 2 * 2 * 4 * 8 * 8}


def test_a_fault_in_a_skipped_step_is_none():
    session = onnxjit.ExecutionSession(MODEL)
    feed = feed_of(4) | {"picks": np.int64([99])}
    assert_same(session.run(feed, ["deep"]), onnx_runtime(MODEL, feed_of(4))[1:2], 1e-4, 1e-4)
    for names in (None, ["joined"]):
        with pytest.raises(onnxjit.RunError, match="pick"):
            session.run(feed, names)
