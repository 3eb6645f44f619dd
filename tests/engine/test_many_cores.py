"""Runs on 64 threads, which ONNXJIT_CORES allows on any machine."""

import numpy as np
import onnxjit
import pytest

from bench.operators.cases import select
from bench.operators.terms import Case, fed, image, op, weight
from bench.operators.windows import conv, window
from tests.operators.support import assert_same, onnx_runtime, random, text_model
from tests.safety.support import pool_threads, run_alone

pytestmark = pytest.mark.threaded

CORES = 64
# One case for each way to split work.
SPLITS = (
    "^Conv (3x3|1x1|depthwise 3x3|of 1 channel to 1)(, symbolic)?$",
    "^MatMul (of one row|of a long sum|of two vectors)",
    "^ReduceSum over (all|columns)",
    "^attention of (12 heads, 1 by|1 heads, 1 by|12 heads, 128)",
    "^(LSTM|Softmax of a vocabulary|Transpose of a matrix in uint8)$",
)


@pytest.fixture(autouse=True)
def many_cores(monkeypatch):
    monkeypatch.setenv("ONNXJIT_CORES", str(CORES))


def inception() -> Case:
    """Branches of unequal length, whose steps are too small to fill the cores one at a time."""
    x = image(1, 32, 12, 12)
    for _ in range(3):
        deep = conv(op.Relu(conv(op.Relu(conv(x, 8, 32, 1, 1)), 8, 8, 3, 3)), 8, 8, 3, 3)
        wide = conv(op.Relu(conv(x, 8, 32, 1, 1)), 8, 8, 5, 5)
        pooled = conv(op.MaxPool(x, **window(3)), 8, 32, 1, 1)
        x = op.Add(op.Concat(conv(x, 8, 32, 1, 1), deep, wide, pooled, axis=1), x)
    return Case("inception", x)


def towers() -> Case:
    x = fed(40, 64)
    ends = [op.MatMul(op.Tanh(op.MatMul(x, weight(64, n))), weight(n, 64)) for n in range(9, 70)]
    return Case("towers", op.Sum(*ends))


def compare_thread_counts(cases: list[Case]) -> None:
    for case in cases:
        model, feed = case.build()
        expected = onnxjit.ExecutionSession(model, threads=1).run(feed)
        for threads in (5, CORES):
            session = onnxjit.ExecutionSession(model, threads=threads)
            for _ in range(3):
                assert_same(session.run(feed), expected, 0, 0, f"{case.name} on {threads} threads")
    assert len(pool_threads()) == CORES - 1


def run_splits(pattern: str) -> None:
    compare_thread_counts(select([pattern]))


@pytest.mark.parametrize("pattern", SPLITS)
def test_results_do_not_depend_on_the_number_of_threads(pattern):
    run_alone(run_splits, pattern)


def run_branches() -> None:
    cases = [*inception().forms(), *towers().forms()]
    compare_thread_counts(cases)
    for model, feed in map(Case.build, cases):
        actual = onnxjit.ExecutionSession(model).run(feed)
        assert_same(actual, onnx_runtime(model, feed), 1e-4, 1e-4)


def test_branches_that_run_side_by_side_give_the_same_results():
    run_alone(run_branches)


def fail_in_one_branch() -> None:
    model = text_model("""g (float[50, 8] x, int64[n] i, int64[n] j) => (a, b) {
        [first] a = Gather(x, i)  [second] b = Gather(x, j)
    }""")
    session = onnxjit.ExecutionSession(model)
    x, good, bad = random(50, 8), np.arange(50), np.arange(50) + 1
    assert session.threads == CORES
    for name, indices in {"first": [bad, good], "second": [good, bad]}.items():
        with pytest.raises(onnxjit.RunError, match=name):
            session.run([x, *indices])
    assert_same(session.run([x, good, good[::-1]]), [x, x[::-1]], 0, 0)
    assert_same(session.run([x, bad, good], outputs=["b"]), [x], 0, 0)


def test_a_fault_among_branches_names_its_node():
    run_alone(fail_in_one_branch)
