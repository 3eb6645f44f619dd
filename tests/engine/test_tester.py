"""The random-graph tester notices what it is there for."""

import os
import signal
import subprocess
import sys

import numpy as np
import onnx
import onnxjit
import pytest

from tests.engine.random_graphs import compare
from tests.engine.random_graphs.compare import mismatch
from tests.engine.random_graphs.generate import generate
from tests.engine.random_graphs.reference import DEFINITIONS, evaluate
from tests.engine.random_graphs.shrink import shrink
from tests.engine.random_graphs.trials import Trial, draw, find_fault, outcomes
from tests.operators.support import node_model, onnx_runtime, text_model

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


@pytest.mark.parametrize(("side", "offset"), [("end", 5), ("start", -1)])
@pytest.mark.unsanitized
def test_a_read_beyond_a_guarded_array_faults(side, offset, pytestconfig):
    script = f"""if True:
        import ctypes, numpy, resource
        from tests.engine.guard_pages import guarded
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        array = guarded(numpy.arange(5, dtype=numpy.uint8), {side!r})
        print(array.sum(), flush=True)
        ctypes.string_at(array.ctypes.data + {offset}, 1)
    """
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert (result.stdout, result.returncode) == ("10\n", -signal.SIGSEGV)


def test_a_seed_always_gives_the_same_graph():
    assert generate(7).model() == generate(7).model() != generate(8).model()


def test_every_operator_that_is_defined_is_drawn():
    nodes = (node for seed in range(1500) for node in draw(seed).graph.live_nodes()[0])
    drawn = {f"{node.domain}.{node.op_type}".lstrip(".") for node in nodes}
    assert drawn == {*DEFINITIONS, "If", "Loop"}


def with_sub() -> Trial:
    """A graph of some size that ONNX Runtime takes, and whose result depends on a Sub."""
    for g in map(generate, range(200)):
        subs = [node for node in g.nodes if node.op_type == "Sub" and node.output[0] in g.outputs]
        if len(g.nodes) > 8 and subs and None not in compare.peer_results(g):
            return Trial(g, "", is_thorough=False)
    raise AssertionError("no such graph")


def test_a_wrong_operator_is_found_and_shrunk_to_itself(monkeypatch):
    def adding_for_sub(model, session=onnxjit.ExecutionSession, **options):
        mistaken = onnx.ModelProto.FromString(model.SerializeToString())
        for node in mistaken.graph.node:
            node.op_type = "Add" if node.op_type == "Sub" else node.op_type
        return session(mistaken, **options)

    trial = with_sub()
    assert find_fault(trial) is None
    monkeypatch.setattr(onnxjit, "ExecutionSession", adding_for_sub)
    small, fault = shrink(trial, find_fault(trial))
    assert fault.startswith("WrongResult")
    assert [node.op_type for node in small.graph.model().graph.node] == ["Sub"]


def test_onnx_runtime_finds_a_wrong_definition(monkeypatch):
    monkeypatch.setitem(DEFINITIONS, "Sub", DEFINITIONS["Add"])
    assert find_fault(with_sub()).startswith("JudgesDisagree")


@pytest.mark.unsanitized
def test_the_seeds_after_a_crash_are_still_tried():
    def trial_of(seed):
        if seed == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        return draw(seed)

    faults = [outcome.fault for outcome in outcomes(trial_of, range(3))]
    assert faults == [None, "SIGKILL: the process died", None]


def assert_tells_apart(model, feed, right, wrong):
    (expected,) = evaluate(model, feed)
    assert mismatch(np.asarray(right, expected.dtype), expected) is None
    assert "are wrong" in mismatch(np.asarray(wrong, expected.dtype), expected)


def test_a_long_sum_has_to_be_blocked():
    x = np.full(20_000, 0.7, np.float32)
    blocked = x.reshape(-1, 200).cumsum(1)[:, -1].cumsum()
    assert_tells_apart(*node_model("ReduceSum", x, [0]), blocked[-1:], x.cumsum()[-1:])


def test_a_product_is_rounded_before_the_next_operator():
    model = text_model("g (float a, float b) => (float y) { p = Mul(a, b) y = Sub(p, p) }")
    assert_tells_apart(model, {"a": np.float32(2396747), "b": np.float32(7)}, 0, 1)


def test_f16_is_not_rounded_between_operators():
    model = text_model("g (float16 x) => (float16 y) { p = Mul(x, x) y = Div(p, x) }")
    assert_tells_apart(model, {"x": np.float16(800)}, 800, np.inf)


def convolution(x, weights):
    model, feed = node_model("Conv", x, weights, opset=21, kernel_shape=[3, 3])
    return model, feed, onnx_runtime(model, feed)[0]


@pytest.mark.parametrize("outlier", [1e9, -3.4028235e38, np.inf, np.nan])
def test_an_outlier_excuses_no_error_outside_its_windows(outlier):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1, 16, 8, 8), np.float32)
    x[0, 0, 0, 0] = outlier
    model, feed, right = convolution(x, rng.standard_normal((4, 16, 3, 3), np.float32))
    wrong = right.copy()
    wrong[0, 0, 1, 1] += 0.01
    assert_tells_apart(model, feed, right, wrong)


@pytest.mark.parametrize("weight", [1, 1 / 9])
def test_a_built_filter_gives_exact_zeros(weight):
    x = np.zeros((1, 16, 8, 8), np.float32)
    x[..., 5:] = 1
    model, feed, right = convolution(x, np.full((4, 16, 3, 3), weight, np.float32))
    assert_tells_apart(model, feed, right, np.where(right == 0, 1e-9, right))
