"""Products that get kernels of their own, at each instruction-set level and number of rows."""

import numpy as np
import onnxjit
import pytest
from onnx import numpy_helper

from tests.engine.levels import LEVELS
from tests.operators.support import (
    assert_same,
    in_form,
    node_model,
    onnx_runtime,
    random,
    text_model,
)

ROWS = (1, 2, 3, 29)


def load(model, level, **options):
    return onnxjit.ExecutionSession(model, flags=f"--mcpu={level}", cache=False, **options)


def with_any_rows(model, feed):
    model, _ = in_form(model, feed, "weights")
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "rows"
    return model


def pack(codes, bits):
    """Along the last axis, with the first code in a byte's lowest bits."""
    each = 8 // bits
    codes = np.pad(codes, [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % each)])
    fields = codes.reshape(*codes.shape[:-1], -1, each) << (bits * np.arange(each))
    return fields.sum(axis=-1).astype(np.uint8)


def few_bit_product(depth, columns, bits, block, has_zeros, **attributes):
    """A MatMulNBits and its feed, and the matrix that its weights stand for."""
    blocks = -(-depth // block)
    codes = random(columns, blocks, block, dtype=np.int64, low=0, high=2**bits)
    zeros = random(columns, blocks, dtype=np.int64, low=0, high=2**bits)
    scales = random(columns, blocks) / 2**bits
    weights = (codes - (zeros[..., None] if has_zeros else 2 ** (bits - 1))) * scales[..., None]
    operands = pack(codes, bits), scales, pack(zeros, bits) if has_zeros else None
    attributes |= {"K": depth, "N": columns, "bits": bits, "block_size": block}
    model, feed = node_model("com.microsoft.MatMulNBits", random(1, depth), *operands, **attributes)
    return model, feed, weights.reshape(columns, -1)[:, :depth].T


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    ("bits", "block", "columns", "has_zeros"),
    [(4, 32, 128, False), (4, 128, 75, True), (8, 16, 200, True), (2, 64, 5, False)],
)
def test_few_bit_weights_stay_packed(level, bits, block, columns, has_zeros):
    model, feed, weights = few_bit_product(256, columns, bits, block, has_zeros)
    session = load(with_any_rows(model, feed), level)
    for rows in ROWS:
        x = random(rows, 256)
        assert_same(
            session.run([x]), [(x @ weights).astype(np.float32)], 1e-5, 1e-4, f"{rows} rows"
        )
    if columns > 64:
        assert session.stats.weight_bytes < weights.size * 2


def rounded_to_bytes(x, block):
    blocks = np.pad(x, [(0, 0), (0, -x.shape[1] % block)]).reshape(len(x), -1, block)
    largest = np.maximum(abs(blocks).max(axis=-1, keepdims=True), np.float32(1e-30))
    rounded = np.rint(blocks * (np.float32(127) / largest)) * (largest / 127)
    return rounded.reshape(len(x), -1)[:, : x.shape[1]]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    ("depth", "block", "columns", "has_zeros"),
    [(256, 32, 128, False), (256, 128, 75, True), (48, 16, 9, True), (72, 32, 1, False)],
)
@pytest.mark.parametrize("bits", [4, 8])
def test_accuracy_level_four_multiplies_bytes(level, depth, block, columns, has_zeros, bits):
    model, feed, weights = few_bit_product(depth, columns, bits, block, has_zeros, accuracy_level=4)
    model = with_any_rows(model, feed)
    any_rows, seven_rows = load(model, level), load(model, level, shapes={"rows": 7})
    for rows, session in [*((rows, any_rows) for rows in ROWS), (7, seven_rows)]:
        x = random(rows, depth)
        x[0, :block], x[-1, -block:] = 0, -3
        x[2:3, 1] = np.nan
        expected = (rounded_to_bytes(x, block) @ weights).astype(np.float32)
        assert_same(session.run([x]), [expected], 1e-5, 1e-4, f"{rows} rows")


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("widths", [(96, 96, 96), (192, 64, 64), (40, 40, 40), (64, 7, 64)])
def test_three_products_of_one_input_keep_their_own_epilogues(level, widths):
    model = text_model(
        """g (float[rows, 48] x) => (float[rows, ?] q, float[rows, ?] k, float[?, rows] v) {
            q0 = MatMul(x, wq)
            q = Add(q0, bias)
            k0 = MatMul(x, wk)
            k = Relu(k0)
            v0 = MatMul(x, wv)
            v = Transpose(v0)
        }"""
    )
    wq, wk, wv = (random(48, width, high=2 + i) for i, width in enumerate(widths))
    bias = random(widths[0])
    for name, array in {"wq": wq, "wk": wk, "wv": wv, "bias": bias}.items():
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    session = load(model, level)
    for rows in (*ROWS, 300):
        x = random(rows, 48)
        expected = [x @ wq + bias, np.maximum(x @ wk, 0), (x @ wv).T]
        assert_same(session.run([x]), expected, 1e-5, 1e-4, f"{rows} rows")


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(("channels", "largest"), [(3, 127), (3, 60), (2, 127), (7, 127), (13, 60)])
def test_byte_convolutions_are_exact_where_channels_fill_no_group(level, channels, largest):
    x = random(2, channels, 9, 21, dtype=np.uint8, low=0, high=256)
    weights = random(20, channels, 3, 5, dtype=np.int8, low=-largest, high=largest)
    model, feed = node_model("ConvInteger", x, weights, np.uint8(77), opset=21, pads=[1, 2, 0, 2])
    session = load(in_form(model, feed, "weights")[0], level)
    assert_same(session.run([x]), onnx_runtime(model, feed), 0, 0)


