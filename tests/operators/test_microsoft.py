"""The operators of com.microsoft, against ONNX Runtime, which defines them."""

from typing import Any

import ml_dtypes
import numpy as np
import onnxjit
import pytest
from onnx.helper import make_attribute

from tests.operators.support import (
    check,
    check_fails,
    in_form,
    node_model,
    onnx_runtime,
    random,
    reference,
)
from tests.operators.test_quantized import codes, scales

FORMS = ("symbolic", "weights")


def case(operator: str, *inputs: Any, **attributes: Any) -> Any:
    return pytest.param(
        *node_model(f"com.microsoft.{operator}", *inputs, **attributes), id=operator
    )


def int32(*values: Any) -> np.ndarray:
    return np.array(values, np.int32)


def quantised(*shape: int, dtype: Any = np.uint8) -> tuple[Any, ...]:
    return codes(*shape, dtype=dtype), np.float32(0.0213), dtype(100)


def softmax_case(opset: int, codes: int) -> Any:
    """Its attribute has the name of an argument of `node_model`."""
    made = case("QLinearSoftmax", *quantised(2, 3, 4), np.float32(1 / codes), np.uint8(0), axis=1)
    made.values[0].graph.node[0].attribute.append(make_attribute("opset", opset))
    return made


X, SKIP, GAMMA, BETA = random(2, 3, 8), random(3, 8), random(8), random(8, high=1)
PROJECTION = random(8, 24, low=-0.5, high=0.5), random(24)
MEMORY = random(2, 5, 8), random(2, 5, 12)
ROTATIONS = random(12, 8, low=-1, high=1), random(12, 8, low=-1, high=0.9)
TOKENS = random(2, 3, 64), random(2, 3, 32), random(2, 3, 32, high=1)
TOKEN = tuple(x[:, :1] for x in TOKENS)
CACHE = random(2, 2, 6, 16), random(2, 2, 6, 16, high=1)
GROUPS = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}
RESULT = np.float32(0.0317), np.uint8(90)
BLOCKS = {"K": 40, "N": 5, "block_size": 16}
IDS = int32([0, 3, 1], [2, 2, 4])
EMBEDDINGS = random(5, 8), random(4, 8), random(2, 8)

# fmt: off
FUSED = [
    case("Gelu", X),
    case("BiasGelu", X, BETA),
    case("FastGelu", X, BETA),
    case("QuickGelu", X),
    case("FusedConv", random(1, 2, 5, 5), random(3, 2, 3, 3), random(3), random(1, 3, 3, 3),
         pads=[1] * 4, strides=[2, 2], activation="Clip", activation_params=[-1.0, 2.0]),
    case("FusedGemm", SKIP, random(5, 8), random(5), transB=1, alpha=0.5, activation="LeakyRelu",
         activation_alpha=0.2),
    case("FusedMatMul", random(4, 2, 3), random(2, 5, 4), transA=1, transBatchA=1, transB=1,
         alpha=0.5),
    case("SkipLayerNormalization", X, SKIP, GAMMA, BETA, random(8, high=3), epsilon=0.1),
    case("SkipSimplifiedLayerNormalization", X, SKIP, GAMMA, BETA, epsilon=0.1),
    case("EmbedLayerNormalization", IDS, IDS % 2, *EMBEDDINGS, GAMMA, BETA,
         int32([1, 1, 0], [1, 1, 1]), outputs=3),
    case("EmbedLayerNormalization", IDS, None, *EMBEDDINGS[:2], None, GAMMA, BETA, None,
         int32([3, 1, 0]), outputs=2),
    pytest.param(*node_model("SimplifiedLayerNormalization", X, SKIP, axis=1, opset=17)),
]

