"""Small models that other runtimes have got wrong. Each stands for a kind of fault."""

import numpy as np
import onnxjit
import pytest
from onnx import helper, numpy_helper

from tests.operators.support import (
    BACKENDS,
    check,
    check_fails,
    node_model,
    random,
    run,
    text_model,
)

INT64_MIN = -(2**63)


def floats(values):
    return np.array(values, np.float32)


def counting(*shape, start=0):
    return np.arange(start, start + np.prod(shape), dtype=np.float32).reshape(shape)


def test_resize_nearest_breaks_exact_ties():
    model = node_model(
        "Resize", counting(20), None, None, [6], mode="nearest", nearest_mode="round_prefer_ceil"
    )
    check(*model, floats([1, 5, 8, 11, 15, 18]))


def test_resize_maps_coordinates_by_the_given_scale():
    row = floats([0, 0.1, 0.5, 0.9, 1.3, 1.7, 2])
    model = node_model("Resize", counting(3, 3), None, floats([2.5, 2.5]), mode="linear")
    check(*model, row + 3 * row[:, None])


def test_the_overhang_of_a_window_is_not_padding():
    model = node_model(
        "AveragePool",
        counting(1, 1, 5, start=1),
        kernel_shape=[2],
        strides=[2],
        ceil_mode=1,
        count_include_pad=1,
    )
    check(*model, floats([[[1.5, 3.5, 5]]]))


def test_a_window_that_starts_in_the_end_padding_is_dropped():
    x = counting(1, 2, 3, 6, 5)
    model = node_model(
        "MaxPool", x, kernel_shape=[3] * 3, strides=[3] * 3, pads=[1] * 6, ceil_mode=1
    )
    check(*model, x[np.ix_([0], [0, 1], [1, 2], [1, 4, 5], [1, 4])])


def test_conv_transpose_same_upper():
    x, w = counting(1, 1, 2, 2, start=2), counting(1, 1, 3, 3, start=2)
    check(
        *node_model("ConvTranspose", x, w, auto_pad="SAME_UPPER"), floats([[[[49, 63], [91, 105]]]])
    )


def test_conv_transpose_with_strides_dilations_and_pads():
    x, w = random(1, 1, 50, 50), random(1, 3, 3, 5)
    full = np.zeros((1, 3, 105, 54), np.float32)
    for i, j in np.ndindex(3, 5):
        full[:, :, 3 * i : 3 * i + 99 : 2, j : j + 50] += x * w[0, :, i, j, None, None]
    expected = full[:, :, 4:-4, 2:-2]
    assert expected.shape == (1, 3, 97, 50)
    model = node_model("ConvTranspose", x, w, strides=[2, 1], dilations=[3, 1], pads=[4, 2, 4, 2])
    check(*model, expected, atol=1e-5)


