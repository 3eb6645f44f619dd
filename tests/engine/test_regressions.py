"""Small graphs on which passes or generators once went wrong."""

import numpy as np
import pytest
from onnx import helper

from tests.engine.levels import LEVELS
from tests.operators.support import check, onnx_runtime, random, text_model

GRAPHS = {
    "a product reads a part of a Concat along an axis of one": """
        g (float[5, 8] x, float[8, 20] w) => (y, z) <int64[1] last = {2}> {
            tall = Unsqueeze(x, last)  a = Relu(tall)  b = Neg(tall)  y = Concat<axis = 2>(a, b)
            flat = Squeeze(a, last)  z = MatMul(flat, w)
        }""",
    "the first block of a strip has fewer rows than the others": """
        g (float[n, 48, h, w] x, float[48, 1, 2, 1] f) => (y) {
            y = Conv<group = 48, pads = [1, 0, 0, 0], strides = [2, 1]>(x, f)
        }""",
    "a GEMV of any length follows a map over any number of rows": """
        g (float[12, m, k] a, float[12, k, 2] b) => (y) { t = Tanh(a)  y = MatMul(t, b) }""",
    "a product has no rows": "g (float[3, 0, 9] x, float[9, n] w) => (y) { y = MatMul(x, w) }",
    "half of a load that is two vectors wide is all padding": """
        g (float[5, 8] x) => (y) <int64[4] pads = {2, 8, 1, 0}> { y = Pad(x, pads) }""",
    "half of a store that is two vectors wide is masked off": """
        g (double[6, 1, 5, 5] x, double[6, 1, 5, 5] w) => (y) {
            y = Conv<pads = [3, 4, 2, 3]>(x, w)
        }""",
}


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", GRAPHS)
def test_matches_the_reference(name, level, monkeypatch):
    monkeypatch.setenv("ONNXJIT_FLAGS", f"--mcpu={level}")
    model, feed = text_model(GRAPHS[name]), {}
    for port in model.graph.input:
        tensor = port.type.tensor_type
        shape = [14 if dim.dim_param else dim.dim_value for dim in tensor.shape.dim]
        whole = np.rint(random(*shape, low=-3, high=3))
        feed[port.name] = whole.astype(helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    check(model, feed)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "reader",
    [
        "y = Softmax(s)",
        "y = LogSoftmax(s)",
        "top = ReduceMax(s, last)  down = Neg(top)  y = Add(s, down)",
        "least = ReduceMin(s, last)  y = Sub(least, s)",
    ],
)
def test_a_product_cancels_against_its_own_extreme(reader, dtype, level, monkeypatch):
    monkeypatch.setenv("ONNXJIT_FLAGS", f"--mcpu={level}")
    name = "float" if dtype == np.float32 else "double"
    model = text_model(f"""g ({name}[4, 6] x) => (y)
        <{name} scale = {{0.3}}, int64[1] last = {{1}}> {{ s = Mul(x, scale)  {reader} }}""")
    check(model, {"x": random(4, 6, dtype=dtype) * dtype(1e25)}, onnx_runtime)