ATTENTION = [
    case("Attention", X, *PROJECTION, int32(2, 3), num_heads=2),
    case("Attention", X, *PROJECTION, int32(3, 2, 1, 0), num_heads=2, mask_filter_value=-1.0),
    case("Attention", X, *PROJECTION, IDS % 2, None, random(1, 2, 3, 3), num_heads=2, scale=0.3,
         qkv_hidden_sizes=[6, 6, 12]),
    case("Attention", X, *PROJECTION, None, random(2, 2, 2, 5, 4), num_heads=2, unidirectional=1,
         outputs=2),
    case("QAttention", codes(2, 3, 8), codes(8, 24), PROJECTION[1], scales() / 2, scales(24) / 2,
         int32(2, 3), np.uint8(120), codes(24), num_heads=2),
    case("MultiHeadAttention", X, *MEMORY, random(28), (random(2, 3, 5) > -1).astype(np.int32),
         num_heads=2),
    case("MultiHeadAttention", X, random(2, 2, 5, 4), random(2, 2, 5, 4, high=1), num_heads=2),
    case("MultiHeadAttention", X, X / 2, -X, None, None, random(2, 1, 3, 8), random(2, 2, 5, 4),
         random(2, 2, 5, 4, high=1), num_heads=2, unidirectional=1, outputs=3),
    case("RotaryEmbedding", TOKENS[0], np.array([4]), *ROTATIONS),
    case("RotaryEmbedding", random(2, 2, 3, 20), IDS.astype(np.int64), *ROTATIONS, interleaved=1,
         num_heads=2, rotary_embedding_dim=16),
    case("GroupQueryAttention", *TOKENS, None, None, int32(2, 2), np.int32(3), *ROTATIONS,
         do_rotary=1, local_window_size=2, **GROUPS),
    case("GroupQueryAttention", *TOKEN, *CACHE, int32(6, 3), np.int32(7), *ROTATIONS, do_rotary=1,
         rotary_interleaved=1, softcap=2.0, smooth_softmax=1, **GROUPS),
    case("GroupQueryAttention", random(1, 2, 128), None, None, CACHE[0][:1], CACHE[1][:1], int32(3),
         np.int32(4), None, None, None, random(1, 4, 2, 4), random(4), **GROUPS),
    case("GroupQueryAttention", *TOKEN, *CACHE, int32(6, 6), np.int32(7), *ROTATIONS,
         np.array([[9], [2]]), do_rotary=1, **GROUPS),
    case("GroupQueryAttention", *TOKENS, *CACHE, int32(2, 1), np.int32(3), *ROTATIONS,
         np.array([[4, 5, 6], [1, 7, 2]]), do_rotary=1, **GROUPS),
    case("GroupQueryAttention", *TOKENS, None, None, int32(2, 2), np.int32(3), causal=0, **GROUPS),
]

