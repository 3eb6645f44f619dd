"""What a decoder's layers are compiled into, and that their answers stay right."""

import numpy as np
import onnxjit
import pytest

from tests.engine.levels import LEVELS
from tests.engine.test_products import few_bit_product, rounded_to_bytes
from tests.generation.decoders import LAYERS, decoder
from tests.operators.support import assert_same, onnx_runtime, random, text_model, with_weights


def steps_of(session: onnxjit.ExecutionSession, feed, plan: str) -> list[onnxjit.Step]:
    return [step for step in session.profile(feed) if plan in step.plan]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("accuracy", [0, 4])
@pytest.mark.parametrize("widths", [(128, 32, 32), (160, 160), (40, 7, 70)])
def test_low_bit_products_of_one_input_are_one_kernel(level, accuracy, widths):
    nodes, weights, matrices = [], {}, []
    for i, width in enumerate(widths):
        _, feed, matrix = few_bit_product(64, width, 4, 32, False)
        weights |= {f"codes{i}": feed["x1"], f"scales{i}": feed["x2"] * (i + 1)}
        matrices.append(matrix * (i + 1))
        form = f"K = 64, N = {width}, block_size = 32, accuracy_level = {accuracy}"
        nodes.append(f"y{i} = com.microsoft.MatMulNBits<{form}>(x, codes{i}, scales{i})")
    outputs = ", ".join(f"y{i}" for i in range(len(widths)))
    model = with_weights(f"g (float[n, 64] x) => ({outputs}) {{ {' '.join(nodes)} }}", **weights)
    session = onnxjit.ExecutionSession(model, mcpu=level, cache=False)
    for rows in (1, 2, 5, 70):
        x = random(rows, 64)
        seen = rounded_to_bytes(x, 32) if accuracy == 4 else x
        assert_same(session.run([x]), [np.float32(seen @ each) for each in matrices], 1e-5, 1e-4)
    if widths[0] % 32 == 0:
        assert len(steps_of(session, [x], "4-bit weights")) == 1


def grouped_attention(heads: int, key_heads: int, window: int):
    form = f"num_heads = {heads}, kv_num_heads = {key_heads}, local_window_size = {window}"
    cache = f"float[b, {key_heads}, past, 16]"
    return text_model(f"""
        g (float[b, n, {heads * 16}] q, float[b, n, {key_heads * 16}] k,
           float[b, n, {key_heads * 16}] v, {cache} keys, {cache} values, int32[b] last, int32 all)
        => (y, new_keys, new_values) {{
            y, new_keys, new_values = com.microsoft.GroupQueryAttention<{form}>(
                q, k, v, keys, values, last, all)
        }}""")


@pytest.mark.parametrize("window", [-1, 70])
@pytest.mark.parametrize(("heads", "key_heads"), [(2, 2), (8, 2), (9, 3), (7, 1), (16, 1)])
def test_grouped_heads_under_causal_masks_and_windows(heads, key_heads, window):
    model = grouped_attention(heads, key_heads, window)
    session = onnxjit.ExecutionSession(model, cache=False)
    for batch, count, past in ((1, 1, 0), (2, 1, 700), (1, 4, 90), (2, 200, 0), (1, 131, 77)):
        feed = {"q": random(batch, count, heads * 16)}
        for high, (new, old) in enumerate((("k", "keys"), ("v", "values")), 2):
            feed[new] = random(batch, count, key_heads * 16, high=high)
            feed[old] = random(batch, key_heads, past, 16, high=high)
        feed |= {"last": np.full(batch, past + count - 1, "i"), "all": np.array(past + count, "i")}
        assert_same(session.run(feed), onnx_runtime(model, feed), 1e-4, 1e-5, f"{count} + {past}")


@pytest.mark.parametrize("spelling", ["group_query", "window", "attention", "concat"])
def test_no_size_is_read_back_in_a_layer(spelling):
    program = onnxjit.dump(decoder(spelling), "program").splitlines()
    grows = [i for i, line in enumerate(program) if " = grow" in line]
    assert len(grows) == 2 * LAYERS
    assert not [line for line in program[grows[0] :] if "read" in line.partition("#")[0].split()]
