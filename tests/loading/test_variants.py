"""Models that are compiled again when a run tells what the load could not know."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxjit
import pytest
from numpy.testing import assert_allclose

from tests.operators.support import BACKENDS, random, text_model

X = random(2, 3, 4)
SUM = "g (float[2, 3, 4] x, int64[1] axes) => (y) { y = ReduceSum <keepdims = 0> (x, axes) }"


@pytest.fixture(params=BACKENDS)
def load(request):
    return lambda graph, **options: onnxjit.ExecutionSession(
        text_model(graph), backend=request.param, cache=False, **options
    )


def check_sum(session, axis):
    assert_allclose(session.run([X, np.array([axis])])[0], X.sum(axis), atol=1e-6)


def test_an_ordinary_model_never_compiles_after_the_load(load):
    session = load("""g (float[n, m] x, int64[2] shape) => (y) { y = Reshape(x, shape) }""")
    compiled = session.stats.kernels_compiled
    for rows in 2, 3, 0:
        assert session.run([random(rows, 4), np.array([-1, 2])])[0].shape == (2 * rows, 2)
    assert (session.stats.variants, session.stats.kernels_compiled) == (0, compiled)


def test_axes_that_are_fed_take_a_variant_each(load):
    session = load(SUM)
    for axis in 0, 1, 0, 1:
        check_sum(session, axis)
    assert session.stats.variants == 2


def test_the_oldest_goes_at_the_bound(load):
    session = load(SUM, max_variants=2)
    for axis, made in (0, 1), (1, 2), (2, 3), (1, 3), (0, 4):
        check_sum(session, axis)
        assert session.stats.variants == made


def test_an_option_forbids_them(load):
    with pytest.raises(onnxjit.Unsupported, match="max-variants=0"):
        check_sum(load(SUM, max_variants=0), 0)


def test_a_bad_fact_is_the_fault_of_the_input_and_spoils_nothing(load):
    session = load(SUM)
    with pytest.raises(onnxjit.InvalidInput, match="no axis 3"):
        check_sum(session, 3)
    check_sum(session, 2)


@pytest.mark.threaded
def test_callers_need_different_ones_at_once(load):
    session = load(SUM, max_variants=2)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda axis: check_sum(session, axis), [0, 1, 2] * 4))


def test_an_unranked_input_takes_one_for_each_rank(load):
    session = load("g (float[] x) => (y) { y = Neg(x) }")
    assert session.inputs[0].shape is None
    for x in random(), random(3), random(5), X:
        assert_allclose(session.run(x)[0], -x, strict=True)
    assert session.stats.variants == 3


def test_a_rank_is_asked_for_once_however_many_nodes_read_it(load):
    session = load("g (float[] x) => (y) { a = Neg(x)  b = Abs(x)  c = Add(a, x)  y = Mul(b, c) }")
    assert not session.run(X)[0].any()
    assert session.stats.variants == 1


def test_dims_that_share_a_name_may_differ(load):
    session = load("g (float[n] a, float[n] b) => (y) { y = Concat <axis = 0> (a, b) }")
    for size, made in (2, 0), (3, 1), (5, 1):
        a, b = random(2), random(size)
        assert_allclose(session.run([a, b])[0], np.concatenate([a, b]))
        assert session.stats.variants == made


def test_an_input_of_the_branch_not_taken_may_be_a_placeholder(load):
    session = load("""
        g (bool cached, float[n, k] fresh, float[n, k] past, float[n, k] mask) => (y) {
            keys = If(cached) <then_branch = a () => (kept) { kept = Identity(past) },
                               else_branch = b () => (made) { made = Neg(fresh) }>
            y = Mul(keys, mask)
        }""")
    x, mask, empty = random(2, 3), random(2, 3), random(2, 0)
    assert_allclose(session.run([np.array(False), x, empty, mask])[0], -x * mask)
    assert_allclose(session.run([np.array(True), empty, x, mask])[0], x * mask)
    assert session.stats.variants == 0


def test_an_initialiser_that_is_also_an_input_is_constant_unless_fed(load):
    session = load("g (float[2] x, float[2] w) => (y) <float[2] w = {1, 2}> { y = Add(x, w) }")
    x = random(2)
    assert [port.name for port in session.inputs] == ["x"]
    assert_allclose(session.run(x)[0], x + np.float32([1, 2]))
    assert session.stats.variants == 0
    assert_allclose(session.run({"x": x, "w": x})[0], 2 * x)
    assert_allclose(session.run(x)[0], x + np.float32([1, 2]))
