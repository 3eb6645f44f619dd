"""Operators that sample images, transform signals or draw random numbers."""

from typing import Any

import numpy as np
import onnxjit
import pytest

from tests.operators.support import (
    BACKENDS,
    check,
    check_fails,
    node_model,
    onnx_runtime,
    random,
    reference,
    run,
)

IMAGES = random(2, 3, 6, 7)
REGIONS = np.float32([[0, 0, 6, 5], [-9, 2, 3, 30], [4, 4, 4, 4], [1.3, 2.6, 9.5, 4.1]])


@pytest.mark.parametrize("corners", [0, 1])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_grid_sample_far_outside(mode: str, padding: str, corners: int) -> None:
    options = {"mode": mode, "padding_mode": padding, "align_corners": corners}
    model = node_model("GridSample", IMAGES, random(2, 3, 4, 2) * 2, opset=16, **options)
    # ONNX's reference moves the point to the border, where PyTorch and ONNX Runtime move each tap.
    oracle = onnx_runtime if (mode, padding) == ("bicubic", "border") else reference
    check(*model, oracle, forms=["symbolic"], atol=1e-5)


def test_grid_sample_at_infinity_is_padding() -> None:
    grid = np.float32([np.inf, 0, 0, -np.inf]).reshape(1, 1, 2, 2)
    check(*node_model("GridSample", IMAGES[:1], grid), np.zeros((1, 3, 1, 2), np.float32))


@pytest.mark.parametrize("opset", [10, 16])
@pytest.mark.parametrize(("mode", "ratio"), [("avg", 0), ("avg", 2), ("max", 0)])
def test_roi_align(mode: str, ratio: int, opset: int) -> None:
    options = {"mode": mode, "sampling_ratio": ratio, "output_height": 2, "output_width": 3}
    model = node_model("RoiAlign", IMAGES, REGIONS, [0, 1, 1, 0], opset=opset, **options)
    check(*model, onnx_runtime, forms=["symbolic"])


def test_max_roi_pool() -> None:
    regions = np.concatenate([np.float32([[0], [1], [1], [0]]), REGIONS], 1)
    options = {"pooled_shape": [2, 3], "spatial_scale": 0.75}
    check(*node_model("MaxRoiPool", IMAGES, regions, opset=1, **options), onnx_runtime)


def test_regions_are_checked() -> None:
    check_fails(*node_model("RoiAlign", IMAGES, REGIONS[:1], [2]), "batch index 2")
    check_fails(*node_model("RoiAlign", IMAGES, REGIONS[:1] * 1e30, [0]), "too large")


def test_deform_conv_in_groups() -> None:
    operands = random(2, 4, 5, 6), random(6, 2, 2, 3), random(2, 24, 3, 4), random(6)
    options = {"group": 2, "offset_group": 2, "strides": [2, 1], "pads": [1, 0, 0, 0]}
    model = node_model("DeformConv", *operands, random(2, 12, 3, 4), opset=19, **options)
    check(*model, onnx_runtime, atol=1e-5)


def parts(z: np.ndarray) -> np.ndarray:
    return np.stack([z.real, z.imag], -1)


@pytest.mark.parametrize("length", [1, 2, 8, 31, 37, 400, 1001, 20011])
def test_dft_of_any_length(length: int) -> None:
    x = random(2, length, 2, dtype=np.float64)
    z = x[..., 0] + 1j * x[..., 1]
    options: dict[str, Any] = {"forms": ["inputs"], "rtol": 1e-12, "atol": 1e-11}
    check(*node_model("DFT", x), parts(np.fft.fft(z)), **options)
    check(*node_model("DFT", x, opset=17, inverse=1), parts(np.fft.ifft(z)), **options)


@pytest.mark.parametrize("length", [4, 7, 12])
@pytest.mark.parametrize("inverse", [0, 1])
def test_one_sided_dft_cuts_and_pads(inverse: int, length: int) -> None:
    x = random(2, 5, 3, 1 + inverse)
    check(*node_model("DFT", x, length, 1, inverse=inverse, onesided=1), atol=1e-5)


def test_stft_of_a_complex_signal() -> None:
    check(*node_model("STFT", random(2, 30, 2), 4, random(10), onesided=0), atol=1e-5)
    check_fails(*node_model("STFT", random(1, 5, 1), 0, None, 4), "frame step")


COUNT = 40_000


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("model", "mean", "deviation"),
    [
        (node_model("RandomUniform", shape=[COUNT], low=1.0, high=4.0, seed=1.0), 2.5, 0.75**0.5),
        (node_model("RandomUniformLike", np.zeros(COUNT), seed=2.0), 0.5, 12**-0.5),
        (node_model("RandomNormal", shape=[COUNT], mean=3.0, scale=2.0, seed=3.0), 3, 2),
        (node_model("RandomNormalLike", np.zeros(COUNT, int), dtype=1, seed=4.0), 0, 1),
        (node_model("Bernoulli", np.full(COUNT, 0.2), seed=5.0), 0.2, 0.4),
        (
            node_model("Multinomial", [[0, -np.inf, np.log(4)]], sample_size=COUNT, seed=6.0),
            1.6,
            0.8,
        ),
    ],
)
def test_distributions(model: Any, mean: float, deviation: float, backend: str) -> None:
    (numbers,) = run(*model, backend)
    error = 4 * deviation / COUNT**0.5
    assert numbers.mean() == pytest.approx(mean, abs=error)
    assert numbers.std() == pytest.approx(deviation, abs=error)


def test_a_seed_fixes_the_sequence_of_runs() -> None:
    def two_runs(backend: str, **seed: float) -> list[list[float]]:
        model, _ = node_model("RandomUniform", shape=[5], **seed)
        with onnxjit.ExecutionSession(model, backend=backend, cache=False) as session:
            return [session.run({})[0].tolist() for _ in range(2)]

    first, second = two_runs("cpu", seed=7.0)
    assert first != second
    assert two_runs("interpreter", seed=7.0) == [first, second]
    assert two_runs("cpu") != two_runs("cpu")
