"""Loops as exporters write them, and ranks that only the run knows."""

import logging

import numpy as np
import onnxjit
import pytest
from skl2onnx import to_onnx
from sklearn.impute import KNNImputer

from tests.operators.support import (
    BACKENDS,
    EVERY_BACKEND,
    assert_same,
    check,
    check_everywhere,
    node_model,
    onnx_runtime,
    random,
    text_model,
)

ROWS = random(4, 3)


def over_rows(start: str, step: str, counter: str = "int64") -> str:
    return f"""g (float[4, 3] x, int64 n) => (y) <{start}, bool yes = {{1}}> {{
        y = Loop(n, yes, start) <body = b ({counter} i, bool go, float[] total) => (on, next) {{
            on = Identity(go)  row = Gather(x, i)  {step} }}> }}"""


@pytest.mark.parametrize("trips", [0, 1, 4])
def test_a_scalar_total_becomes_a_row(trips):
    model = text_model(over_rows("float start = {0}", "next = Add(total, row)"))
    check_everywhere(
        model, {"x": ROWS, "n": np.array(trips)}, ROWS[:trips].sum(0) if trips else np.float32(0)
    )


def test_a_scalar_counter_times_a_vector_of_one():
    model = text_model("""g (int64 n) => (y, steps) <int64 zero = {0}, bool yes = {1}> {
        y, steps = Loop(n, yes, zero) <body = b (i, go, k) => (on, next, seen)
                <int64[1] one = {1}, int64[1] two = {2}, int64[1] limit = {20}> {
            doubled = Mul(k, two)  next = Add(doubled, one)  on = Less(next, limit)
            seen = Identity(next) }> }""")
    check_everywhere(
        model, {"n": np.array(9)}, [np.array([31]), np.array([[1], [3], [7], [15], [31]])]
    )


@pytest.mark.parametrize("trips", [2, 7])
def test_a_rank_that_grows_on_every_trip(trips):
    model = text_model(
        over_rows(
            "float start = {5}, int64[1] first = {0}",
            "next = Unsqueeze(total, first)",
        ).replace("Gather(x, i)", "Identity(x)")
    )
    check(model, {"x": ROWS, "n": np.array(trips)}, np.full([1] * trips, 5, np.float32))


def test_a_counter_that_is_declared_a_vector():
    model = text_model("""g (float[4, 3] x, int64 n) => (y) <bool yes = {1}> {
        y = Loop(n, yes) <body = b (int64[1] i, bool go) => (bool on, float[1, 3] row) {
            on = Identity(go)  row = Gather(x, i) }> }""")
    check_everywhere(model, {"x": ROWS, "n": np.array(2)}, ROWS[:2, None])


@pytest.mark.parametrize("count", ['""', "ten"])
def test_the_body_ends_a_loop_that_has_no_condition_input(count):
    model = text_model(f"""g (int64 last) => (y) <int64 ten = {{10}}> {{
        y = Loop({count}, "", last)
            <body = b (int64 i, bool go, int64 seen) => (bool on, int64 now) {{
            on = Less(i, last)  now = Mul(i, ten) }}> }}""")
    check_everywhere(model, {"last": np.array(2)}, onnx_runtime)
    check(model, {"last": np.array(2)}, np.array(20))


SQUEEZES = {
    "by an If": """size = Shape<end = 1>(part)  single = Equal(size, one)
        less = If(single) <then_branch = t () => (s) { s = Squeeze(part, zero) },
                           else_branch = e () => (k) { k = Identity(part) }>""",
    "without axes": "less = Squeeze(part)",
}


