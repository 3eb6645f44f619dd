"""The standard's attention operators, and their kin for sequence models."""

from typing import Any

import numpy as np
import onnxjit
import pytest

from tests.operators.support import check, check_fails, node_model, random, reference

QUERY, KEY, VALUE = random(2, 4, 3, 8), random(2, 2, 5, 8), random(2, 2, 5, 6)
PAST = random(2, 2, 7, 8), random(2, 2, 7, 6)
COSINES, SINES = random(9, 4), random(9, 4, high=1)


@pytest.mark.parametrize(
    ("more", "attributes"),
    [
        ([random(3, 12) > 0, *PAST], {"opset": 23, "is_causal": 1}),
        ([random(4, 1, 9), *PAST], {"opset": 24, "softcap": 1.5, "qk_matmul_output_mode": 2}),
        ([None, None, None, np.array([5, 2])], {"is_causal": 1, "qk_matmul_output_mode": 3}),
        ([None, *PAST], {"left_window_size": 2, "right_window_size": 1, "scale": 0.2}),
        ([], {"softmax_precision": 11}),
    ],
)
def test_attention(more: list[Any], attributes: dict[str, Any]) -> None:
    check(*node_model("Attention", QUERY, KEY, VALUE, *more, outputs=4, **attributes), atol=1e-5)


def test_a_query_with_no_keys_gives_zeros() -> None:
    case = node_model("Attention", QUERY, KEY[:, :, :0], VALUE[:, :, :0])
    check(*case, np.zeros((2, 4, 3, 6), np.float32))


def test_a_hidden_key_may_hold_anything() -> None:
    key = KEY.copy()
    key[:, :, 4] = np.nan
    mask = np.array([0, 0, 0, 0, -np.inf], np.float32)
    check(
        *node_model("Attention", QUERY, key, VALUE, mask),
        reference(*node_model("Attention", QUERY, KEY, VALUE, mask)),
        forms=["inputs"],
    )


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize(
    ("x", "attributes"),
    [(QUERY, {}), (random(2, 3, 24), {"num_heads": 2, "rotary_embedding_dim": 8})],
)
def test_rotary_embedding(x: Any, attributes: dict[str, Any], interleaved: int) -> None:
    inputs = x, COSINES, SINES, np.array([[0, 8, 3], [2, 2, 7]])
    case = node_model("RotaryEmbedding", *inputs, interleaved=interleaved, **attributes)
    check(*case, forms=["symbolic", "weights"])


@pytest.mark.parametrize("tokens", [0, 3])
@pytest.mark.parametrize(
    ("heads", "decay_width"),
    [({"q_num_heads": 4}, 2), ({"q_num_heads": 2, "v_num_heads": 4}, 12)],
)
def test_linear_attention(tokens: int, heads: dict[str, int], decay_width: int) -> None:
    states = heads.get("v_num_heads", 2)
    inputs = [
        random(2, tokens, heads["q_num_heads"] * 3),
        random(2, tokens, 6, low=-0.5, high=0.5),
        random(2, tokens, states * 5),
        random(2, states, 3, 5),
        random(2, tokens, decay_width, high=0),
        random(2, tokens, 1, low=0, high=1),
    ]
    case = node_model("LinearAttention", *inputs, outputs=3, kv_num_heads=2, **heads)
    check(*case, forms=["inputs", "symbolic"], atol=1e-5)


@pytest.mark.parametrize("length", [0, 2, 9])
def test_causal_convolution(length: int) -> None:
    inputs = random(2, 3, length), random(3, 1, 3), random(3), random(2, 3, 4)
    case = node_model("CausalConvWithState", *inputs, outputs=2, dilation=2, activation="silu")
    check(*case, forms=["symbolic", "weights"], atol=1e-5)


def test_grouped_matmul() -> None:
    inputs = random(3, 4), random(5, 6, 4), np.array([[0, 4], [2, 2], [1, 3]]), random(5, 6)
    check(*node_model("GroupedMatMul", *inputs, transB=1), atol=1e-5)


@pytest.mark.parametrize(
    ("operator", "inputs", "message"),
    [
        ("Attention", [QUERY, random(2, 3, 5, 8), random(2, 3, 5, 6)], "must be a multiple of 3"),
        ("Attention", [QUERY, KEY, random(2, 2, 4, 6)], "axis 2 of the values"),
        ("Attention", [QUERY, KEY, VALUE, random(3, 6)], "6 columns for 5 keys"),
        ("Attention", [QUERY, KEY, VALUE, None, PAST[0]], "must be given together"),
        ("RotaryEmbedding", [QUERY, COSINES, SINES, np.full((2, 3), 9)], "out of range"),
        ("GroupedMatMul", [random(1, 4), random(2, 4, 3), np.array([[-1]])], "out of range"),
    ],
)
def test_operands_that_do_not_fit(operator: str, inputs: list[Any], message: str) -> None:
    check_fails(
        *node_model(operator, *inputs), message, onnxjit.Error, forms=["inputs", "symbolic"]
    )
