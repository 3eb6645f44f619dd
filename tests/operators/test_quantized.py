"""Linear quantisation, integer products, and packed formats."""

from typing import Any

import ml_dtypes
import numpy as np
import onnxjit
import pytest
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

from tests.operators.support import check, check_fails, node_model, onnx_runtime, random, reference

X = random(3, 10, low=-40, high=40)
SCALE = np.float32(0.25)


def codes(*shape: int, dtype: Any = np.uint8) -> np.ndarray:
    limits = ml_dtypes.iinfo(dtype)
    return random(*shape, dtype=np.int32, low=limits.min, high=limits.max + 1).astype(dtype)


def scales(*shape: int) -> np.ndarray:
    return random(*shape, low=0.01, high=0.03)


@pytest.mark.parametrize(
    ("opset", "dtype", "shape", "attributes"),
    [
        (10, np.uint8, (), {}),
        (13, np.int8, (10,), {}),
        (19, np.int8, (3,), {"axis": -2}),
        (21, np.uint16, (1,), {}),
        (21, ml_dtypes.int4, (3, 3), {"block_size": 4}),
        (25, ml_dtypes.uint2, (2, 10), {"block_size": 2, "axis": 0}),
    ],
)
@pytest.mark.parametrize("operator", ["QuantizeLinear", "DequantizeLinear"])
def test_granularity(operator: str, opset: int, dtype: Any, shape: Any, attributes: Any) -> None:
    x = X if operator == "QuantizeLinear" else codes(3, 10, dtype=dtype)
    inputs = x, scales(*shape) * 100, codes(*shape, dtype=dtype)
    expected = reference(*node_model(operator, *inputs, **attributes))
    check(*node_model(operator, *inputs, opset=opset, **attributes), expected, rtol=0, atol=0)


def test_ties_round_to_even_before_the_zero_point_and_extremes_saturate() -> None:
    x = np.array([0.5, 1.5, 2.5, -0.5, 1e30, -np.inf], np.float32)
    case = node_model("QuantizeLinear", x, np.float32(1), np.int8(1))
    check(*case, np.array([1, 3, 3, 1, 127, -128], np.int8))


@pytest.mark.parametrize("x", [X, np.abs(X), np.zeros(4, np.float32)])
def test_dynamic_quantization(x: np.ndarray) -> None:
    check(*node_model("DynamicQuantizeLinear", x, outputs=3), forms=["inputs", "symbolic"])


def test_integer_products_do_not_saturate() -> None:
    inputs = np.full((1, 4), 255, np.uint8), np.full((4, 1), 127, np.int8)
    check(*node_model("MatMulInteger", *inputs), np.array([[129540]], np.int32))


def test_zero_points_for_each_row_and_column() -> None:
    a, b = codes(2, 7, 37), codes(37, 19, dtype=np.int8)
    rows, columns = codes(7), codes(19, dtype=np.int8)
    expected = (a.astype(np.int32) - rows[:, None]) @ (b.astype(np.int32) - columns)
    check(*node_model("MatMulInteger", a, b, rows, columns), expected)


def test_padding_stands_for_the_zero_point() -> None:
    inputs = codes(2, 4, 5, 6), codes(6, 2, 3, 3), np.uint8(77), codes(6)
    check(*node_model("ConvInteger", *inputs, group=2, pads=[1, 0, 2, 1], strides=[1, 2]))


@pytest.mark.parametrize("opset", [10, 21])
def test_qlinear_matmul(opset: int) -> None:
    a = codes(2, 3, 9), scales(), np.uint8(120)
    b = codes(9, 5, dtype=np.int8), scales(5), np.zeros(5, np.int8)
    check(*node_model("QLinearMatMul", *a, *b, SCALE, np.uint8(131), opset=opset))


def test_qlinear_conv() -> None:
    x = codes(1, 3, 9), scales(), np.uint8(120)
    weights = codes(4, 3, 3), scales(4), np.full(4, 128, np.uint8)
    bias = random(4, dtype=np.int32, low=-5000, high=5000)
    case = node_model(
        "QLinearConv", *x, *weights, SCALE, np.uint8(131), bias, opset=10, pads=[1, 1]
    )
    check(*case, onnx_runtime)


@pytest.mark.parametrize("name", GGUF_FORMATS)
def test_packed_formats(name: str) -> None:
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    case = node_model("DequantizePacked", codes(40 * size), format=name, shape=[20, 2 * elements])
    check(*case, forms=["inputs"], atol=0)


def test_an_unknown_packed_format_is_refused() -> None:
    name = "gguf:q9_9"
    case = node_model("DequantizePacked", codes(0), format=name, shape=[0, 256])
    check_fails(*case, name, onnxjit.Unsupported, forms=["inputs"])


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "message"),
    [
        ("QuantizeLinear", [X, scales(9)], {}, "9 scales or zero points for an axis of size 10"),
        ("DequantizeLinear", [codes(3, 10), scales(3, 2)], {"block_size": 4}, "must be 3"),
        ("QuantizeLinear", [X, SCALE, np.int8(0)], {"output_dtype": 2}, "output_dtype"),
        ("DequantizePacked", [codes(17)], {"format": "gguf:q4_0", "shape": [32]}, "must be 18"),
    ],
)
def test_operands_that_do_not_fit(
    operator: str, inputs: Any, attributes: Any, message: str
) -> None:
    check_fails(*node_model(operator, *inputs, **attributes), message, onnxjit.Error)