@pytest.mark.parametrize("backend", EVERY_BACKEND)
@pytest.mark.parametrize("rows", ["4", "rows"])
@pytest.mark.parametrize("name", SQUEEZES)
def test_a_squeeze_whose_size_changes_within_a_loop(name, rows, backend):
    model = text_model(f"""g (float[{rows}, 3] x, int64 n) => (sums, ranks)
            <int64[1] zero = {{0}}, int64[1] one = {{1}}, bool yes = {{1}}> {{
        sums, ranks = Loop(n, yes) <body = b (int64 i, bool go) => (on, sum, rank) {{
            on = Identity(go)  end = Add(i, one)  part = Slice(x, zero, end)
            {SQUEEZES[name]}
            scaled = Mul(less, less)  sum = ReduceSum<keepdims = 0>(scaled)
            shape = Shape(less)  rank = Size(shape) }}> }}""")
    session = onnxjit.ExecutionSession(model, backend, max_variants=0)
    expected = [(ROWS**2).sum(1).cumsum(), np.array([1, 2, 2, 2])]
    assert_same(session.run({"x": ROWS, "n": np.array(4)}), expected, 1e-6, 0)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_sequence_of_undeclared_and_mixed_ranks(backend):
    model = text_model("""g (seq(float[]) xs) => (ys) {
        ys = SequenceMap(xs) <body = b (float[] x) => (float[] y) { y = Neg(x) }> }""")
    xs = [random(), random(2, 3), random(4)]
    session = onnxjit.ExecutionSession(model, backend)
    assert_same(session.run({"xs": xs}), [[-x for x in xs]], 0, 0)


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_shape_of_a_tensor_of_either_rank_is_a_shape(backend):
    model = text_model("""g (float[4, 3] x, bool[4] kept) => (y) <int64[1] more = {1}> {
        rows = Compress<axis = 0>(x, kept)  less = Squeeze(rows)  shape = Shape(less)
        longer = Concat<axis = 0>(shape, more)  y = Reshape(less, longer) }""")
    session = onnxjit.ExecutionSession(model, backend, max_variants=0)
    for kept in np.array([[1, 0, 1, 1], [0, 1, 0, 0], [0, 0, 0, 0]], bool):
        assert_same(session.run([ROWS, kept]), [ROWS[kept].squeeze()[..., None]], 0, 0)


def test_a_squeeze_may_name_an_axis_twice():
    check(*node_model("Squeeze", random(1, 2), np.int64([0, -2]), opset=21), onnx_runtime)


def test_axes_that_change_within_a_run_are_refused():
    model = text_model("""g (float[2, 2] x, int64 n) => (y) {
        y = Loop(n, "") <body = b (int64[1] i, go) => (go, sum) { sum = ReduceSum(x, i) }> }""")
    with pytest.raises(onnxjit.Unsupported, match="changes during the run"):
        onnxjit.ExecutionSession(model).run({"x": random(2, 2), "n": np.array(2)})


def test_many_squeezes_of_an_input_take_few_variants():
    steps = " ".join(f"s{i} = Squeeze(x{i})  y{i} = Neg(s{i})" for i in range(9))
    inputs = ", ".join(f"float[n{i}, 2] x{i}" for i in range(9))
    session = onnxjit.ExecutionSession(
        text_model(f"g ({inputs}) => ({', '.join(f'y{i}' for i in range(9))}) {{ {steps} }}")
    )
    xs = [random(1 + i % 2, 2) for i in range(9)]
    assert_same(session.run(xs), [-x.squeeze() for x in xs], 0, 0)
    assert session.stats.variants <= 4


def test_knn_imputer_compiles_nothing_after_its_load():
    generator = np.random.default_rng(0)
    known, rows = (generator.normal(size=(count, 6)).astype(np.float32) for count in (40, 12))
    known[generator.random(known.shape) < 0.1] = np.nan
    rows[generator.random(rows.shape) < 0.25] = np.nan
    imputer = KNNImputer(n_neighbors=3).fit(known)
    session = onnxjit.ExecutionSession(to_onnx(imputer, rows[:1]), max_variants=0)
    for batch in (rows, *np.split(rows, len(rows))):
        np.testing.assert_allclose(session.run(batch)[0], imputer.transform(batch), atol=1e-5)


def test_a_run_that_compiles_says_so(caplog):
    session = onnxjit.ExecutionSession(text_model("g (float[] x) => (y) { y = Neg(x) }"))
    onnxjit.set_log_level("info")
    try:
        with caplog.at_level(logging.INFO, "onnxjit"):
            session.run(random(2))
    finally:
        onnxjit.set_log_level("warning")
    assert "needs a variant" in caplog.text
