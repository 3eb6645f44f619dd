"""Reductions, softmax, normalisations and contractions, beyond what ONNX's suite covers."""

import numpy as np
import pytest

from tests.operators.support import check, check_fails, node_model, onnx_runtime, random

X = random(2, 6, 3, 5)
POSITIVE = random(2, 6, 3, 5, low=0.5)
REDUCTIONS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]


@pytest.mark.parametrize("name", REDUCTIONS)
def test_axes_as_attribute_and_as_input(name):
    check(
        *node_model(f"Reduce{name}", POSITIVE, opset=1, axes=[1, 3]), onnx_runtime, forms=["inputs"]
    )
    check(*node_model(f"Reduce{name}", POSITIVE, [-1, 0], opset=18, keepdims=0), forms=["symbolic"])


def test_reducing_no_axes_still_applies_the_rest():
    check(*node_model("ReduceSumSquare", X, noop_with_empty_axes=1), X * X)


def test_log_sum_exp_neither_overflows_nor_makes_nan():
    x = np.float32([[1000, 1000], [-np.inf, -np.inf], [np.inf, 0], [-1000, -np.inf]])
    expected = np.float32([1000 + np.log(2), -np.inf, np.inf, -1000])
    check(*node_model("ReduceLogSumExp", x, [1], keepdims=0), expected)


def test_integers():
    x = np.array([[3, 4], [2**60, 1]], np.int64)
    check(*node_model("ReduceSum", x, [1], keepdims=0), np.array([7, 2**60 + 1]))
    check(*node_model("ReduceL2", x[0], keepdims=0), np.array(5))
    check(*node_model("ArgMax", x + 2**60, axis=1, keepdims=0), np.array([1, 0]))


def test_f16_accumulates_in_f32():
    x = np.full(5000, 300, np.float16)
    check(*node_model("ReduceMean", x, keepdims=0), np.float16(300))
    check(*node_model("ReduceL2", x, keepdims=0), np.float16(300 * 5000**0.5))
    check(*node_model("CumSum", x / 300, np.int32(0)), np.arange(1, 5001).astype(np.float16))


@pytest.mark.parametrize(("operator", "function"), [("ArgMax", np.argmax), ("ArgMin", np.argmin)])
def test_position_with_ties_and_nan(operator, function):
    x = random(6, 37).round()
    x[1, [5, 30]] = np.nan
    x[2], x[3] = -np.inf, np.inf
    check(*node_model(operator, x, opset=1, axis=1, keepdims=0), function(x, 1))
    last = 5 - function(x[::-1], 0, keepdims=True)
    check(*node_model(operator, x, select_last_index=1), last)
    check_fails(*node_model(operator, x[:0]), "no elements")


@pytest.mark.parametrize("operator", ["CumSum", "CumProd"])
@pytest.mark.parametrize(("exclusive", "reverse"), [(0, 0), (0, 1), (1, 0), (1, 1)])
@pytest.mark.parametrize(("shape", "axis"), [((3, 4, 19), 1), ((2, 9), -1), ((1, 3), 0)])
def test_running_totals(operator, exclusive, reverse, shape, axis):
    model = node_model(
        operator, random(*shape), np.int64(axis), exclusive=exclusive, reverse=reverse
    )
    check(*model, forms=["symbolic", "weights"])


def test_running_totals_of_nothing():
    check(*node_model("CumSum", random(2, 0), np.int64(1)), random(2, 0))


def test_running_log_sum_exp_stays_precise():
    x = np.zeros(20000, np.float32)
    expected = np.log(np.arange(1, 20001)).astype(np.float32)
    check(*node_model("LogCumSumExp", x), expected, rtol=1e-6, forms=["inputs"])


