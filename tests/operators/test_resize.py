"""Pad, Resize and Upsample."""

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
    text_model,
)

IMAGE = random(1, 2, 4, 5)
NOTHING = np.zeros(0, np.float32)
FAULTS = onnxjit.InvalidModel, onnxjit.InvalidInput, onnxjit.RunError


def floats(*values: float) -> np.ndarray:
    return np.array(values, np.float32)


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
@pytest.mark.parametrize("pads", [[0, 0, 1, 2, 0, 0, 3, 1], [0, 0, -1, 2, 0, 0, 2, -2]])
def test_pad(mode: str, pads: list[int]) -> None:
    check(*node_model("Pad", IMAGE, pads, np.float32(7), mode=mode))


@pytest.mark.parametrize(("opset", "name"), [(1, "paddings"), (2, "pads")])
def test_pad_by_attributes(opset: int, name: str) -> None:
    model = node_model("Pad", IMAGE[0, 0], opset=opset, value=1.5, **{name: [1, 0, 0, 2]})
    check(*model, np.pad(IMAGE[0, 0], [(1, 0), (0, 2)], constant_values=1.5))


def test_pad_of_nothing_and_of_strings() -> None:
    check(*node_model("Pad", random(0, 2), [1, 0, 1, 1]), np.zeros((2, 3), np.float32))
    check(*node_model("Pad", np.array(["a"], object), [1, 1]), np.array(["", "a", ""], object))


@pytest.mark.parametrize(
    ("x", "pads", "mode", "message"),
    [
        (random(3), [3, 0], "reflect", "cannot be padded"),
        (random(0), [1, 0], "edge", "cannot be padded"),
        (random(3), [-2, -2], "constant", "at least 0"),
        (random(3), [1, 1, 1], "constant", "pads"),
    ],
)
def test_pad_refuses(x: np.ndarray, pads: list[int], mode: str, message: str) -> None:
    check_fails(*node_model("Pad", x, pads, mode=mode), message, FAULTS)


@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
@pytest.mark.parametrize("mapping", ["half_pixel", "asymmetric", "align_corners"])
def test_nearest_at_whole_scales(mapping: str, rounding: str) -> None:
    options = {"coordinate_transformation_mode": mapping, "nearest_mode": rounding}
    check(*node_model("Resize", IMAGE, None, floats(1, 1, 2, 3), **options), forms=["weights"])


def test_nearest_breaks_exact_ties_as_told() -> None:
    x = np.arange(20, dtype=np.float32)
    model = node_model("Resize", x, None, None, [6], nearest_mode="round_prefer_ceil")
    check(*model, floats(1, 5, 8, 11, 15, 18))


def test_the_given_scale_maps_coordinates() -> None:
    x = np.arange(9, dtype=np.float32).reshape(3, 3)
    row = floats(0, 0.1, 0.5, 0.9, 1.3, 1.7, 2)
    check(*node_model("Resize", x, None, floats(2.5, 2.5), mode="linear"), row + 3 * row[:, None])


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_integers_round_and_saturate(mode: str) -> None:
    x = np.uint8([0, 255, 255, 3, 0, 100])
    check(*node_model("Resize", x, None, None, [11], mode=mode))


def test_cubic_keeps_float64_precision() -> None:
    """With a slope of -0.5 the kernel reproduces a parabola, away from the edges."""
    x = np.arange(-1.0, 6) ** 2
    options = {"coordinate_transformation_mode": "tf_crop_and_resize", "cubic_coeff_a": -0.5}
    model = node_model("Resize", x, [1 / 6, 5 / 6], None, [12], mode="cubic", **options)
    check(*model, np.linspace(0, 4, 12) ** 2, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_early_opsets(mode: str) -> None:
    scales = floats(1, 1, 1.5, 2)
    expected = onnx_runtime(*node_model("Upsample", IMAGE, scales, opset=9, mode=mode))
    first = {"mode": mode.replace("linear", "bilinear"), "height_scale": 1.5, "width_scale": 2.0}
    for model in (
        node_model("Upsample", IMAGE, opset=1, **first),
        node_model("Upsample", IMAGE, opset=7, mode=mode, scales=scales.tolist()),
        node_model("Upsample", IMAGE, scales, opset=9, mode=mode),
        node_model("Resize", IMAGE, scales, opset=10, mode=mode),
    ):
        check(*model, expected, forms=["weights"])
    check(*node_model("Resize", IMAGE, floats(1, 1, 0.6, 0.6), opset=10, mode=mode), onnx_runtime)


def test_opset_11_takes_empty_inputs_for_absent_ones() -> None:
    mapping = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "ceil"}
    model = node_model("Resize", IMAGE, NOTHING, NOTHING, [1, 2, 3, 7], opset=11, **mapping)
    check(*model, onnx_runtime)


def test_a_nan_stays_in_its_channel() -> None:
    x = floats(1, 3, np.nan, np.nan).reshape(2, 2)
    expected = floats(1, 1.5, 2.5, 3, *[np.nan] * 4).reshape(2, 4)
    check(*node_model("Resize", x, None, floats(1, 2), mode="linear"), expected)


def test_resize_refuses() -> None:
    check_fails(*node_model("Resize", random(0), None, None, [2]), "empty axis")
    check_fails(*node_model("Resize", random(2), None, floats(-1)), "must be positive")


@pytest.mark.parametrize("backend", BACKENDS)
def test_exact_scales_serve_every_size(backend: str) -> None:
    model = text_model(
        """g (float[h, w] x) => (float[] y) <float[2] scales = {2, 0.5}> {
            y = Resize <coordinate_transformation_mode = "asymmetric",
                        nearest_mode = "floor"> (x, , scales) }"""
    )
    with onnxjit.ExecutionSession(model, backend=backend, cache=False) as session:
        for x in (random(3, 4), random(1, 9), random(0, 2)):
            np.testing.assert_array_equal(session.run(x)[0], np.repeat(x, 2, 0)[:, :-1:2])


@pytest.mark.parametrize(("policy", "width"), [("not_larger", 99), ("not_smaller", 2)])
def test_a_kept_aspect_ratio_rounds_as_f32_does(policy, width):
    """45 * (21 / 30) is just below 31.5 in f64."""
    model, feed = node_model(
        "Resize",
        random(30, 45),
        None,
        None,
        np.array([21, width]),
        mode="linear",
        keep_aspect_ratio_policy=policy,
        opset=21,
    )
    assert onnx_runtime(model, feed)[0].shape == (21, 32)
    check(model, feed, onnx_runtime, atol=1e-4)
