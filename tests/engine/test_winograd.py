"""What Winograd's convolution costs in accuracy, and what its guard keeps from it."""

import itertools

import numpy as np
import onnxjit
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tests.engine.levels import LEVELS
from tests.operators.support import (
    EVERY_BACKEND,
    check_everywhere,
    in_form,
    node_model,
    random,
    run,
    with_weights,
)

# The largest error, as a share of the root mean square of the outputs.
DIRECT_ERROR = 1e-5
WINOGRAD_ERROR = 1.5e-5


def convolve(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = sliding_window_view(padded, (3, 3), axis=(2, 3))
    return np.einsum("nchwij,fcij->nfhw", windows, weights.astype(np.float64), optimize=True)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(("channels", "side"), [(64, 56), (128, 27), (256, 14)])
def test_error_against_the_direct_convolution(channels, side, level):
    # Inputs of one sign, as after a Relu, cancel the most in the transforms.
    x, weights = random(1, channels, side, side, low=0), random(channels, channels, 3, 3)
    model, feed = in_form(*node_model("Conv", x, weights, pads=[1] * 4), "weights")
    direct = {"mcpu": level, "winograd": False}
    assert onnxjit.dump(model, "graph", mcpu=level) != onnxjit.dump(model, "graph", **direct)

    true = convolve(x, weights)
    scale = np.sqrt(np.mean(true**2))
    assert np.abs(run(model, feed, **direct)[0] - true).max() <= DIRECT_ERROR * scale
    assert np.abs(run(model, feed, mcpu=level)[0] - true).max() <= WINOGRAD_ERROR * scale


@pytest.mark.parametrize("frames", [5, "frames"])
@pytest.mark.parametrize("outlier", [0, 1e9])
def test_three_dimensions(frames, outlier):
    x, weights = random(2, 32, 5, 18, 23), random(48, 32, 3, 3, 3)
    graph = f"""g (float[n, 32, {frames}, 18, 23] x) => (y) {{
        y = Conv<pads = [1, 1, 1, 1, 1, 1], strides = [2, 1, 1]>(x, w) }}"""
    model = with_weights(graph, w=weights)
    assert uses_winograd(model)
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (0, 0), (0, 0)])
    true = np.stack(
        [
            sum(convolve(padded[:, :, first + tap], weights[:, :, tap]) for tap in range(3))
            for first in (0, 2, 4)
        ],
        axis=2,
    )
    x[1, 7, 1, 9, 9] += outlier
    error = np.abs(run(model, {"x": x})[0] - true)
    if outlier:
        error[1, :, :2, 8:11, 8:11] = 0
    assert error.max() <= WINOGRAD_ERROR * np.sqrt(np.mean(true**2))


def layer(side: int | str, weights: np.ndarray, then: str = "y = Identity(c)", pad: int = 1):
    pads = ", ".join([str(pad)] * 4)
    graph = f"""g (float[n, {weights.shape[1]}, {side}, {side}] x) => (y) <float zero = {{0}}> {{
        c = Conv<pads = [{pads}]>(x, w)  {then} }}"""
    return with_weights(graph, w=weights)


def uses_winograd(model) -> bool:
    return onnxjit.dump(model, "graph") != onnxjit.dump(model, "graph", winograd=False)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(("side", "declared"), [(13, 13), (32, 32), (57, "side")])
