"""ONNX Runtime's operators for one step of a decoder, and its older ones for text, against it."""

import numpy as np
import onnx
import pytest

from tests.operators.support import check, check_fails, node_model, onnx_runtime, random

QUERY, KEY, VALUE = random(3, 4, 1, 8)
PAST_KEY, PAST_VALUE = random(2, 4, 2, 6, 4)
INDIRECTION = np.int32(random(2, 2, 6) > 0)
MASK = np.int32([[1, 1, 1, 1], [0, 1, 1, 1], [1, 0, 0, 1], [1, 1, 0, 1]])
FORMS = ("inputs", "symbolic")


def attention(operator, *operands, outputs, **attributes):
    name = f"com.microsoft.{operator}"
    model, feed = node_model(name, *operands, outputs=outputs, num_heads=2, **attributes)
    for output in model.graph.output:
        output.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    return model, feed


def masked_attention(length=3, indirection=None, mask=None, scores_bias=None, bias=None, **more):
    beams = None if indirection is None else np.int32([2])
    operands = [QUERY, KEY, VALUE, mask, scores_bias, PAST_KEY, PAST_VALUE, np.int32([length])]
    return attention(
        "DecoderMaskedMultiHeadAttention",
        *operands,
        beams,
        indirection,
        bias,
        past_present_share_buffer=1,
        **{"outputs": 3} | more,
    )


@pytest.mark.parametrize("indirection", [None, INDIRECTION], ids=["one beam", "beams"])
@pytest.mark.parametrize(
    "options",
    [
        {"length": 0},
        {"length": 5, "scale": 0.3, "bias": random(24)},
        {"mask": MASK, "scores_bias": random(1, 2, 1, 4), "mask_filter_value": -3.0},
        {"mask": MASK, "scores_bias": random(1, 1, 1, 4), "outputs": 4, "output_qk": 1},
    ],
    ids=["first", "last", "masked", "scores"],
)
def test_decoder_masked_self_attention(indirection, options):
    check(*masked_attention(indirection=indirection, **options), onnx_runtime, forms=FORMS)


def test_each_beam_has_its_own_attention_bias():
    """With beams, ONNX Runtime reads the rows of such a bias as if each were a prompt's."""
    bias, own_rows = random(4, 2, 1, 4), np.tile(np.int32([[0], [1]]), (2, 1, 6))
    expected = onnx_runtime(*masked_attention(scores_bias=bias))
    check(*masked_attention(indirection=own_rows, scores_bias=bias), expected, forms=FORMS)


def test_decoder_masked_cross_attention():
    operands = [QUERY, PAST_KEY, PAST_VALUE, np.int32(random(4, 6) > -1), *[None] * 6, random(24)]
    model = attention("DecoderMaskedMultiHeadAttention", *operands, outputs=1)
    check(*model, onnx_runtime, forms=FORMS)


def test_decoder_masked_attention_with_a_packed_input():
    packed = np.concatenate([QUERY, KEY, VALUE], axis=2)
    operands = [packed, None, None, None, None, PAST_KEY, PAST_VALUE, np.int32([3])]
    model = attention(
        "DecoderMaskedMultiHeadAttention", *operands, outputs=3, past_present_share_buffer=1
    )
    check(*model, onnx_runtime(*masked_attention()), forms=FORMS)


@pytest.mark.parametrize(
    ("new", "length", "indirection"),
    [(1, 3, None), (1, 3, INDIRECTION), (3, 0, INDIRECTION), (3, 0, None), (2, 2, None)],
)
def test_multi_head_attention_with_a_shared_buffer(new, length, indirection):
    operands = [*random(3, 4, new, 8), random(24), None, None, PAST_KEY, PAST_VALUE]
    model = attention(
        "MultiHeadAttention",
        *operands,
        np.int32([length]),
        indirection,
        outputs=3,
        unidirectional=1,
    )
    check(*model, onnx_runtime, forms=FORMS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"length": 6}, "the cache has room for 6 positions, but needs 7"),
        ({"length": -1}, "past_sequence_length must be at least 0, but is -1"),
        ({"indirection": INDIRECTION * 2}, "cache_indirection names no beam"),
    ],
)
def test_a_shared_buffer_is_not_left(options, message):
    check_fails(*masked_attention(**options), message, forms=["inputs"])


