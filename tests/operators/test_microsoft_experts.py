"""MoE and QMoE, against ONNX Runtime's kernels."""

import numpy as np
import onnxjit
import pytest
from onnx import numpy_helper

from tests.operators.support import (
    check,
    check_fails,
    node_model,
    onnx_runtime,
    random,
    run,
    with_weights,
)
from tests.operators.test_microsoft import FORMS
from tests.operators.test_quantized import codes, scales

EXPERTS, HIDDEN, INNER = 5, 32, 64
SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1}
GPT_OSS = SWIGLU | {"activation_alpha": 1.702, "activation_beta": 1.0, "swiglu_limit": 1.5}

# Experts take a few tokens one by one, and many together.
FEW, MANY = 3, 70


def mixture(tokens, logits=None, **attributes):
    width = INNER * (2 if "swiglu_fusion" in attributes else 1)
    logits = random(tokens, EXPERTS) if logits is None else logits
    first = random(EXPERTS, width, HIDDEN) / 4, random(EXPERTS, width)
    second = random(EXPERTS, HIDDEN, INNER) / 8, random(EXPERTS, HIDDEN)
    x = random(1, tokens, HIDDEN)
    return node_model("com.microsoft.MoE", x, logits, *first, *second, **attributes)


def quantised(tokens, bits, block=None, zeros=False, router=None, **attributes):
    def layer(columns, depth):
        shape = (EXPERTS, columns, depth // block) if block else (EXPERTS, columns)
        points = codes(*shape[:-1], -(-shape[-1] * bits // 8)) if zeros else None
        weights = codes(EXPERTS, columns, depth * bits // 8)
        return [weights, scales(*shape) * 16 / 2**bits, random(EXPERTS, columns)], points

    width = INNER * (2 if "swiglu_fusion" in attributes else 1)
    first, first_zeros = layer(width, HIDDEN)
    second, second_zeros = layer(HIDDEN, INNER)
    operands = random(tokens, HIDDEN), random(tokens, EXPERTS), *first, *second, None, None, None
    attributes |= {"expert_weight_bits": bits} | ({"block_size": block} if block else {})
    return node_model(
        "com.microsoft.QMoE", *operands, first_zeros, second_zeros, None, router, **attributes
    )


@pytest.mark.parametrize(
    ("model", "feed"),
    [
        mixture(FEW),
        mixture(FEW, k=2, activation_type="gelu", use_sparse_mixer=1),
        mixture(FEW, np.zeros((FEW, EXPERTS), np.float32), k=2, activation_type="silu"),
        mixture(MANY, k=3, normalize_routing_weights=1, **GPT_OSS),
        quantised(FEW, 4, k=2, activation_type="identity"),
        quantised(FEW, 8, zeros=True, k=2, **SWIGLU),
        quantised(FEW, 4, zeros=True, k=2, router=scales(FEW, EXPERTS) * 20),
        quantised(FEW, 2, 16, zeros=True, k=2, **SWIGLU),
        quantised(FEW, 4, 32, k=2, router=scales(FEW, EXPERTS), normalize_routing_weights=1),
        quantised(MANY, 4, 16, zeros=True, k=2, **GPT_OSS),
    ],
)
def test_like_onnx_runtime(model, feed):
    check(model, feed, onnx_runtime, forms=FORMS, rtol=1e-4, atol=2e-5)


def test_layers_of_different_widths():
    model, feed = quantised(FEW, 8, k=2)
    narrow = codes(EXPERTS, HIDDEN, INNER // 2)
    feed["x5"] = np.stack([narrow & 15, narrow >> 4], -1).reshape(-1, HIDDEN, INNER) + 120
    expected = onnx_runtime(model, feed)  # It cannot mix widths, so it gets the codes as bytes.
    options = {"k": 2, "expert_weight_bits": 8, "fc2_expert_weight_bits": 4}
    mixed = node_model("com.microsoft.QMoE", *(feed | {"x5": narrow}).values(), **options)
    check(*mixed, expected, forms=["weights"], rtol=1e-4, atol=2e-5)


def test_the_early_order_of_the_weights_sizes():
    _, feed = mixture(FEW)
    first, second = feed["x2"].reshape(-1, HIDDEN, INNER), feed["x4"].reshape(-1, INNER, HIDDEN)
    model = node_model("com.microsoft.MoE", feed["x0"], feed["x1"], first, None, second, k=2)
    check(*model, onnx_runtime, forms=["weights"], atol=1e-5)


@pytest.mark.parametrize("tokens", [0, FEW, MANY])
def test_an_expert_without_tokens_is_not_computed(tokens):
    logits = random(tokens, EXPERTS)
    logits[:, 1] = -9
    model, feed = mixture(tokens, logits, k=2)
    expected = onnx_runtime(model, feed) if tokens else feed["x0"]
    feed["x2"][1] = feed["x4"][1] = np.nan
    check(model, feed, expected, forms=["symbolic"], rtol=1e-4, atol=2e-5)


def test_quantised_weights_stay_so_in_memory():
    model, feed = quantised(FEW, 4, 32, k=2)
    weights = [numpy_helper.from_array(x, name) for name, x in feed.items()][2:]
    model.graph.initializer.extend(weights)
    del model.graph.input[2:]
    for port in model.graph.input:
        port.type.tensor_type.shape.dim[0].dim_param = "tokens"
    in_file = sum(len(tensor.raw_data) for tensor in weights)
    with onnxjit.ExecutionSession(model, cache=False) as session:
        assert in_file / 2 < session.stats.weight_bytes < in_file * 1.1


def test_what_onnx_runtime_has_only_for_a_gpu_is_refused():
    refused = quantised(FEW, 4, quant_type="fp4"), mixture(FEW, **SWIGLU | {"swiglu_fusion": 2})
    for model, feed in refused:
        check_fails(model, feed, "not supported", onnxjit.Unsupported, forms=["inputs"])
    check_fails(*mixture(FEW, k=6), "cannot choose 6 experts of 5", forms=FORMS)


def test_geglu_follows_its_formula():
    """Gemma 4's experts have it, and ONNX Runtime has no kernel for it on a CPU."""
    graph = """g (float[n, 32] x, float[n, 5] logits) => (y) {
        y = com.microsoft.MoE<k = 1, activation_type = "geglu", swiglu_fusion = 1,
                              normalize_routing_weights = 1>(x, logits, up, "", down)
    }"""
    up, down = random(EXPERTS, 2 * INNER, HIDDEN), random(EXPERTS, HIDDEN, INNER)
    x, logits = random(20, HIDDEN), random(20, EXPERTS)
    chosen = logits.argmax(axis=1)
    both = np.einsum("nd,ncd->nc", x.astype(np.float64), up[chosen])
    gate, linear = both[:, 0::2], both[:, 1::2]
    gelu = gate / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (gate + 0.044715 * gate**3)))
    expected = np.einsum("nd,ncd->nc", gelu * linear, down[chosen])
    (y,) = run(with_weights(graph, up=up, down=down), {"x": x, "logits": logits})
    np.testing.assert_allclose(y, expected, atol=1e-5 * np.abs(expected).max())
