"""Operators that are written in Python."""

import copy
import gc
import itertools
import pickle
import subprocess
import sys
import weakref

import numpy as np
import onnx
import onnxjit
import pytest
from onnxjit import Operator, TensorType

from tests.operators.support import BACKENDS, assert_same, text_model

SCALED = """g (float[n] x) => (y) {
    a = Neg(x)  [mine] b = local.Scale<factor = 3>(a)  y = Add(b, x)
}"""
X = np.float32([1, -2, 4])


def scale(x, factor):
    return x * factor


def load(graph, *operators, **options):
    return onnxjit.ExecutionSession(text_model(graph), operators=operators, **options)


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_operator_runs_between_built_in_ones(backend):
    session = load(SCALED, Operator("local.Scale", scale), backend=backend)
    assert_same(session.run(X), [-2 * X], 0, 0)
    assert_same(pickle.loads(pickle.dumps(session)).run(X[:1]), [-2 * X[:1]], 0, 0)
    assert session.stats.variants == 0


def test_a_shape_rule_with_strings_absent_inputs_and_unknown_sizes():
    def infer(x, absent, text, axes, mode):
        assert (x.dtype, x.shape[1], absent, axes.tolist()) == (np.float32, 2, None, [1, 0])
        turned = TensorType(x.dtype, x.shape[::-1])
        return [turned, TensorType(np.int64, [None]), TensorType(text.dtype, None)]

    def compute(x, absent, text, axes, mode):
        return x.transpose(axes), np.flatnonzero(x), np.array([mode + text.item()] * len(x))

    graph = """g (float[n, 2] x, string s) => (y, total, words) {
        t, where, words = local.Many<axes = [1, 0], mode = "re">(x, "", s)
        y = Neg(t)  total = ReduceSum<keepdims = 0>(where)
    }"""
    x = np.float32([[0, 1], [2, 0], [0, 3]])
    session = load(graph, Operator("local.Many", compute, infer))
    assert_same(session.run([x, "do"]), [-x.T, np.int64(8), np.array(["redo"] * 3)], 0, 0)


def test_constant_inputs_and_arrays_that_the_operator_keeps():
    kept = []

    def keep(x):
        kept.append(x)
        return kept[0]

    graph = """g (float[3] x) => (y, z) <float[3] c = {7, 8, 9}> {
        a = Neg(x)  y = local.Keep(a)  z = local.Keep(c)
    }"""
    with load(graph, Operator("local.Keep", keep)) as session:
        first = session.run(X)
        first[0][:] = 0
        session.run(X + 1)
    assert sorted(map(list, kept[:2])) == [list(-X), [7, 8, 9]]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, factor: 1 / 0, "ZeroDivisionError: division by zero"),
        (lambda x, factor: x[:1], r"expected float32\[3\], but got float32\[1\]"),
        (lambda x, factor: x.astype(float), "but got float64"),
        (lambda x, factor: (x, x), "it gave 2 results"),
        (lambda x, factor: None, "no element type"),
    ],
)
def test_a_failure_names_its_node(function, message):
    session = load(SCALED, Operator("local.Scale", function))
    with pytest.raises(onnxjit.RunError, match=f"'mine'.*{message}"):
        session.run(X)


def test_a_failing_shape_rule_names_its_node():
    with pytest.raises(onnxjit.InvalidModel, match=r"'mine'.*KeyError"):
        load(SCALED, Operator("local.Scale", scale, lambda x, factor: {}[factor]))


def test_only_an_operator_with_a_version_is_cached(tmp_path):
    onnx.save(text_model(SCALED), path := tmp_path / "model.onnx")

    def hits(version):
        operators = [Operator("local.Scale", scale, version=version)]
        session = onnxjit.ExecutionSession(path, cache_dir=tmp_path / "cache", operators=operators)
        assert_same(session.run(X), [-2 * X], 0, 0)
        return session.stats.cache_hit

    assert [*map(hits, ["", "", "1", "1", "2"])] == [False, False, False, True, False]


def any_rank(x, **attributes):
    return TensorType(x.dtype, None)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_run_that_needs_a_variant_calls_an_operator_once(backend):
    numbers = itertools.count(1)

    def count(x):
        number = next(numbers)
        return np.full([1] * (number % 3), number, np.float32)

    graph = "g (float[3] x) => (y) { a = local.Count(x)  b = Neg(a)  y = Add(b, x) }"
    session = load(graph, Operator("local.Count", count, any_rank), backend=backend)
    assert [session.run(X)[0].ravel()[0] for _ in range(6)] == [0, -1, -2, -3, -4, -5]
    assert session.stats.variants == 3


def test_the_copies_of_a_functions_node_keep_their_own_results():
    model = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["": 21, "local": 1]>
        g (float[3] x, float[3] z) => (first, y) {
            first = local.Wrapped(x)  second = local.Wrapped(z)  y = Neg(second)
        }
        <domain: "local", opset_import: ["local": 1]>
        Wrapped(a) => (b) { b = local.Scale<factor = 3>(a) }"""
    )
    session = onnxjit.ExecutionSession(model, operators=[Operator("local.Scale", scale, any_rank)])
    assert_same(session.run([X, X + 1]), [3 * X, -3 * (X + 1)], 0, 0)


def test_a_session_keeps_its_operators_and_is_collected_with_them():
    class Service:
        def __init__(self):
            self.session = load(SCALED, Operator("local.Scale", self.scale))

        def scale(self, x, factor):
            return x * factor

    service = weakref.ref(Service())
    gc.collect()
    assert service() is None

    twin = copy.deepcopy(load(SCALED, Operator("local.Scale", scale)))
    gc.collect()
    assert_same(twin.run(X), [-2 * X], 0, 0)


def test_python_exits_while_a_daemon_thread_is_inside_an_operator():
    script = f"""
import threading, time, numpy, onnxjit
entered = threading.Event()
def spin(x, factor):
    while True:
        entered.set()
        time.sleep(0.0001)
class Lingering:
    def __del__(self, sleep=time.sleep):
        sleep(0.1)
lingering = Lingering()
model = {text_model(SCALED).SerializeToString()!r}
session = onnxjit.ExecutionSession(model, operators=[onnxjit.Operator("local.Scale", spin)])
threading.Thread(target=session.run, args=[numpy.float32([1])], daemon=True).start()
entered.wait()
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