def test_a_weight_that_layers_share_is_packed_once():
    model = text_model(
        """g (float[rows, 128] x) => (float[rows, 128] y) {
            a = MatMul(x, shared)
            b = MatMul(a, other)
            y = MatMul(b, shared)
        }"""
    )
    shared, other, x = random(128, 128) / 8, random(128, 128, high=3) / 8, random(3, 128)
    for name, array in {"shared": shared, "other": other}.items():
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    session = load(model, "native")
    assert_same(session.run([x]), [x @ shared @ other @ shared], 1e-4, 1e-3)
    assert session.stats.weight_bytes == 2 * shared.nbytes


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("largest", [64, 65, 127])
def test_byte_products_are_exact_where_pairs_could_saturate(level, largest):
    weights = random(64, 40, dtype=np.int8, low=-largest, high=largest)
    weights[10:12, 3], weights[20:22, 4] = largest, -largest
    x = random(9, 64, dtype=np.uint8, low=0, high=256)
    x[0] = 255
    session = load(with_any_rows(*node_model("MatMulInteger", x, weights)), level)
    assert_same(session.run([x]), [x.astype(np.int32) @ weights.astype(np.int32)], 0, 0)


def test_a_large_product_of_constants_is_done_at_load():
    model = text_model(
        """g (float[3, 203, 301] x) => (float[3, 203, 301] y) {
            fixed = MatMul(table, weights)
            y = Add(x, fixed)
        }"""
    )
    table, weights, x = random(3, 203, 500), random(500, 301), random(3, 203, 301)
    for name, array in {"table": table, "weights": weights}.items():
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    session = load(model, "native")
    assert_same(session.run([x]), [x + table @ weights], 1e-4, 1e-3)
    assert session.stats.flops == 0


@pytest.mark.parametrize("level", LEVELS)
def test_squeeze_and_excitation_scales_the_weights_of_its_projection(level):
    model = text_model(
        """g (float[n, 48, 30, 30] x) => (y) {
            wide = Conv<group = 48, pads = [1, 1, 1, 1]>(x, depthwise)
            mean = GlobalAveragePool(wide)
            gate = Sigmoid(mean)
            [excite] scaled = Mul(wide, gate)
            [project] y = Conv(scaled, projection)
        }"""
    )
    for name, shape in {"depthwise": (48, 1, 3, 3), "projection": (24, 48, 1, 1)}.items():
        model.graph.initializer.append(numpy_helper.from_array(random(*shape), name))
    session = load(model, level)
    for batch in (1, 3):
        feed = {"x": random(batch, 48, 30, 30) + np.arange(batch, dtype="f")[:, None, None, None]}
        assert_same(session.run(feed), onnx_runtime(model, feed), 1e-4, 1e-4)
    excited = [step.nodes for step in session.profile(feed) if "Mul 'excite'" in step.nodes]
    assert all("Conv 'project'" in nodes for nodes in excited)