@pytest.mark.parametrize("operator", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize(("opset", "attributes"), [(1, {}), (11, {"axis": -2}), (13, {"axis": 1})])
def test_softmax_flattens_before_opset_13(operator, opset, attributes):
    check(
        *node_model(operator, X, opset=opset, **attributes),
        onnx_runtime,
        forms=["inputs", "symbolic"],
    )


def test_f16_softmax_of_more_classes_than_f16_can_count():
    x = np.zeros(2**17, np.float16)
    check(*node_model("Softmax", x), x + 2**-17, atol=0, forms=["inputs"])


def test_a_label_out_of_range_fails_the_run():
    model = node_model("SoftmaxCrossEntropyLoss", random(2, 3), np.array([0, 3]))
    check_fails(*model, "out of range")


def standardized(x, axes, epsilon=1e-5):
    x = x.astype(np.float64)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


@pytest.mark.parametrize(
    ("opset", "shape", "attributes"),
    [
        (1, (6, 1, 1), {"is_test": 1, "consumed_inputs": [0, 0, 0, 1, 1]}),
        (6, (6, 1, 1), {"is_test": 1, "spatial": 1}),
        (7, (6, 3, 5), {"spatial": 0}),
        (9, (6, 1, 1), {}),
    ],
)
def test_batch_normalization(opset, shape, attributes):
    scale, bias, mean, variance = (
        random(*shape, low=i / 4 + 0.25 + i / 7, high=2 + i) for i in range(4)
    )
    expected = (X - mean) / np.sqrt(variance + 1e-5) * scale + bias
    operands = (x.squeeze() for x in (scale, bias, mean, variance))
    check(*node_model("BatchNormalization", X, *operands, opset=opset, **attributes), expected)


def test_batch_normalization_trains_before_opset_14_if_it_gives_statistics():
    one, zero = np.ones(6, np.float32), np.zeros(6, np.float32)
    mean, variance = X.mean((0, 2, 3)), X.var((0, 2, 3))
    y = standardized(X, (0, 2, 3)).astype(np.float32)
    model = node_model("BatchNormalization", X, one, zero, zero, one, opset=9, outputs=5)
    check(*model, [y, 0.1 * mean, 0.9 + 0.1 * variance, mean, variance])


@pytest.mark.parametrize(("opset", "count"), [(18, 2), (21, 6)])
def test_group_normalization_scales_groups_before_opset_21(opset, count):
    scale, bias = random(count), random(count, low=1)
    normal = standardized(X.reshape(2, 2, -1), 2).reshape(2, count, -1)
    expected = (normal * scale[:, None] + bias[:, None]).reshape(X.shape).astype(np.float32)
    check(*node_model("GroupNormalization", X, scale, bias, opset=opset, num_groups=2), expected)


def test_normalizations_survive_a_large_mean():
    x = (40000 + np.arange(8, dtype=np.float32)).reshape(1, 1, 2, 4)
    expected = standardized(x, (2, 3)).astype(np.float32)
    one, zero = np.float32([1]), np.float32([0])
    check(*node_model("InstanceNormalization", x, one, zero, opset=1), expected)
    check(*node_model("GroupNormalization", x, one, zero, num_groups=1), expected)
    check(*node_model("MeanVarianceNormalization", x, opset=9), expected)


def test_a_scale_of_the_wrong_size_is_refused():
    model = node_model("InstanceNormalization", X, random(5), random(6))
    check_fails(*model, "the size of input 1")


def test_lp_normalization_of_extremes():
    x = np.float32([[3e30, 4e30], [3e-30, -4e-30], [0, 0]])
    check(*node_model("LpNormalization", x), np.float32([[0.6, 0.8], [0.6, -0.8], [0, 0]]))


@pytest.mark.parametrize(("size", "beta"), [(1, 0.75), (4, 0.5), (9, 0.75)])
def test_lrn(size, beta):
    check(*node_model("LRN", X, size=size, alpha=0.5, beta=beta))


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("ab,cd->ca", [(2, 3), (4, 5)]),
        ("...ij, ...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("i...i", [(3, 2, 3)]),
        ("iij,jk->ik", [(3, 3, 2), (2, 4)]),
        ("bA,Ac,b", [(2, 3), (3, 4), (2,)]),
        ("aB", [(2, 3)]),
        (",i->i", [(), (3,)]),
        ("ij,jk", [(2, 0), (0, 3)]),
    ],
)
def test_einsum(equation, shapes):
    operands = [random(*shape) for shape in shapes]
    check(
        *node_model("Einsum", *operands, equation=equation),
        np.einsum(equation, *operands),
        atol=1e-5,
    )


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("ij", "a term for each"),
        ("i,jk", "does not fit"),
        ("ij,jk->x", "'x' must be"),
        ("i.,jk", "must be letters"),
        ("ij,jk", "the size of 'j'"),
    ],
)
def test_bad_einsum(equation, message):
    model = node_model("Einsum", random(2, 3), random(2, 3), equation=equation)
    check_fails(*model, message)


@pytest.mark.parametrize("shape", [(4, 7, 7), (0, 0), (0, 2, 2), (1, 1)])
def test_determinant(shape):
    check(*node_model("Det", random(*shape)), np.linalg.det(random(*shape)))


def test_determinant_pivots():
    check(*node_model("Det", np.float32([[[0, 1], [1, 0]], [[0, 1], [0, 2]]])), np.float32([-1, 0]))


def test_gemm():
    a, b, c = random(2, 4, 3), random(5, 4), random(5)
    check(*node_model("Gemm", a, b, c, transA=1, transB=1), a.swapaxes(1, 2) @ b.T + c)
    check(
        *node_model("Gemm", a[0], b, c, opset=6, broadcast=1, transA=1, transB=1), a[0].T @ b.T + c
    )
