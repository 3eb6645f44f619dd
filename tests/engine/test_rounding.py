"""Where results are rounded: f32 after each operator, and f16 only where the model says so."""

import ml_dtypes
import numpy as np
import pytest

from tests.engine.levels import LEVELS
from tests.operators.support import (
    check,
    check_everywhere,
    onnx_runtime,
    random,
    run,
    text_model,
    with_weights,
)

LARGE, SEVEN = np.full(19, 2396747, np.float32), np.full(19, 7, np.float32)
DETERMINANT = "g (float[19] a, float[19] b, float[19] c, float[19] d) => (y)"


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    "body",
    [
        "{ p = Mul(a, d)  q = Mul(b, c)  y = Sub(p, q) }",
        "{ p = Mul(a, d)  n = Neg(b)  q = Mul(n, c)  y = Sum(p, q) }",
        "{ p = Mul(a, a)  q = Mul(b, b)  r = Sub(p, q)  y = Sqrt(r) }",
        """<int64[1] first = {0}> { n = Neg(b)  u = Unsqueeze(a, first)  v = Unsqueeze(n, first)
            both = Concat<axis = 0>(u, v)  p = Mul(both, d)
            y = ReduceSum<keepdims = 0>(p, first) }""",
    ],
)
def test_a_product_is_not_fused_with_another_operator(body, level, monkeypatch):
    monkeypatch.setenv("ONNXJIT_FLAGS", f"--mcpu={level}")
    feed = {"a": LARGE, "b": LARGE, "c": SEVEN, "d": SEVEN}
    check(text_model(f"{DETERMINANT} {body}"), feed, np.zeros(19, np.float32), rtol=0, atol=0)


def test_a_determinant_and_a_difference_of_squares_are_zero_on_every_back_end():
    model = text_model("""g (float[19] a, float[19] b, float[19] c, float[19] d) => (y, z) {
        p = Mul(a, d)  q = Mul(b, c)  y = Sub(p, q)
        s = Mul(a, a)  t = Mul(b, b)  r = Sub(s, t)  z = Sqrt(r) }""")
    feed = {"a": LARGE, "b": LARGE, "c": SEVEN, "d": SEVEN}
    check_everywhere(model, feed, [np.zeros(19, np.float32)] * 2, rtol=0, atol=0)


def test_a_product_is_not_fused_in_the_epilogue_of_a_matrix_product():
    model = text_model("""g (float[7, 8] x, float[8, 19] w, float[19] s, float[19] t) => (y) {
        m = MatMul(x, w)  p = Mul(m, s)  y = Add(p, t) }""")
    x, weights = np.rint(random(7, 8) * 9), np.rint(random(8, 19) * 9)
    scale, shift = random(19), random(19, low=-90)
    feed = {"x": x, "w": weights, "s": scale, "t": shift}
    check_everywhere(model, feed, x @ weights * scale + shift, rtol=0, atol=0)


HALVES = [("float16", np.float16), ("bfloat16", ml_dtypes.bfloat16)]


@pytest.mark.parametrize(("name", "dtype"), HALVES)
def test_a_layer_norm_in_primitives(name, dtype):
    model = with_weights(
        f"""g ({name}[2, 64] x) => (y) <int64[1] last = {{1}}> {{
            mean = ReduceMean(x, last)  d = Sub(x, mean)  squares = Mul(d, d)
            variance = ReduceMean(squares, last)  v = Add(variance, epsilon)
            deviation = Sqrt(v)  y = Div(d, deviation) }}""",
        epsilon=np.array(1e-3, dtype),
    )
    x = random(2, 64).astype(dtype)
    x[0, 5] = 800
    wide = x.astype(np.float64)
    true = (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + 1e-3)
    assert true[0, 5] == pytest.approx(7.94, abs=0.01)
    check_everywhere(
        model, {"x": x}, true.astype(dtype), rtol=float(ml_dtypes.finfo(dtype).eps), atol=0
    )


@pytest.mark.parametrize(
    "rest",
    [
        "y = Softmax(s)",
        "t = Transpose(s)  u = Concat<axis = 1>(t, t)  v = Transpose(u)  y = Softmax(v)",
        "wide = Cast<to = 1>(s)  p = Softmax(wide)  y = Cast<to = 10>(p)",
    ],
)
def test_scores_under_the_lowest_mask(rest):
    model = text_model(f"g (float16[1, 4] x, float16[1, 4] m) => (y) {{ s = Add(x, m)  {rest} }}")
    feed = {"x": np.float16([[-20, -21, -22, -23]]), "m": np.full((1, 4), -65504, np.float16)}
    row = np.float16([0.644, 0.237, 0.087, 0.032])
    check_everywhere(model, feed, np.tile(row, (2 if "Concat" in rest else 1, 1)), atol=1e-3)


