"""What converters and quantisers write in com.microsoft, against ONNX Runtime's kernels."""

import numpy as np
import pytest

from tests.operators.support import (
    check,
    check_everywhere,
    check_fails,
    node_model,
    onnx_runtime,
    random,
)
from tests.operators.test_microsoft import FORMS, IDS, RESULT, case, int32, quantised
from tests.operators.test_quantized import codes, scales

X, IMAGES = random(2, 3, 4), random(2, 3, 5, 6)
BOXES = np.array([[0, 0, 1, 1], [0.8, 0.1, 0.3, 1.2], [0.125, -0.3, 0.625, 0.7]], np.float32)
WORDS = np.array([["", "a", "abc"], ["four", "seven 7", "naïve text"]], object)
HALVES = codes(3, 2, 2, 4), np.float32(0.25), np.uint8(100)  # Whose sums round at exact ties.
OVERHANGING = {"strides": [2], "ceil_mode": 1, "count_include_pad": 1}
TABLES = codes(5, 8), codes(4, 8), codes(2, 8), codes(8), codes(8)[::-1]


def bnb4(rows, depth, **attributes):
    weights = codes(-(-5 * depth // 2)), scales(-(-5 * depth // 16)) * 30
    return case(
        "MatMulBnb4", random(1, rows, depth), *weights, K=depth, N=5, block_size=16, **attributes
    )


def packed_q4(kind):
    parts = scales(3, 2, 1).view(np.uint8), codes(3, 2, kind) % 16, codes(3, 2, 16)
    blob = np.concatenate(parts, axis=-1).ravel()
    return case("MatMulFpQ4", random(2, 40), blob, np.array([40, 3]), blk_quant_type=kind)


# fmt: off
CASES = [
    *(case("MatMulIntegerToFloat", codes(*rows, 8), codes(8, 4), scales(4), scales(), np.uint8(9),
           codes(4), random(4)) for rows in [(4,), (1,), (2, 3), ()]),
    case("MatMulIntegerToFloat", codes(4, 8), codes(8, 4), scales(), scales(4, 1)),
    case("MatMulIntegerToFloat", codes(4, 8), codes(8, 4), scales(4), scales(4, 1)),
    case("MatMulIntegerToFloat", codes(2, 3, 8), codes(2, 8, 4), scales(2, 1, 4), scales(1)),
    *(case("QLinearAveragePool", *quantised(2, 3, *sizes), *RESULT, kernel_shape=[3] * len(sizes),
           strides=[2] * len(sizes), pads=[pad] * 2 * len(sizes), ceil_mode=1,
           count_include_pad=counts)
      for sizes, pad, counts in [((6, 8), 1, 1), ((6,), 0, 1), ((4, 4, 6), 1, 1), ((6, 8), 1, 0)]),
    case("QLinearAveragePool", *HALVES, np.float32(0.25), np.uint8(7), kernel_shape=[2, 2]),
    case("QLinearAdd", *HALVES, codes(4), *HALVES[1:], np.float32(0.5), np.uint8(7)),
    case("QLinearGlobalAveragePool", *HALVES, np.float32(0.25), np.uint8(7), channels_last=1),
    case("FusedGemm", X[0], X[1], transB=1, activation="Celu", activation_alpha=0.7),
    case("MultiHeadAttention", X, random(2, 5, 4), random(2, 5, 4, high=1), num_heads=2,
         unidirectional=1),
    case("MultiHeadAttention", X, X / 2, -X, None, int32([0, 1, 1], [0, 0, 1]), num_heads=2,
         unidirectional=1, mask_filter_value=float(np.finfo(np.float32).min)),
    pytest.param(*node_model("MemcpyToHost", X, opset=13)),
    case("MatMulInteger16", codes(3, 8, dtype=np.int16), codes(8, 5, dtype=np.int16)),
    case("QEmbedLayerNormalization", IDS, IDS % 2, *TABLES, int32([1, 1, 0], [1, 1, 1]),
         *scales(5), *codes(5), outputs=2),
    bnb4(1, 32, quant_type=0),
    bnb4(9, 48, quant_type=1),
    bnb4(3, 21, quant_type=1),
    case("NhwcMaxPool", codes(2, 5, 6, 3, dtype=np.int8), kernel_shape=[2, 3], strides=[2, 2],
         pads=[1, 0, 0, 1], ceil_mode=1),
    case("TransposeMatMul", X, X[0], transB=1, alpha=0.5),
    case("CDist", X[0], random(5, 4)),
    case("CDist", X[0].astype(np.float64), random(5, 4, dtype=np.float64), metric="euclidean"),
    case("MurmurHash3", WORDS),
    case("MurmurHash3", WORDS, seed=-7, positive=0),
    *(case("MurmurHash3", random(2, 3, high=1e6, low=0, dtype=dtype), seed=42)
      for dtype in (np.int32, np.uint64, np.float32, np.float64)),
    case("ConvTransposeWithDynamicPads", IMAGES, random(3, 2, 3, 3), np.array([1, 0, 2, 1]),
         random(2), strides=[2, 2], output_padding=[1, 0]),
    case("CropAndResize", IMAGES, BOXES, int32(1, 0, 1), int32(3, 4), extrapolation_value=7.0),
    case("CropAndResize", IMAGES, BOXES, int32(1, 0, 1), int32(3, 1), mode="nearest"),
    case("DynamicTimeWarping", random(1, 7, 11)),
    case("DynamicTimeWarping", np.round(random(9, 4))),
    case("ExpandDims", X, np.int32(-2)),
    case("GatherND", X, int32([1, 2], [0, -1])),
    case("GridSample", IMAGES, random(2, 3, 2, 2) * 0.6, mode="bicubic", align_corners=1),
    case("GridSample", IMAGES, random(2, 3, 2, 2) * 0.6),
    case("Inverse", random(2, 4, 4) + 3 * np.eye(4, dtype=np.float32)[::-1]),
    case("Pad", X, np.array([0, 1, 2, 0, -1, 1]), np.float32([3])),
    case("Pad", X, np.array([[0, 1, 2, 0, 0, 1]]), mode="reflect"),
    case("Range", int32(2), int32(9)),
    case("Range", np.float32(2), np.float32(-1), np.float32(-0.75)),
    case("Trilu", X),
    case("Trilu", X, np.int64(-1), upper=0),
    case("UnfoldTensor", IMAGES, dim=-2, size=2, step=2),
    case("Unique", np.round(random(12)), outputs=3),
]
# fmt: on


@pytest.mark.parametrize(("model", "feed"), CASES)
def test_like_onnx_runtime(model, feed):
    check(model, feed, onnx_runtime, forms=FORMS, atol=1e-5)


@pytest.mark.parametrize(
    ("model", "feed"),
    [
        *(
            case("MatMulIntegerToFloat", codes(rows, 8), codes(8, 4), scales(4), scales())
            for rows in (4, 1)
        ),
        case("QLinearAveragePool", *quantised(1, 2, 6), *RESULT, kernel_shape=[3], **OVERHANGING),
    ],
)
def test_what_departs_from_its_schema_on_every_back_end(model, feed):
    check_everywhere(model, feed, onnx_runtime, forms=FORMS, atol=1e-5)


@pytest.mark.parametrize(("model", "feed"), [packed_q4(0), packed_q4(1)])
def test_the_first_four_bit_format(model, feed):
    try:
        expected = onnx_runtime(model, feed)
    except Exception as error:
        if "not yet supported on this hardware" not in str(error):
            raise
        pytest.skip("ONNX Runtime has this kernel only for AVX-512")
    check(model, feed, expected, forms=FORMS, atol=1e-5)


def test_bitsandbytes_weights_that_are_not_transposed():
    name, sizes = "com.microsoft.MatMulBnb4", {"K": 32, "N": 5, "block_size": 16, "quant_type": 1}
    weights, x = (codes(80), scales(10)), random(3, 5)
    (matrix,) = onnx_runtime(*node_model(name, np.eye(32, dtype=np.float32), *weights, **sizes))
    check(*node_model(name, x, *weights, transB=0, **sizes), x @ matrix.T, forms=FORMS)


def test_layer_normalization_from_before_the_standard_has_the_type_of_its_scale():
    model = node_model("LayerNormalization", X.astype(np.float16), X[0, 0], X[0, 1], opset=13)
    check(*model, onnx_runtime, forms=FORMS, atol=1e-5)


def test_the_distance_between_close_points_far_from_the_origin():
    a = np.float32([[1000, 2000], [1000, 2000.5]])
    model = node_model("com.microsoft.CDist", a, a, metric="euclidean")
    check(*model, np.float32([[0, 0.5], [0.5, 0]]))


def test_a_crop_of_an_image_that_is_not_there():
    model = node_model("com.microsoft.CropAndResize", IMAGES, BOXES, int32(0, 2, 1), int32(2, 2))
    check_fails(*model, "out of range", forms=FORMS)