def test_an_outlier_reaches_only_the_outputs_whose_window_holds_it(side, declared, level):
    weights = random(64, 64, 3, 3) / 24
    model = layer(declared, weights)
    assert uses_winograd(model)
    session = onnxjit.ExecutionSession(model, mcpu=level)
    clean = random(2, 64, side, side)
    true = convolve(clean, weights)
    outliers = [1e3, 1e5, -1e9, np.finfo(np.float32).min, np.inf, np.nan]
    places = [(0, 0), (3, 4), (5, 6), (6, 7), (side - 1, 8), (side - 1, side - 1)]
    for outlier, (row, column) in itertools.product(outliers, places):
        x = clean.copy()
        x[1, 37, row, column] = outlier
        (y,) = session.run(x)
        holds = np.zeros(y.shape, bool)
        holds[1, :, max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2] = True
        assert np.abs(y - true)[~holds].max() <= 5e-5 * np.abs(true).max(), (outlier, row, column)
        tap = weights[:, 37, 1, 1].astype(np.float64)
        changed = true[1, :, row, column] + tap * (outlier - np.float64(clean[1, 37, row, column]))
        np.testing.assert_allclose(y[1, :, row, column], changed, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(("scale", "weight"), [(1e6, 1e-6), (-3e8, 0)])
def test_a_large_channel_that_counts_little_hides_no_outlier(scale, weight):
    weights, x = random(64, 64, 3, 3) / 24, random(1, 64, 32, 32)
    weights[:, 0] *= weight
    x[0, 0] *= scale
    x[0, 3, 10, 10] = 10 * scale
    model = layer(32, weights)
    assert uses_winograd(model)
    error = np.abs(run(model, {"x": x})[0] - convolve(x, weights))
    error[..., 9:12, 9:12] = 0
    assert error.max() < 1e-3


@pytest.mark.parametrize(("row", "column"), [(5, 9), (6, 11), (6, 12)])
def test_an_outlier_at_the_guards_own_sample(row, column):
    """In tiles of 2 by 2, an output that takes little of it must not take its rounding error."""
    weights, x = random(24, 33, 3, 3), random(3, 33, 7, 13)
    weights[:, 0, 1 - row % 2, 1 - column % 2] *= 1e-4
    x[:, 0, row - row % 2, column - column % 2] = 65504
    model, feed = in_form(*node_model("Conv", x, weights, pads=[1] * 4), "weights")
    error = np.abs(run(model, feed)[0] - convolve(x, weights))
    assert error[..., row, column].max() < 1e-4


def test_an_infinite_weight_makes_no_nan():
    weights, x = random(64, 64, 3, 3), random(1, 64, 32, 32, low=0.5)
    weights[5, 3, 0, 0] = np.inf
    (y,) = run(layer(32, weights, pad=0), {"x": x})
    assert np.isposinf(y[:, 5]).all()
    assert np.isfinite(np.delete(y, 5, axis=1)).all()


@pytest.mark.parametrize("backend", EVERY_BACKEND)
@pytest.mark.parametrize("declared", [32, "side"])
def test_an_outlier_changes_nine_pixels_on_every_back_end(declared, backend):
    weights, x = random(16 if backend == "interpreter" else 64, 64, 3, 3), random(3, 64, 32, 32)
    true = convolve(x, weights)
    x[:, 5, 9, 10] = 1e9, np.finfo(np.float32).min, np.inf
    (y,) = run(layer(declared, weights), {"x": x}, backend)
    is_changed = ~np.isclose(y, true, rtol=0, atol=5e-5 * np.abs(true).max())
    assert is_changed[..., 8:11, 9:12].all()
    assert np.count_nonzero(is_changed) == 3 * len(weights) * 9


@pytest.mark.parametrize("pad", [0, 1, 2])
def test_a_window_of_zeros_gives_zero(pad):
    x = random(1, 64, 31, 31) * (random(31, 31) > 1.5)
    model = layer(31, random(64, 64, 3, 3), pad=pad)
    assert uses_winograd(model)
    padded = np.pad(x[0].any(0), pad)
    is_empty = ~sliding_window_view(padded, (3, 3)).any((2, 3))
    assert is_empty.mean() > 0.2
    assert not run(model, {"x": x})[0][..., is_empty].any()


BLUR = np.outer([1, 2, 1], [1, 2, 1]) / 16


@pytest.mark.parametrize(
    "filters",
    [
        np.ones((64, 64, 3, 3)),
        np.rint(random(64, 64, 3, 3) * 50),
        np.eye(64)[..., None, None] * BLUR,
    ],
)
def test_built_filters_on_a_mask_are_exact(filters):
    mask = (random(1, 64, 32, 32) > 1).astype(np.float32)
    weights = filters.astype(np.float32)
    np.testing.assert_array_equal(run(layer(32, weights), {"x": mask})[0], convolve(mask, weights))


def test_a_dilated_mask_equals_zero_where_its_windows_are_empty():
    mask = (random(1, 64, 32, 32) > 1.995).astype(np.float32)
    ones = np.ones((64, 64, 3, 3), np.float32)
    is_empty = convolve(mask, ones) == 0
    assert 0.2 < is_empty.mean() < 0.8
    model = with_weights(
        """g (float[1, 64, 32, 32] x) => (y) <float zero = {0}> {
            c = Conv<pads = [1, 1, 1, 1]>(x, w)  y = Equal(c, zero) }""",
        w=ones,
    )
    check_everywhere(model, {"x": mask}, is_empty, forms=["inputs", "symbolic"])


@pytest.mark.parametrize(
    "then", ["y = Equal(c, zero)", "p = Relu(c)  t = Transpose(p)  y = Greater(t, zero)"]
)
def test_what_is_compared_exactly_is_summed_directly(then):
    # Only the first channel counts, and it is mostly zero.
    x, weights = random(1, 64, 32, 32), random(64, 64, 3, 3, low=0.5)
    x[0, 0] = x[0, 0] > 1.5
    weights[:, 1:] = 0
    is_zero = convolve(x, weights) == 0
    learnt = random(64, 64, 3, 3)
    assert uses_winograd(layer(32, learnt)) and not uses_winograd(layer(32, learnt, then))
    expected = is_zero if "Equal" in then else ~is_zero.T
    np.testing.assert_array_equal(run(layer(32, weights, then), {"x": x})[0], expected)


def test_an_infinity_reaches_only_its_own_outputs_of_a_transposed_convolution():
    x, weights = random(1, 32, 20, 20), random(32, 32, 3, 3, low=0.5)
    x[0, 3, 9, 9] = np.inf
    (y,) = run(*in_form(*node_model("ConvTranspose", x, weights, strides=[2, 2]), "weights"))
    assert np.count_nonzero(y == np.inf) == np.count_nonzero(~np.isfinite(y)) == 32 * 3 * 3
