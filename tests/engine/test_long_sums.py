"""The error of a sum does not grow with its length, in any layout and on any back end."""

import numpy as np
import pytest

from tests.engine.levels import LEVELS
from tests.operators.support import (
    BACKENDS,
    EVERY_BACKEND,
    in_form,
    node_model,
    random,
    run,
    text_model,
    with_weights,
)

TENTH = np.float32(0.1)


def assert_close(model, feed, true, backend, share, forms=("inputs", "symbolic"), **options):
    for form in forms:
        (actual,) = run(*in_form(model, feed, form), backend, **options)
        np.testing.assert_allclose(actual, true, rtol=0, atol=share * np.abs(true).max())


def standardized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


@pytest.mark.parametrize("backend", EVERY_BACKEND)
def test_instance_normalization_after_a_convolution(backend):
    side = 800 if backend == "cpu" else 400
    weights = np.linspace(0.5, 1.5, 16, dtype=np.float32).reshape(16, 1, 1, 1)
    model = with_weights(
        f"""g (float[1, 1, {side}, {side}] x) => (y) {{
            c = Conv(x, w)  y = InstanceNormalization(c, scale, bias) }}""",
        w=weights,
        scale=np.ones(16, np.float32),
        bias=np.zeros(16, np.float32),
    )
    x = np.random.default_rng(0).normal(-120, 1, (1, 1, side, side)).astype(np.float32)
    true = standardized(x.astype(np.float64) * weights.reshape(1, 16, 1, 1), (2, 3))
    assert_close(model, {"x": x}, true, backend, 1e-4)


@pytest.mark.parametrize("backend", EVERY_BACKEND)
def test_group_normalization_of_a_white_page(backend):
    page = np.where(random(1, 4, 500, 500, low=0, high=1) < 0.05, 0, 255).astype(np.float32)
    ones, zeros = np.ones(4, np.float32), np.zeros(4, np.float32)
    model, feed = node_model("GroupNormalization", page, ones, zeros, num_groups=2, opset=21)
    true = standardized(page.astype(np.float64).reshape(1, 2, -1), 2).reshape(page.shape)
    assert_close(model, feed, true, backend, 1e-5)


# One after another, f32 sums of this many tenths are off by more than a thousandth.
@pytest.mark.parametrize("backend", EVERY_BACKEND)
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((300_001, 5), [0]),
        ((2, 300_001), [1]),
        ((100_001, 2, 3), [0, 2]),
        ((600, 2, 500, 3), [0, 2]),
    ],
)
def test_a_sum_of_equal_terms(shape, axes, backend):
    x = np.full(shape, TENTH)
    model, feed = node_model("ReduceSum", x, opset=11, axes=axes)
    assert_close(model, feed, x.sum(tuple(axes), np.float64, keepdims=True), backend, 2e-6)


@pytest.mark.parametrize("backend", EVERY_BACKEND)
@pytest.mark.parametrize(("rows", "depth", "columns"), [(5, 200_003, 6), (1, 200_000, 20)])
def test_a_product_with_a_long_depth(rows, depth, columns, backend):
    model, feed = node_model(
        "MatMul", np.full((rows, depth), TENTH), np.ones((depth, columns), "f")
    )
    true = np.full((rows, columns), depth * np.float64(TENTH))
    forms = ("inputs", "symbolic", "weights", "constants")
    assert_close(model, feed, true, backend, 2e-5, forms[: 2 if backend == "opencl" else 4])


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(("channels", "taps"), [(1031, 3), (100, 37), (2500, 1)])
def test_a_convolution_in_several_runs_of_terms(channels, taps, level):
    x, weights = random(1, channels, taps + 6), random(5, channels, taps)
    windows = np.lib.stride_tricks.sliding_window_view(x.astype(np.float64), taps, axis=2)
    true = np.einsum("ncwt,fct->nfw", windows, weights.astype(np.float64))
    forms = ("symbolic", "weights")
    assert_close(*node_model("Conv", x, weights), true, "cpu", 2e-6, forms, mcpu=level)


@pytest.mark.parametrize("backend", EVERY_BACKEND)
def test_a_sum_of_products_over_a_tall_image(backend):
    model = text_model("""g (float[2, 30000, 9, 4] x) => (y) <int64[2] axes = {1, 2}> {
        squares = Mul(x, x)  y = ReduceSum(squares, axes) }""")
    x = np.full((2, 30_000, 9, 4), TENTH)
    assert_close(model, {"x": x}, (x * x).sum((1, 2), np.float64, keepdims=True), backend, 2e-6)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_running_sum(backend):
    x = np.full(100_000, TENTH)
    model = text_model("g (float[100000] x) => (y) <int64 axis = {0}> { y = CumSum(x, axis) }")
    assert_close(model, {"x": x}, x.cumsum(dtype=np.float64), backend, 2e-7)


@pytest.mark.parametrize("backend", EVERY_BACKEND)
def test_an_infinity_stays_one(backend):
    x = np.ones((5000, 2), np.float32)
    x[7] = np.inf, -np.inf
    (y,) = run(*node_model("ReduceSum", x, opset=11, axes=[0]), backend)
    assert y.tolist() == [[np.inf, -np.inf]]


def test_many_updates_of_one_element():
    places, updates = np.zeros(1_000_000, np.int64), np.full(1_000_000, TENTH)
    model, feed = node_model("ScatterElements", random(1), places, updates, reduction="add")
    assert_close(model, feed, random(1) + updates.sum(dtype=np.float64), "cpu", 1e-6)


def test_the_average_of_a_large_region():
    page, box = np.full((1, 2, 800, 800), 255, np.float32), np.float32([[1, 1, 799, 799]])
    model, feed = node_model("RoiAlign", page, box, np.array([0]))
    assert_close(model, feed, page[..., :1, :1], "cpu", 1e-6)
