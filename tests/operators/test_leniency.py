"""What ONNX Runtime makes of nodes that stray from the standard's text, as tools write them."""

import numpy as np
import pytest

from tests.operators.support import (
    check,
    check_everywhere,
    check_fails,
    node_model,
    onnx_runtime,
    random,
    text_model,
)

SQUARES = (np.arange(16, dtype=np.float32) ** 2).reshape(1, 1, 4, 4)
FED = ("inputs", "symbolic")


def floats(values):
    return np.array(values, np.float32)


def integers(*values):
    return np.array(values, np.int64)


def test_split_to_sequence_drops_the_axis_for_a_scalar_split_of_one():
    x = random(4, 3)
    check_everywhere(*node_model("SplitToSequence", x, np.int64(1), keepdims=0), [list(x)])
    check(*node_model("SplitToSequence", x, np.int64(2), keepdims=0), [[x[:2], x[2:]]])
    check(*node_model("SplitToSequence", x[:1], integers(1), keepdims=0), [[x[:1]]])


@pytest.mark.parametrize(
    "options",
    [
        {"opset": 10},
        {"opset": 10, "mode": "max", "output_width": 2},
        {"opset": 16, "coordinate_transformation_mode": "output_half_pixel"},
        {"opset": 16},
    ],
)
def test_roi_align_of_boxes_smaller_than_a_pixel(options):
    boxes = floats([[1.4, 1.4, 1.8, 1.8], [2, 2, 1, 1], [0.3, 0.3, 0.4, 2.9]])
    check(*node_model("RoiAlign", SQUARES, boxes, integers(0, 0, 0), **options), onnx_runtime)


def test_roi_align_samples_a_widened_box_once():
    box = floats([[1.4, 1.4, 1.8, 1.8]])
    check_everywhere(
        *node_model("RoiAlign", SQUARES, box, integers(0), opset=10), floats([[[[91.78]]]])
    )


@pytest.mark.parametrize("aligns", [0, 1])
def test_cubic_grid_sample_just_beyond_the_border(aligns):
    options = {"mode": "cubic", "padding_mode": "border", "align_corners": aligns}
    grid = floats([[[[1.2, 1.2], [-1.3, 0.1], [0.4, 1.5], [7, -9]]]])
    check(*node_model("GridSample", SQUARES, grid, opset=20, **options), onnx_runtime, atol=1e-3)


def test_normalizer_divides_by_the_signed_maximum():
    x = floats([[-1, -5, 2], [-1, -5, -2], [0, -1, -2], [np.nan, 1, 2]])
    expected = floats([[-0.5, -2.5, 1], [1, 5, 2], [0, -1, -2], [np.nan, 0.5, 1]])
    check_everywhere(*node_model("ai.onnx.ml.Normalizer", x, norm="MAX"), expected)


@pytest.mark.parametrize(
    ("operator", "x", "options"),
    [
        ("OneHotEncoder", floats([0, np.nan, 1.5]), {"cats_int64s": [0, 1]}),
        (
            "LabelEncoder",
            integers(1, 2, 3),
            {"opset": 4, "keys_int64s": [1, 1, 2], "values_int64s": [5, 6, 7]},
        ),
        (
            "LinearClassifier",
            floats([[-1], [0.2], [2]]),
            {"outputs": 2, "classlabels_ints": [3, 4], "coefficients": [1.0], "intercepts": [0.1]},
        ),
    ],
    ids=["NaN is in no category", "a repeated key", "one score for two classes"],
)
def test_classical_models(operator, x, options):
    check(*node_model(f"ai.onnx.ml.{operator}", x, **options), onnx_runtime)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 8, 17, 32), (2, 1, 19, 32)]),
        ("ij,jk->ik", [(2, 3), (1, 4)]),
        ("ij,ij,j->i", [(1, 3), (2, 1), (3,)]),
    ],
)
def test_einsum_broadcasts(equation, shapes):
    operands = [random(*shape) for shape in shapes]
    expected = np.einsum(equation, *operands)
    check_everywhere(*node_model("Einsum", *operands, equation=equation), expected, atol=1e-4)


