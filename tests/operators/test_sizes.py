"""Arithmetic on sizes wraps and rounds as its type does, and a size may be 0 in the run."""

import numpy as np
import onnxjit
import pytest

from tests.operators.support import (
    BACKENDS,
    check,
    check_everywhere,
    check_fails,
    in_form,
    node_model,
    onnx_runtime,
    random,
    run,
    text_model,
)

CONSTANTS = """<int32[1] a = {1103515245}, int32[1] m = {1000},
    int64[1] big = {6364136223846793005},
    int64[1] wide = {1000}, int64[1] one = {1}, float[1] half = {0.5}, float[1] third = {3}>"""

FORMULAS = {
    "an int32 hash": "i = Cast<to = 6>(n)  p = Mul(i, a)  v = Mod(p, m)",
    "an int32 power": "i = Cast<to = 6>(n)  s = Mul(i, i)  p = Mul(s, s)  v = Mod(p, m)",
    "an int64 hash": "p = Mul(n, big)  v = Mod(p, wide)",
    "an int64 power": "s = Mul(n, n)  t = Mul(s, s)  p = Mul(t, t)  v = Mod(p, wide)",
    "a byte": "v = Cast<to = 2>(n)",
    "through f32": "f = Cast<to = 1>(n)  i = Cast<to = 7>(f)  v = Mod(i, wide)",
    "scaled in f32": """f = Cast<to = 1>(n)  t = Mul(f, third)  h = Mul(t, half)  d = Floor(h)
        i = Cast<to = 7>(d)  v = Mod(i, wide)""",
}


@pytest.mark.parametrize(
    "use", ["y = Identity(v)", "size = Cast<to = 7>(v)  y = ConstantOfShape(size)"]
)
@pytest.mark.parametrize("size", [3, 777, 2**24 + 1])
@pytest.mark.parametrize("name", FORMULAS)
def test_arithmetic_on_a_size(name, size, use):
    model = text_model(f"""g (float[{size}, 0] x) => (y) {CONSTANTS} {{
        n = Shape<end = 1>(x)  {FORMULAS[name]}  {use} }}""")
    feed = {"x": np.zeros((size, 0), np.float32)}
    # With a fixed size, ONNX's shape inference refuses a product that overflows.
    check(
        model, feed, onnx_runtime(*in_form(model, feed, "symbolic")), forms=("inputs", "symbolic")
    )


def test_a_hash_of_a_size_wraps_on_every_back_end():
    model = text_model(f"""g (float[3] x) => (v) {CONSTANTS} {{
        n = Shape(x)  {FORMULAS["an int32 hash"]} }}""")
    check_everywhere(model, {"x": random(3)}, np.int32([439]))


@pytest.mark.parametrize(("size", "count"), [(448, 641), (7, 11), (3, 5)])
def test_range_does_not_round_its_count_to_f32(size, count):
    """In f32, 448 / 0.7 is 640 and 7 / 0.7 is 10."""
    model = text_model(f"""g (float[{size}] x) => (y) <float zero = {{0}}, float step = {{0.7}}> {{
        n = Size(x)  limit = Cast<to = 1>(n)  y = Range(zero, limit, step) }}""")
    feed = {"x": random(size)}
    assert onnx_runtime(model, feed)[0].shape == (count,)
    check_everywhere(model, feed, np.arange(count, dtype=np.float32) * np.float32(0.7))


def test_usual_sizes_in_int32_take_no_variant_and_no_read_back():
    model = text_model("""g (float[n, m] x) => (y) <int32[2] k = {2, 3}> {
        s = Shape(x)  i = Cast<to = 6>(s)  p = Mul(i, k)  t = Cast<to = 7>(p)
        y = ConstantOfShape(t) }""")
    assert "read" not in onnxjit.dump(model, "graph")
    assert run(model, {"x": random(4, 5)}, max_variants=0)[0].shape == (8, 15)


@pytest.mark.parametrize(
    ("size", "scale", "expected"), [(640, 0.7, 448), (10, 0.3, 3), (90, 1.1, 99)]
)
def test_resize_scales_in_f32(size, scale, expected):
    model, feed = node_model(
        "Resize", random(2, size), None, np.float32([1, scale]), mode="linear", opset=19
    )
    assert onnx_runtime(model, feed)[0].shape == (2, expected)
    check_everywhere(model, feed, onnx_runtime, atol=1e-3)


def test_scales_that_change_no_size_change_no_element():
    scales = np.float32([1, 1, 1.1, 1])
    model, feed = node_model("Resize", random(1, 1, 5, 5), None, scales, mode="linear", opset=19)
    check(model, feed, onnx_runtime)


@pytest.mark.parametrize("rounding", ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
@pytest.mark.parametrize("mapping", ["asymmetric", "half_pixel"])
@pytest.mark.parametrize("scale", [0.3, 0.7, 1.2, 1.6])
def test_resize_picks_the_nearest_element_in_f32(scale, mapping, rounding):
    x = np.arange(200, dtype=np.float32)
    attributes = {"nearest_mode": rounding, "coordinate_transformation_mode": mapping}
    model, feed = node_model("Resize", x, None, np.float32([scale]), opset=19, **attributes)
    check(model, feed, onnx_runtime, forms=("symbolic", "weights"))


@pytest.mark.parametrize(
    ("shape", "parts"),
    [
        ((0, 8), "rest, n"),
        ((3, 8), "rest, n"),
        ((0, 8), "n, n"),
    ],
)
def test_a_size_of_zero_in_a_new_shape_copies(shape, parts):
    model = text_model(f"""g (float[{shape[0]}, {shape[1]}] x) => (y) <int64[1] rest = {{-1}}> {{
        n = Shape<end = 1>(x)  s = Concat<axis = 0>({parts})  y = Reshape(x, s) }}""")
    check_everywhere(model, {"x": random(*shape)}, onnx_runtime)


def test_another_tensors_size_of_zero_copies_too():
    model = text_model("""g (float[3, 8] x, float[0] other) => (y) {
        n = Shape(other)  k = Shape<start = 1>(x)  s = Concat<axis = 0>(n, k)
        y = Reshape(x, s) }""")
    check(model, {"x": random(3, 8), "other": random(0)}, random(3, 8))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_zero_that_could_not_copy_means_itself(backend):
    model = text_model("""g (float[b, s, 4] x) => (y) <int64[2] flat = {-1, 4}> {
        rows = Reshape(x, flat)  shape = Shape(x)  y = Reshape(rows, shape) }""")
    assert run(model, {"x": random(2, 0, 4)}, backend, max_variants=0)[0].shape == (2, 0, 4)


@pytest.mark.parametrize(
    ("operator", "indices", "message"),
    [
        ("Gather", [1, 99999, 2], "99999 is not in [-30, 29]"),
        ("Gather", [0] * 40 + [-31], "-31 is not in [-30, 29]"),
        ("GatherND", [[1, 4]], "4 is not in [-4, 3]"),
        ("GatherElements", [[30, 0]], "30 is not in [-30, 29]"),
        ("Gather", [2**62], "a number beyond 140737488355327 is not in [-30, 29]"),
    ],
)
def test_an_index_out_of_range_is_named(operator, indices, message):
    model, feed = node_model(operator, random(30, 4), np.int64(indices))
    check_fails(model, feed, f"an index is out of range: {message}", forms=("inputs", "symbolic"))
    with pytest.raises(onnxjit.RunError) as raised:
        run(*in_form(model, feed, "symbolic"), "opencl")
    assert message in str(raised.value)
