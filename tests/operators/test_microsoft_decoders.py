"""The operators that onnxruntime-genai's builder writes, against ONNX Runtime's kernels."""

import numpy as np
import onnxjit
import pytest

from tests.operators.support import (
    BACKENDS,
    assert_same,
    check,
    check_fails,
    in_form,
    node_model,
    onnx_runtime,
    random,
)
from tests.operators.test_microsoft import CACHE, FORMS, GROUPS, ROTATIONS, TOKENS, case, int32
from tests.operators.test_quantized import codes, scales

GQA = "com.microsoft.GroupQueryAttention"
ONE = tuple(x[:1] for x in TOKENS)
PAST = tuple(x[:1] for x in CACHE)
NO_KEYS = (np.zeros((1, 0, 32), np.float32),) * 2
POSITIONS = random(3, 2, 3, dtype=np.int64, low=0, high=12)
X, STREAMS = random(2, 3, 8), random(2, 3, 4, 8)
DELTA = random(2, 3, 2, 8) / 1e3, random(2, 3, 2, 8, high=1) / 1e3, random(2, 3, 4, 5)
STATE = random(2, 4, 5, 8)


def quantised_cache(bits, kind):
    dtype, width = (np.int8, 16) if bits == 8 else (np.uint8, 8)
    past = codes(1, 2, 6, width, dtype=dtype)
    scale = scales(*((1,) if kind == "PER_TENSOR" else (1, 2, 1, 16))) * (1 if bits == 8 else 12)
    operands = *ONE, past, past[:, :, ::-1], int32(8), np.int32(9), *ROTATIONS, None, None, None
    options = {"k_quant_type": kind, "v_quant_type": kind, "kv_cache_bit_width": bits}
    return case(
        "GroupQueryAttention", *operands, scale, scale / 2, do_rotary=1, **options, **GROUPS
    )


# fmt: off
CASES = [
    case("GroupQueryAttention", ONE[0], *NO_KEYS, *PAST, int32(4), np.int32(5), *ROTATIONS,
         do_rotary=1, **GROUPS),
    case("GroupQueryAttention", ONE[0][:, :1], *NO_KEYS, *PAST, int32(5), np.int32(6),
         local_window_size=2, **GROUPS),
    case("GroupQueryAttention", *ONE, *PAST, int32(8), np.int32(9), local_window_size=0, **GROUPS),
    *(case("GroupQueryAttention", *ONE, *PAST, int32(4), np.int32(5), None, None, None,
           random(1, 1, 3, 5), local_window_size=3, softcap=2.0, qk_output=stage,
           **GROUPS | {"outputs": 4}) for stage in (1, 2)),
    quantised_cache(8, "PER_TENSOR"),
    quantised_cache(8, "PER_CHANNEL"),
    quantised_cache(4, "PER_CHANNEL"),
    case("RotaryEmbedding", TOKENS[0], POSITIONS[0], *ROTATIONS, num_heads=4,
         rotary_embedding_dim=8),
    case("RotaryEmbedding", TOKENS[0], np.array([2]), *ROTATIONS, scale=2.0, is_packed_batching=1),
    case("MRotaryEmbedding", TOKENS[0], POSITIONS, *ROTATIONS, num_heads=4, scale=1.5,
         mrope_section=[3, 1, 4], interleaved=1),
    case("MRotaryEmbedding", random(2, 2, 3, 20), POSITIONS, *ROTATIONS, num_heads=2,
         rotary_embedding_dim=16, mrope_section=[4, 3, 1], mrope_layout=1),
    case("CausalConvWithState", X, random(3, 1, 4), random(3), random(2, 3, 3), activation="silu",
         ndim=1, outputs=2),
    case("CausalConvWithState", STREAMS, random(32, 1, 3), None, random(2, 4, 4, 8), dilation=2,
         channels_last=1, outputs=2),
    case("LinearAttention", X, X / 3, random(2, 3, 12), random(2, 4, 4, 3), -scales(2, 3, 4) * 9,
         scales(2, 3, 4) * 20, q_num_heads=2, kv_num_heads=4, scale=1.0, outputs=2),
    case("LinearAttention", random(2, 3, 16), X, random(2, 3, 6), None, -scales(2, 3, 8) * 9,
         q_num_heads=4, kv_num_heads=2, update_rule="gated", outputs=2),
    case("LinearAttention", X, X[..., :4] / 3, random(2, 3, 6), None, None, scales(2, 3, 1) * 20,
         q_num_heads=2, kv_num_heads=2, update_rule="delta", outputs=2),
    case("VarlenCausalConvWithState", random(6, 8), random(8, 1, 3), int32(0, 1, 6), random(8),
         random(2, 8, 4), dilation=2, activation="silu", outputs=2),
    case("GatedDeltaNet", *DELTA, None, X[..., :4], X[..., 4:], STATE, random(4), random(4, high=1),
         gate_activation="qwen", beta_activation="sigmoid", qk_l2_norm=1, outputs=2),
    case("GatedDeltaNet", *(x.reshape(6, *x.shape[2:]) for x in DELTA), int32(0, 4, 6),
         random(6, 4, 8), scales(6, 4) * 20, None, random(4), random(32), gate_activation="kda",
         qk_l2_norm=1, outputs=2),
    case("GatedDeltaNet", random(6, 52), None, None, None, -scales(6, 4), None, STATE, scale=0.3,
         update_rule="gated", outputs=2),
    case("LinearAttentionGate", X * 30, random(8), -scales(8), X, outputs=2),
    case("GatedAdd", X, -X / 3, random(2, 3, 1)),
    case("GatedRMSNorm", X, random(4), X[::-1], epsilon=0.1),
    case("GatedRMSNorm", X, random(8), X[::-1], activation="sigmoid"),
    case("ScaledSiLU", X, alpha=0.3),
    case("ScaledSiLU", X, np.float32(-2), alpha=0.3),
    case("BranchwiseRMSNorm", X, random(8), num_branches=2),
    case("BranchwiseRMSNorm", STREAMS, random(8), epsilon=0.1),
    case("HyperConnectionPreMix", STREAMS, random(2, 3, 4), reduction_scale=0.25),
    case("HyperConnectionPreMix", X, X[::-1], num_branches=2),
    case("HyperConnectionPostMix", STREAMS, X, random(2, 3, 4, 1), random(2, 3, 4, 4)),
    case("HyperConnectionPostMix", X, random(2, 3, 4), random(2, 3, 2), num_branches=2),
    case("EngramGate", STREAMS, STREAMS[::-1], X, random(4, 8), random(4, 8, high=1),
         random(4, 8, high=3), outputs=2),
    case("MoEGroupRouter", random(2, 3, 12), random(12) / 4, n_group=4, topk_group=2, top_k=3),
]
# fmt: on


