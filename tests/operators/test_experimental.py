"""Operators from before they were standard, or that never were, against ONNX Runtime."""

from typing import Any

import numpy as np
import pytest

from tests.operators.support import check, check_fails, node_model, onnx_runtime, random

X = random(2, 3, 4, 5)


@pytest.mark.parametrize(
    ("operator", "attributes"),
    [
        ("Affine", {"alpha": 2.0, "beta": 1.0}),
        ("Affine", {}),
        ("Crop", {"border": [2, 1, 1, 2]}),
        ("Crop", {"border": [2, 1, 0, 0], "scale": [2, 3]}),
        ("ImageScaler", {"scale": 0.5, "bias": [1.0, 2.0, 3.0]}),
        ("MeanVarianceNormalization", {}),
        ("MeanVarianceNormalization", {"across_channels": 1}),
        ("MeanVarianceNormalization", {"normalize_variance": 0}),
        ("ParametricSoftplus", {"alpha": 2.0, "beta": 0.5}),
        ("Scale", {"scale": 2.0}),
        ("ScaledTanh", {"alpha": 2.0, "beta": 0.5}),
        ("ThresholdedRelu", {}),
    ],
)
def test_like_onnx_runtime(operator: str, attributes: Any) -> None:
    check(*node_model(operator, X, opset=7, **attributes), onnx_runtime, atol=1e-5)


def test_dynamic_slice() -> None:
    check(*node_model("DynamicSlice", X, [1], [-1], [3], opset=9), X[..., 1:-1])
    check(*node_model("DynamicSlice", X, *np.int32([[1, 0], [9, 2]]), opset=9), X[1:, :2])


@pytest.mark.parametrize(
    ("operator", "attributes", "message"),
    [
        ("Crop", {"border": [3, 0, 3, 0]}, "cannot crop"),
        ("Crop", {"border": [-1, 0, 0, 0]}, "cannot crop"),
        ("Crop", {"border": [0, 1, 0, 0], "scale": [4, 1]}, "cannot crop"),
        ("Crop", {"border": [0]}, "must have 4 values"),
        ("ImageScaler", {"bias": [1.0, 2.0]}, "the bias"),
    ],
)
def test_attributes_that_do_not_fit(operator: str, attributes: Any, message: str) -> None:
    check_fails(*node_model(operator, X, opset=7, **attributes), message)
