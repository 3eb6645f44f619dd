"""Operators whose sizes are formulas of what the run feeds, over many such feeds."""

import itertools

import numpy as np
import onnxjit
import pytest
from numpy.testing import assert_array_equal

from tests.operators.support import BACKENDS, check, check_fails, node_model, random, text_model

X = random(2, 1, 6)


@pytest.fixture(params=BACKENDS)
def load(request):
    return lambda graph: onnxjit.ExecutionSession(text_model(graph), request.param, cache=False)


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_slice_with_any_bounds(load, step):
    session = load(f"""g (float[n] x, int64[1] start, int64[1] end) => (y)
        <int64[1] axis = {{0}}, int64[1] step = {{{step}}}> {{
        y = Slice(x, start, end, axis, step) }}""")
    bounds = [-(2**63), -7, -5, -2, -1, 0, 1, 4, 5, 7, 2**63 - 1]
    for size, start, end in itertools.product([0, 1, 5], bounds, bounds):
        x = random(size)
        # Unlike Python, ONNX moves a start that is before the first element onto it.
        expected = x[max(start, -size) : end : step]
        assert_array_equal(session.run([x, np.array([start]), np.array([end])])[0], expected)


def test_reshape_to_any_shape(load):
    session = load("g (float[a, b] x, int64[3] shape) => (y) { y = Reshape(x, shape) }")
    x = random(4, 6)
    for shape in [0, -1, 2], [-1, 0, 1], [2, 2, 6], [1, 1, -1], [0, 0, -1]:
        expected = x.reshape([size or x.shape[axis] for axis, size in enumerate(shape)])
        assert_array_equal(session.run([x, np.array(shape)])[0], expected, strict=True)
    for shape in [5, 5, 1], [-1, -1, 1], [-2, -12, 1], [5, -1, 1], [1, -1, 0]:
        with pytest.raises((onnxjit.RunError, onnxjit.InvalidInput), match="Reshape"):
            session.run([x, np.array(shape)])


def test_expand_to_any_shape(load):
    session = load("g (float[a, b] x, int64[3] shape) => (y) { y = Expand(x, shape) }")
    for old, new in ((3, 1), (2, 1, 4)), ((1, 1), (1, 0, 2)), ((2, 3), (1, 1, 1)):
        x = random(*old)
        assert_array_equal(
            session.run([x, np.array(new)])[0], x * np.ones(new, x.dtype), strict=True
        )
    for new in (1, 3, 3), (-1, 2, 3):
        with pytest.raises(onnxjit.RunError, match="Expand"):
            session.run([random(2, 3), np.array(new)])


@pytest.mark.parametrize(
    ("name", "dtype"), [("int16", np.int16), ("int64", np.int64), ("float", np.float32)]
)
def test_any_range(load, name, dtype):
    session = load(f"g ({name} a, {name} b, {name} c) => (y) {{ y = Range(a, b, c) }}")
    for bounds in itertools.product([-4, 0, 3], [-5, 0, 3, 9], [-2, 1, 3]):
        assert_array_equal(session.run([*map(dtype, bounds)])[0], np.arange(*bounds, dtype=dtype))
    with pytest.raises(onnxjit.RunError, match="the step is zero"):
        session.run([dtype(0), dtype(1), dtype(0)])


@pytest.mark.parametrize(
    ("operator", "opset", "operands", "attributes", "expected"),
    [
        ("Concat", 1, [X, X], {}, np.concatenate([X, X], 1)),
        ("Flatten", 1, [X], {"axis": 3}, X.reshape(12, 1)),
        ("Flatten", 11, [X], {"axis": -1}, X.reshape(2, 6)),
        ("Reshape", 1, [X], {"shape": [0, 3, -1]}, X.reshape(2, 3, 2)),
        ("Slice", 1, [X], {"starts": [1], "ends": [-1], "axes": [2]}, X[..., 1:-1]),
        ("Split", 1, [X, np.float32([2, 4])], {"axis": 2}, np.split(X, [2], 2)),
        ("Split", 2, [X], {"axis": 2, "split": [0, 6]}, np.split(X, [0], 2)),
        ("Split", 13, [X], {}, np.split(X, 2)),
        ("Squeeze", 1, [X], {}, X[:, 0]),
        ("Squeeze", 11, [X], {"axes": [-2]}, X[:, 0]),
        ("Unsqueeze", 1, [X], {"axes": [4, 0]}, X[None, ..., None]),
    ],
)
def test_old_opsets(operator, opset, operands, attributes, expected):
    outputs = len(expected) if isinstance(expected, list) else 1
    check(*node_model(operator, *operands, opset=opset, outputs=outputs, **attributes), expected)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (node_model("Concat", X, X[:, :, :2], axis=0), "the size of axis 2"),
        (node_model("Split", X, [2, 5], axis=2, outputs=2), "the sum of the lengths"),
        (node_model("Split", X, [7, -1], axis=2, outputs=2), "must not be negative"),
        (node_model("Squeeze", X, [0]), "the size of axis 0"),
        (node_model("Transpose", X, perm=[0, 1]), "not a permutation"),
        (node_model("ConstantOfShape", [-1]), "must not be negative"),
    ],
)
def test_sizes_that_do_not_fit(model, message):
    check_fails(*model, message)