@pytest.mark.parametrize(
    "middle",
    [
        "c = Compress<axis = 0>(x, keep)  q = Squeeze(c)  s = Add(q, m)",
        "t = Add(x, m)  c = Compress<axis = 0>(t, keep)  s = Squeeze(c)",
        "t = Add(x, m)  s = ScatterElements(t, place, lowest)",
        "t = Add(x, m)  u = Mul(lowest, one)  s = ScatterElements(t, place, u)",
    ],
)
@pytest.mark.parametrize("keep", [[True, True], [False, True]])
def test_f16_stays_unrounded_through_run_time_ranks_and_scatters(middle, keep):
    model = with_weights(
        f"g (float16[2, 4] x, float16[4] m, bool[2] keep) => (y) {{ {middle}  y = Softmax(s) }}",
        place=np.array([[0]]),
        lowest=np.float16([[-65504]]),
        one=np.float16(1),
    )
    x, mask = np.float16([[-20, -21, -22, -23]] * 2), np.full(4, -65504, np.float16)
    true = np.float16([[0.644, 0.237, 0.087, 0.032]] * 2)
    if "Scatter" in middle:
        true[0] = [1, 0, 0, 0]
    else:
        true = true[keep].squeeze()
    check(model, {"x": x, "m": mask, "keep": np.array(keep)}, true, atol=1e-3)


@pytest.mark.parametrize(("name", "dtype"), HALVES)
@pytest.mark.parametrize("keep", [[True, True], [False, True]])
def test_a_tensor_of_run_time_rank_is_rounded_where_it_is_given_out(name, dtype, keep):
    model = text_model(f"""g ({name}[2, 4] x, bool[2] keep) => (q, y, z) {{
        c = Compress<axis = 0>(x, keep)  q = Squeeze(c)  y = Mul(q, q)
        list = SequenceConstruct(y)  z = ConcatFromSequence<axis = 0>(list) }}""")
    x = random(2, 4).astype(dtype)
    kept = x[keep].squeeze()
    squares = (kept.astype(np.float32) ** 2).astype(dtype)
    check(model, {"x": x, "keep": np.array(keep)}, [kept, squares, squares], rtol=0, atol=0)


def test_a_cast_to_f16_rounds_and_so_does_an_output():
    model = text_model("""g (float[5] x) => (wide, y) {
        h = Cast<to = 10>(x)  wide = Cast<to = 1>(h)  p = Mul(h, h)  y = Mul(p, h) }""")
    x = np.float32([0.1, 0.7, 1.0004, 33.33, -0.3])
    h = x.astype(np.float16).astype(np.float32)
    check(model, {"x": x}, [h, np.float16(h * h * h)], rtol=0, atol=0)


@pytest.mark.parametrize(
    "rest", ["y = Cast<to = 6>(p)", "same = Cast<to = 10>(p)  y = Div(same, x)"]
)
def test_a_cast_from_f16_does_not(rest):
    model = text_model(f"g (float16[2] x) => (y) {{ p = Mul(x, x)  {rest} }}")
    check(model, {"x": np.float16([801, 3])}, onnx_runtime, rtol=0, atol=0)


def test_an_output_that_is_also_read_keeps_its_digits_for_its_readers():
    model = text_model("g (float16[2] x) => (s, y) { s = Mul(x, x)  y = Div(s, x) }")
    x = np.float16([800, 3])
    check(model, {"x": x}, [np.float16([np.inf, 9]), x], rtol=0, atol=0)


def test_so_does_an_output_that_an_operator_joins_from_parts():
    """RotaryEmbedding joins the channels that it turns with the rest."""
    model = with_weights(
        """g (float16[1, 1, 4] x) => (s, y) {
            s = com.microsoft.RotaryEmbedding<num_heads = 1, rotary_embedding_dim = 2>(
                x, place, cosine, sine)
            y = Div(s, x) }""",
        place=np.array([[0]]),
        cosine=np.float16([[800]]),
        sine=np.float16([[0]]),
    )
    expected = [np.float16([[[np.inf, 800, 1, 1]]]), np.float16([[[800, 800, 1, 1]]])]
    check(model, {"x": np.float16([[[800, 1, 1, 1]]])}, expected, rtol=0, atol=0)


def test_a_chain_of_f16_layers_is_as_near_to_float64_as_onnx_runtime():
    weights = {f"w{i}": (random(32, 32, low=-2 - i) / 8).astype(np.float16) for i in range(4)}
    layers = " ".join(
        f"m{i} = MatMul(x{i}, w{i})  t{i} = Tanh(m{i})  x{i + 1} = Add(x{i}, t{i})"
        for i in range(4)
    )
    model = with_weights(f"g (float16[9, 32] x0) => (x4) {{ {layers} }}", **weights)
    feed = {"x0": random(9, 32).astype(np.float16)}
    true = feed["x0"].astype(np.float64)
    for matrix in weights.values():
        true = true + np.tanh(true @ matrix.astype(np.float64))
    ours, theirs = (
        np.abs(y - true).mean() for y in (*run(model, feed), *onnx_runtime(model, feed))
    )
    assert ours <= 1.05 * theirs