@pytest.mark.parametrize(("operator", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layout_1_is_layout_0_transposed(operator, gates):
    x, w, r = random(2, 4, 3), random(1, 5 * gates, 3), random(1, 5 * gates, 5)
    (y,) = run(*node_model(operator, x.swapaxes(0, 1), w, r, hidden_size=5), "interpreter")
    expected = y.transpose(2, 0, 1, 3)
    assert expected.shape == (2, 4, 1, 5)
    check(*node_model(operator, x, w, r, hidden_size=5, layout=1), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("size", "start", "end", "step", "expected"),
    [
        (10, 9, 2, -1, range(9, 2, -1)),
        (10, 9, 0, -3, [9, 6, 3]),
        (5, -1, INT64_MIN, -1, range(4, -1, -1)),
        (5, 0, 5, -1, []),
    ],
)
def test_slice_backwards(size, start, end, step, expected):
    check(*node_model("Slice", counting(size), [start], [end], [0], [step]), floats(expected))


def test_flips_whose_bounds_are_the_largest_integers():
    model = text_model("""g (float[2, 3, 4] x) => (y)
        <int64[1] most = {2147483647}, int64[1] least = {-2147483647}, int64[1] back = {-1},
         int64[1] lowest = {-9223372036854775807}, int64[1] first = {0}, int64[1] last = {2}> {
        once = Slice(x, most, least, last, back)
        twice = Slice(once, back, lowest, first, back)
        y = Concat<axis = 0>(twice, twice) }""")
    x = random(2, 3, 4)
    check(model, {"x": x}, np.tile(x[::-1, :, ::-1], (2, 1, 1)))


def test_products_over_nothing():
    a, b, bias = random(16, 0), random(0, 16), random(16)
    check(*node_model("MatMul", a, b), np.zeros((16, 16), np.float32))
    check(*node_model("Gemm", a, b, bias, beta=2.0), np.tile(2 * bias, (16, 1)))


def test_the_maximum_of_nothing():
    check(*node_model("ReduceMax", random(0, 4), [0], keepdims=0), floats([-np.inf] * 4))


def test_nan_is_passed_on():
    nan, one = floats([np.nan] * 19), floats([1] * 19)
    check(*node_model("Relu", nan), nan)
    for operator in "Min", "Max":
        check(*node_model(operator, nan, one), nan)
        check(*node_model(operator, one, nan), nan)
    x = np.where(np.eye(19), np.nan, random(19, 19))
    for axis in 0, 1:
        check(*node_model("ReduceMax", x, [axis], keepdims=0), nan)


def test_layer_normalization_far_from_zero():
    model = node_model("LayerNormalization", counting(4, start=40000), floats([1] * 4))
    check(*model, floats([-1.34164, -0.44721, 0.44721, 1.34164]))


def test_subnormals_survive_in_the_model_and_in_the_caller():
    a, b = floats([0.1875]), floats([2.0**-124])
    subnormal = np.uint32([0x00600000]).view(np.float32)
    check(*node_model("Mul", a, b), subnormal, rtol=0, atol=0)
    assert (a * b).tobytes() == subnormal.tobytes()


@pytest.mark.parametrize("dtype", [np.int32, np.int8])
@pytest.mark.parametrize("operator", ["Div", "Mod"])
def test_integer_division_never_raises_a_signal(operator, dtype):
    lowest = np.array([np.iinfo(dtype).min], dtype)
    check_fails(*node_model(operator, lowest, dtype([0])), f"{operator} 'node'")
    check(*node_model(operator, lowest, dtype([-1])), lowest if operator == "Div" else dtype([0]))


def test_int64_division_is_exact():
    model = node_model("Div", [2**31 - 1, 2**62, -8, 7], [11, 11, 3, -2])
    check(*model, np.array([195225786, 419244183493398900, -2, -3]))


def test_integer_products_do_not_saturate():
    model = node_model(
        "MatMulInteger", np.full((1, 4), 255, np.uint8), np.full((4, 1), 127, np.int8)
    )
    check(*model, np.int32([[129540]]))


def test_negative_indices():
    check(*node_model("Gather", counting(5, start=1), [-1, -3, 0]), floats([5, 3, 1]))
    check(*node_model("GatherND", counting(3, 4), [[-1, -1], [0, -2]]), floats([11, 2]))


def test_an_index_one_past_the_end():
    check_fails(*node_model("Gather", counting(5), [5]), "Gather 'node'")
    check_fails(
        *node_model("ScatterElements", counting(5), [5], floats([1])), "ScatterElements 'node'"
    )


@pytest.mark.parametrize(("opset", "classes"), [(11, 12), (13, 4)])
def test_the_default_axis_of_softmax(opset, classes):
    x = np.zeros((2, 3, 4), np.float32)
    check(*node_model("Softmax", x, opset=opset), x + 1 / classes)


def stump(x, weights, **attributes):
    """One split, whose true and false leaves have `weights`."""
    return node_model(
        "ai.onnx.ml.TreeEnsembleRegressor",
        x,
        opset=3,
        n_targets=1,
        nodes_treeids=[0, 0, 0],
        nodes_nodeids=[0, 1, 2],
        nodes_featureids=[0, 0, 0],
        nodes_modes=["BRANCH_LEQ", "LEAF", "LEAF"],
        nodes_values_as_tensor=numpy_helper.from_array(np.array([0.1, 0, 0])),
        nodes_truenodeids=[1, 0, 0],
        nodes_falsenodeids=[2, 0, 0],
        target_treeids=[0, 0],
        target_nodeids=[1, 2],
        target_ids=[0, 0],
        target_weights=weights,
        **attributes,
    )


@pytest.mark.parametrize("tracks_true", [0, 1])
def test_a_float64_threshold(tracks_true):
    x = np.array([[0.1], [0.1 + 1e-9], [np.nan]])
    model = stump(x, [1.0, 0.0], nodes_missing_value_tracks_true=[tracks_true, 0, 0])
    check(*model, floats([[1], [0], [tracks_true]]))


def test_a_logistic_regressor_of_one_target():
    check(
        *stump(floats([[0]]), [10.0, 0.0], post_transform="LOGISTIC"), floats([[0.9999546]]), rtol=0
    )


def test_an_identity_permutation_is_no_transpose():
    model = text_model("""g (float[4, 4] a, float[4, 4] b, float[4] c) => (y) {
        t = Transpose <perm = [0, 1]> (a)  p = MatMul(t, b)  y = Add(p, c) }""")
    a, b, c = random(4, 4), random(4, 4, low=1), random(4)
    check(model, {"a": a, "b": b, "c": c}, a @ b + c)


def test_a_loop_scans_a_carried_value_as_it_comes_in():
    model = text_model("""g (int64 trips, float start) => (last, seen) {
        last, seen = Loop(trips, "", start) <body = b (i, go, x) => (go, y, x) <float one = {1}> {
            y = Add(x, one) }> }""")
    check(model, {"trips": np.array(3), "start": floats(0)}, [floats(3), floats([0, 1, 2])])


@pytest.mark.parametrize("backend", BACKENDS)
def test_outputs_share_no_memory_with_inputs_weights_or_each_other(backend):
    model = text_model("g (float[2] x) => (x, w, y) <float[2] w = {1, 2}> { y = Add(x, w) }")
    model.graph.output.append(helper.make_empty_tensor_value_info("y"))
    session = onnxjit.ExecutionSession(model, backend=backend, cache=False)
    x = floats([10, 20])
    expected = [[10, 20], [1, 2], [11, 22], [11, 22]]
    kept, overwritten = session.run(x), session.run(x)
    for array in overwritten[:3]:
        array[:] = -1
    assert [x.tolist(), overwritten[3].tolist()] == [expected[0], expected[3]]
    assert [array.tolist() for array in kept] == expected
    assert [array.tolist() for array in session.run(x)] == expected
