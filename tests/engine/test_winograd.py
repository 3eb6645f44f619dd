"""What Winograd's convolution costs in accuracy, on real numbers."""

import numpy as np
import onnxjit
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tests.engine.levels import LEVELS
from tests.operators.support import in_form, node_model, random, run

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


@pytest.mark.parametrize(
    ("operator", "attributes"), [("Conv", {}), ("ConvTranspose", {"strides": [2, 2]})]
)
def test_without_it_an_infinity_reaches_only_its_own_outputs(operator, attributes):
    x, weights = random(1, 32, 20, 20), random(32, 32, 3, 3, low=0.5)
    x[0, 3, 9, 9] = np.inf
    model, feed = in_form(*node_model(operator, x, weights, **attributes), "weights")
    (y,) = run(model, feed, winograd=False)
    assert np.count_nonzero(y == np.inf) == np.count_nonzero(~np.isfinite(y)) == 32 * 3 * 3