@pytest.mark.parametrize("size", [1, 2, 3, 7, 9])
def test_ngram_repeat_block(size):
    tokens = np.int64([[1, 2, 3, 1, 2, 4, 1], [0, 0, 0, 5, 5, 0, 0]])
    model = node_model("com.microsoft.NGramRepeatBlock", tokens, random(2, 6), ngram_size=size)
    check(*model, onnx_runtime, forms=FORMS)


def test_ngram_repeat_block_refuses_an_unknown_token():
    model = node_model(
        "com.microsoft.NGramRepeatBlock", np.int64([[6]]), random(1, 6), ngram_size=1
    )
    check_fails(*model, "token 6 is not in a vocabulary of 6", forms=["inputs"])


@pytest.mark.parametrize(
    ("current", "matched", "predicted", "attributes"),
    [
        ([2], 0, None, {}),
        ([9, 5], 0, None, {"max_ngram_size": 1}),
        ([2], 0, [1, 5, 3, 4, 9, 9, 9, 9], {}),
        ([2, 1, 5], 2, [3, 5, 9, 9, 9, 9], {"min_ngram_size": 2, "max_ngram_size": 4}),
        ([2], 5, [6, 7, 8], {}),
        ([6], 7, [7], {}),
    ],
)
def test_bifurcation_detector(current, matched, predicted, attributes):
    operands = [[1, 5, 3, 4, 5, 6, 7], current, [matched], predicted]
    operands = [None if x is None else np.int64(x) for x in operands]
    model = node_model("com.microsoft.BifurcationDetector", *operands, outputs=2, **attributes)
    check(*model, onnx_runtime, forms=("symbolic", "constants"))


@pytest.mark.parametrize("window", [1, 3, 5])
def test_word_conv_embedding(window):
    words = np.int32([[1, 2, 3, 4, 5], [4, 3, 0, 0, 0], [0, 2, 2, 0, 0], [2, 0, 1, 5, 0]])
    operands = [words, random(7, 1, window, 3) / 3, random(7), random(6, 3)]
    model, feed = node_model("com.microsoft.WordConvEmbedding", *operands, conv_window_size=window)
    expected = onnx_runtime(model, feed)[0]
    expected[2] = 0  # ONNX Runtime leaves the row of an empty word unwritten.
    check(model, feed, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("left_out", "attributes"),
    [
        ((), {"direction": "bidirectional"}),
        ((3, 4, 5, 6, 7, 12, 13), {}),
        ((13,), {"direction": "reverse", "clip": 0.4, "input_forget": 1}),
        (
            (7,),
            {
                "direction": "bidirectional",
                "activations": ["HardSigmoid", "Tanh", "Tanh", "HardSigmoid", "Softsign", "Tanh"],
                "activation_alpha": [0.3, 0.1],
                "activation_beta": [0.4, 0.6],
            },
        ),
    ],
)
def test_attention_lstm(left_out, attributes):
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    steps, batch, width, hidden, depth, memory, layer = 4, 3, 2, 5, 6, 7, 3
    extended = width + (memory if 13 in left_out else layer)
    operands = [
        random(steps, batch, width),
        random(directions, 4 * hidden, extended) / 3,
        random(directions, 4 * hidden, hidden) / 3,
        random(directions, 8 * hidden) / 3,
        np.int32([4, 2, 3]),
        *random(2, directions, batch, hidden),
        random(directions, 3 * hidden) / 3,
        random(directions, hidden, depth),
        random(directions, memory, depth),
        random(directions, depth),
        random(batch, 4, memory),
        np.int32([1, 4, 3]),
        random(directions, hidden + memory, layer),
    ]
    operands = [None if i in left_out else x for i, x in enumerate(operands)]
    model = node_model(
        "com.microsoft.AttnLSTM", *operands, outputs=3, hidden_size=hidden, **attributes
    )
    check(*model, onnx_runtime, forms=("symbolic", "weights"), atol=1e-5)