@pytest.mark.parametrize(("model", "feed"), CASES)
def test_like_onnx_runtime(model, feed):
    check(model, feed, onnx_runtime, forms=FORMS, atol=1e-5)


def test_padded_chunks_of_queries():
    counts, totals = int32(2, 3), int32(3, 6)
    operands = *TOKENS, *CACHE, totals - 1, np.int32(6), *ROTATIONS, *[None] * 7, counts
    model, feed = node_model(GQA, *operands, do_rotary=1, **GROUPS)

    def specified(outputs):
        y, key, value = outputs
        return [
            x
            for i in (0, 1)
            for x in (y[i, : counts[i]], *np.stack([key, value])[:, i, :, : totals[i]])
        ]

    expected = specified(onnx_runtime(model, feed))
    for backend in BACKENDS:
        for form in FORMS:
            variant, rest = in_form(model, feed, form)
            with onnxjit.ExecutionSession(variant, backend=backend, cache=False) as session:
                assert_same(specified(session.run(rest)), expected, 1e-5, 1e-5)


def window_step(begin, count, past):
    tokens = [random(1, 20, width, high=i + 1) for i, width in enumerate((64, 32, 32))]
    end = begin + count
    operands = *(x[:, begin:end] for x in tokens), *past, int32(end - 1), np.int32(end)
    rest = random(20, 8), random(20, 8, high=1), None, random(1, 4, 20, 20)[:, :, begin:end, :end]
    options = {"local_window_size": 3, "sliding_window_cache": 1, "do_rotary": 1}
    return node_model(GQA, *operands, *rest, **options, **GROUPS)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_sliding_window_cache_through_a_generation(backend):
    model, _ = in_form(*window_step(0, 1, PAST), "symbolic")
    session = onnxjit.ExecutionSession(model, backend=backend, cache=False)
    # ONNX Runtime needs room for the window from the start; a state starts with none.
    for own_rows, their_rows in (5, 5), (3, 3), (0, 3):
        ours, theirs = (
            [np.full((1, 2, rows, 16), np.nan, np.float32)] * 2 for rows in (own_rows, their_rows)
        )
        length = 0
        for count in 2, 1, 1, 1, 1, 7, 1, 2, 1:
            y, *ours = session.run(window_step(length, count, ours)[1])
            expected, *theirs = onnx_runtime(*window_step(length, count, theirs))
            length += count
            held = length if length <= their_rows else 3 + (length - 3) % (their_rows - 2)
            assert_same(
                [y, *(x[:, :, :held] for x in ours)],
                [expected, *(x[:, :, :held] for x in theirs)],
                1e-5,
                1e-5,
            )


def test_a_sliding_window_cache_of_fixed_size():
    model, feed = window_step(9, 1, PAST)  # It leaves the six rows full.
    check(model, feed, onnx_runtime, forms=["inputs", "weights"], atol=1e-5)


def with_shared_cache(model, feed):
    """ONNX Runtime's SparseAttention runs only where the present is the past's own buffer."""
    import onnxruntime

    session = onnxruntime.InferenceSession(model.SerializeToString())
    binding = session.io_binding()
    values = {name: onnxruntime.OrtValue.ortvalue_from_numpy(x.copy()) for name, x in feed.items()}
    for name, value in values.items():
        binding.bind_ortvalue_input(name, value)
    binding.bind_output("y0")
    binding.bind_ortvalue_output("y1", values["x3"])
    binding.bind_ortvalue_output("y2", values["x4"])
    session.run_with_iobinding(binding)
    return binding.copy_outputs_to_cpu()


@pytest.mark.parametrize(("count", "total"), [(40, 40), (1, 37)])
def test_sparse_attention(count, total):
    tokens = [random(1, count, width, high=i + 1) for i, width in enumerate((64, 32, 32))]
    past = random(2, 1, 2, 48, 16) * (np.arange(48) < total - count)[:, None]
    layouts = int32([0, 1, 3, 5], [0, 1, 2, 4]), int32([0, 0, 1, 1, 2], [0, 1, 0, 2, -1])
    operands = *tokens, *past, *layouts, np.int32(total), int32(total)
    rotations = random(48, 8), random(48, 8, high=1)
    name = "com.microsoft.SparseAttention"
    model = node_model(name, *operands, *rotations, sparse_block_size=16, do_rotary=1, **GROUPS)
    check(*model, with_shared_cache, forms=FORMS, atol=1e-5)


def test_new_keys_are_as_many_as_the_queries_or_none():
    operands = ONE[0], ONE[1][:, :2], ONE[2][:, :2], *PAST, int32(7), np.int32(8)
    check_fails(*node_model(GQA, *operands, **GROUPS), "2 new keys for 3 queries", forms=FORMS)