def test_einsum_refuses_sizes_that_do_not_broadcast():
    check_fails(*node_model("Einsum", random(2, 3), random(2, 4), equation="ij,jk"), "broadcast")
    check_fails(*node_model("Einsum", random(1, 3), equation="ii->i"), "diagonal")


def test_compress_flattens_its_mask():
    x = floats([[1, -2], [-3, 4]])
    check_everywhere(*node_model("Compress", x, x > 0), floats([1, 4]))


@pytest.mark.parametrize(
    ("shapes", "axis"),
    [
        ([(0, 0), (4, 3)], 0),
        ([(4, 3), (0, 0), (4, 2)], 1),
        ([(0, 5), (4, 3), (0, 0), (1, 3)], 0),
        ([(0,), (4, 3)], -1),
    ],
)
def test_concat_skips_empty_parts(shapes, axis):
    parts = [random(*shape) for shape in shapes]
    expected = np.concatenate([part for part in parts if part.size], axis)
    check_everywhere(*node_model("Concat", *parts, axis=axis), expected)


def test_concat_refuses_parts_that_have_elements_and_do_not_fit():
    check_fails(*node_model("Concat", random(1, 5), random(4, 3), axis=0), "the size of axis 1")
    check_fails(*node_model("Concat", random(3), random(4, 3), axis=0), "cannot join")


@pytest.mark.parametrize("trips", [0, 4])
def test_concat_of_the_scan_output_of_a_loop(trips):
    model = text_model("""g (int64 n, float[4, 3] x) => (float[] y) {
        rows = Loop(n, "") <body = b (int64 i, bool go) => (bool on, float[] row) {
            on = Identity(go)
            first = Gather(x, i)
            same = Equal(first, first)
            row = Compress(first, same) }>
        y = Concat<axis = 0>(rows, x) }""")
    x = random(4, 3)
    check_everywhere(model, {"n": np.array(trips), "x": x}, np.concatenate([x[:trips], x]))


def test_a_loop_grows_a_tensor_from_nothing():
    model = text_model("""g (int64 n, float[0, 0] none, float[4, 3] x) => (float[] y) {
        y = Loop(n, "", none) <body = b (int64 i, bool go, float[] a) => (bool on, float[] more) {
            on = Identity(go)
            more = Concat<axis = 0>(a, x) }> }""")
    x = random(4, 3)
    check(model, {"n": np.array(3), "none": random(0, 0), "x": x}, np.tile(x, (3, 1)))


@pytest.mark.parametrize("shape", [[0, 0], [0]])
def test_concat_from_sequence_skips_empty_parts(shape):
    model = text_model(f"""g (float{shape} none, float[4, 3] x) => (float[] y) {{
        parts = SequenceConstruct(none, x)
        y = ConcatFromSequence<axis = 0>(parts) }}""")
    check(model, {"none": random(*shape), "x": random(4, 3)}, random(4, 3))


@pytest.mark.parametrize(("x", "axes"), [(random(2, 3), (1, -1)), (np.float32(3), (0,))])
def test_reductions_take_repeated_axes_and_scalars(x, axes):
    expected = x.sum(1, keepdims=True) if x.ndim else x
    check(*node_model("ReduceSum", x, integers(*axes)), expected)


@pytest.mark.parametrize("operator", ["MaxPool", "AveragePool", "LpPool"])
@pytest.mark.parametrize(
    ("size", "options"),
    [
        ((2, 1), {"kernel_shape": [3, 2], "strides": [3, 2]}),
        ((1, 6), {"kernel_shape": [3, 3], "strides": [2, 2]}),
        ((7, 7), {"kernel_shape": [2, 2], "strides": [2, 2], "auto_pad": "VALID", "ceil_mode": 1}),
    ],
    ids=["smaller than the window", "smaller by a stride", "valid and rounded up"],
)
def test_pooling_counts_windows_as_onnx_runtime_does(operator, size, options):
    check(*node_model(operator, random(1, 2, *size), opset=21, **options), onnx_runtime, forms=FED)


def test_a_window_that_is_cut_short_gives_the_index_of_its_maximum():
    options = {"kernel_shape": [3, 2], "strides": [3, 2], "opset": 21, "outputs": 2}
    check(*node_model("MaxPool", random(1, 2, 2, 5), **options), onnx_runtime)
