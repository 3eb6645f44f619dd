"""Large weights are packed by compiled kernels, a slice at a time, straight from the file."""

import numpy as np
import onnx
import onnxjit
import pytest

from tests.engine.levels import LEVELS
from tests.operators.support import assert_same, onnx_runtime, random, with_weights

pytestmark = pytest.mark.threaded


def weight(*shape):
    return np.random.default_rng(shape).normal(0, 0.05, shape).astype(np.float32)


def low_bit(depth, width, bits=4, block=32, level=0):
    form = f"K = {depth}, N = {width}, bits = {bits}, block_size = {block}"
    body = f"y = com.microsoft.MatMulNBits<{form}, accuracy_level = {level}>(x, codes, scales)"
    codes = random(width, depth // block, block * bits // 8, dtype=np.uint8, low=0, high=256)
    return (3, depth), body, {"codes": codes, "scales": weight(width * depth // block) / 8}


CASES = {
    "panels": ((3, 700), "y = MatMul(x, w)", {"w": weight(700, 1001)}),
    "transposed": ((3, 700), "y = Gemm<transB = 1>(x, w)", {"w": weight(1001, 700)}),
    "f16": (
        (3, 900),
        "f = Cast<to = 1>(w)  y = Gemm<transB = 1>(x, f)",
        {"w": weight(777, 900).astype(np.float16)},
    ),
    "sliced backwards": (
        (3, 500),
        "s = Slice(w, starts, ends, axes, steps)  y = MatMul(x, s)",
        {"w": weight(1000, 600), "starts": np.int64([-1]), "ends": np.int64([0])}
        | {"axes": np.int64([0]), "steps": np.int64([-2])},
    ),
    "joined": (
        (3, 600),
        "j = Concat<axis = 1>(a, b)  y = MatMul(x, j)",
        {"a": weight(600, 300), "b": weight(600, 333)},
    ),
    "normalised": (
        (3, 640),
        "n = LpNormalization<axis = 0>(w)  y = MatMul(x, n)",
        {"w": weight(640, 650)},
    ),
    "a product of weights": (
        (3, 600),
        "low = MatMul(a, b)  sum = Add(w, low)  y = MatMul(x, sum)",
        {"w": weight(600, 520), "a": weight(600, 16), "b": weight(16, 520)},
    ),
    "large enough to share out": ((3, 3000), "y = MatMul(x, w)", {"w": weight(3000, 3001)}),
    "winograd": ((1, 200, 20, 20), "y = Conv(x, w)", {"w": weight(210, 200, 3, 3)}),
    "4 bits": low_bit(1024, 2100),
    "8 bits": low_bit(1024, 1030, bits=8),
    "4 bits in integers": low_bit(1024, 2100, level=4),
    "4 bits in short blocks": low_bit(1024, 2100, block=16, level=4),
    "4 bits in long blocks": low_bit(1024, 2100, block=128, level=4),
}


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", CASES)
def test_a_weight_of_several_slices(name, level, tmp_path):
    shape, body, weights = CASES[name]
    model = with_weights(f"g (float{list(shape)} x) => (y) {{ {body} }}", **weights)
    # Whole numbers up to 127 in every block lose nothing by being rounded to bytes.
    x = random(*shape, low=-127, high=127).round()
    x[..., ::16] = 127
    (expected,) = onnx_runtime(model, {"x": x})
    onnx.save(model, path := tmp_path / "model.onnx")
    actual = onnxjit.ExecutionSession(path, cache=False, mcpu=level).run(x)
    assert_same(actual, [expected], 0, 1e-4 * np.abs(expected).max())