QUANTISED = [
    case("QuantizeLinear", X, *RESULT),
    case("QuantizeLinear", X, scales(3), codes(3, dtype=np.int16) // 2, axis=1),
    case("QuantizeLinear", X, scales(3), codes(3, dtype=np.int8)),
    case("DequantizeLinear", *quantised(2, 3, 8)),
    case("DequantizeLinear", codes(2, 3, 8, dtype=np.uint16), scales(8), axis=-1),
    case("DequantizeLinear", codes(2, 3, dtype=np.int8), scales(3), codes(3, dtype=np.int8)),
    case("DynamicQuantizeMatMul", X, codes(8, 5), scales(5), codes(5), random(5)),
    case("MatMulIntegerToFloat", codes(2, 3, 8), codes(8, 5), scales(), scales(5), np.uint8(9),
         codes(5), random(5)),
    case("QGemm", *quantised(8, 3), codes(5, 8), scales(5), codes(5), int32(900, -70, 3, 0, 50),
         transA=1, transB=1, alpha=0.5),
    case("QGemm", *quantised(3, 8), *quantised(8, 5), None, np.float32(0.3), np.uint8(90)),
    case("QLinearAdd", *quantised(3, 8), *quantised(8), *RESULT),
    case("QLinearMul", *quantised(3, 8, dtype=np.int8), *quantised(8, dtype=np.int8), RESULT[0],
         np.int8(-3)),
    case("QLinearLeakyRelu", *quantised(3, 8), *RESULT, alpha=0.3),
    case("QLinearSigmoid", *quantised(3, 8), np.float32(1 / 256), np.uint8(0)),
    softmax_case(11, 256),
    softmax_case(13, 255),
    case("QLinearAveragePool", *quantised(1, 5, 5, 2), *RESULT, kernel_shape=[3, 3], pads=[1] * 4,
         channels_last=1),
    case("QLinearGlobalAveragePool", *quantised(2, 3, 4, 5), *RESULT),
    case("QLinearConcat", *RESULT, *quantised(3, 8), *quantised(3, 2), axis=-1),
    case("QLinearWhere", SKIP > 0, *quantised(3, 8), *quantised(8), *RESULT),
    case("MatMulNBits", random(2, 3, 40), codes(5, 3, 8), scales(5, 3), **BLOCKS),
    case("MatMulNBits", random(1, 40), codes(5, 3, 8), scales(5, 3), codes(5, 2), None, random(5),
         **BLOCKS),
    case("MatMulNBits", random(3, 40), codes(5, 3, 8), scales(5, 3), random(5, 3), **BLOCKS),
    case("MatMulNBits", random(3, 40), codes(5, 3, 16), scales(5, 3), codes(5, 3), bits=8,
         **BLOCKS),
    case("MatMulNBits", random(3, 40), codes(5, 3, 4), scales(5, 3), bits=2, **BLOCKS),
    case("MatMulNBits", random(3, 32), codes(5, 2, 8), scales(5, 2), None,
         np.arange(32, dtype=np.int32) % 2, K=32, N=5, block_size=16),
    case("GatherBlockQuantized", codes(5, 24), IDS - 2, scales(5, 3), codes(5, 2), block_size=16),
    case("GatherBlockQuantized", codes(5, 32), int32(4, 5), scales(5, 2), bits=8, block_size=16),
]
# fmt: on


@pytest.mark.parametrize(("model", "feed"), FUSED + ATTENTION + QUANTISED)
def test_like_onnx_runtime(model: Any, feed: Any) -> None:
    check(model, feed, onnx_runtime, forms=FORMS, atol=1e-5)


def test_accuracy_level_four_rounds_as_onnx_runtime_does_with_constant_weights() -> None:
    operands = random(2, 3, 40), codes(5, 3, 8), scales(5, 3), codes(5, 2)
    model, feed = node_model("com.microsoft.MatMulNBits", *operands, accuracy_level=4, **BLOCKS)
    check(model, feed, onnx_runtime(*in_form(model, feed, "weights")), forms=FORMS, atol=1e-5)


def test_packed_heads_are_the_separate_ones() -> None:
    packed = random(2, 3, 2, 3, 4)
    parts = [packed[:, :, :, part].reshape(2, 3, 8) for part in range(3)]
    name = "com.microsoft.MultiHeadAttention"
    expected = onnx_runtime(*node_model(name, *parts, num_heads=2))
    check(*node_model(name, packed, num_heads=2), expected, forms=FORMS)
    check(*node_model(name, parts[0], packed[:, :, :, 1:], num_heads=2), expected, forms=FORMS)


def test_gather_of_four_bit_elements_along_their_blocks() -> None:
    table = codes(40, 3, dtype=ml_dtypes.int4), scales(3, 3), codes(3, 3, dtype=ml_dtypes.int4)
    (whole,) = reference(*node_model("DequantizeLinear", *table, axis=0, block_size=16))
    rows = int32(39, -25, 16)
    name = "com.microsoft.GatherBlockQuantized"
    model = node_model(name, table[0], rows, *table[1:], quantize_axis=0, block_size=16)
    check(*model, whole[rows], forms=FORMS)


@pytest.mark.parametrize(
    ("model", "feed"),
    [
        case("GroupQueryAttention", *TOKEN, *CACHE, int32(6, 7), np.int32(9), **GROUPS),
        case("GroupQueryAttention", *TOKEN, *CACHE, int32(6, 6), np.int32(6), **GROUPS),
        case("GroupQueryAttention", *TOKEN, *CACHE, int32(6, -1), np.int32(7), **GROUPS),
    ],
)
def test_lengths_beyond_the_cache(model: Any, feed: Any) -> None:
    check_fails(model, feed, "does not fit the cache", forms=FORMS)


@pytest.mark.parametrize(
    ("model", "feed"),
    [
        case("Attention", X, *PROJECTION, num_heads=2, do_rotary=1),
        case("Attention", X, *PROJECTION, np.ones((2, 1, 3, 3), np.int32), num_heads=2),
        case("FusedGemm", SKIP, SKIP, transB=1, activation="Unheard"),
        case("MatMulNBits", random(3, 40), codes(5, 3, 6), scales(5, 3), bits=3, **BLOCKS),
    ],
)
def test_what_is_not_honoured_is_refused(model: Any, feed: Any) -> None:
    check_fails(model, feed, "not supported", onnxjit.Unsupported, forms=["inputs"])
