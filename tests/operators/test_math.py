"""Element-wise arithmetic and activations, beyond what ONNX's suite covers."""

import math

import ml_dtypes
import numpy as np
import pytest

from tests.operators.support import check, check_fails, node_model, random, run, text_model

X = random(2, 3, 4, 5)
SPECIAL = np.array([-np.inf, -100, -20, -1, -1e-6, 0, 1e-6, 1, 20, 100, np.inf, np.nan], np.float32)
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


@pytest.mark.parametrize(
    ("shape", "attributes", "aligned"),
    [
        ((3, 4), {"axis": 1}, (3, 4, 1)),
        ((2,), {"axis": 0}, (2, 1, 1, 1)),
        ((3, 1), {"axis": 1}, (3, 1, 1)),
        ((4, 5), {}, (4, 5)),
        ((), {}, ()),
    ],
)
def test_broadcasting_before_opset_7_starts_at_axis(shape, attributes, aligned):
    y = random(*shape)
    check(*node_model("Sub", X, y, opset=6, broadcast=1, **attributes), X - y.reshape(aligned))


@pytest.mark.parametrize(
    ("opset", "shape", "aligned"),
    [
        (1, (3,), (3, 1, 1)),
        (6, (3,), (3, 1, 1)),
        (6, (1,), ()),
        (7, (5,), (5,)),
        (16, (3, 1, 1), (3, 1, 1)),
    ],
)
def test_prelu(opset, shape, aligned):
    slope = random(*shape)
    check(
        *node_model("PRelu", X, slope, opset=opset), np.where(X < 0, X * slope.reshape(aligned), X)
    )


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@pytest.mark.parametrize(
    ("operator", "opset", "attributes", "formula"),
    [
        ("Celu", 12, {"alpha": 2.0}, lambda x: np.where(x < 0, 2 * np.expm1(x / 2), x)),
        ("Clip", 6, {"min": -1.0, "max": 2.0}, lambda x: np.clip(x, -1, 2)),
        ("Elu", 1, {"consumed_inputs": [0]}, lambda x: np.where(x < 0, np.expm1(x), x)),
        ("Gelu", 20, {}, lambda x: x * np.vectorize(math.erfc)(-x / 2**0.5) / 2),
        ("HardSigmoid", 1, {}, lambda x: np.clip(0.2 * x + 0.5, 0, 1)),
        ("HardSwish", 14, {}, lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
        ("LeakyRelu", 1, {}, lambda x: np.where(x < 0, 0.01 * x, x)),
        ("Mish", 18, {}, lambda x: x * np.tanh(np.logaddexp(0, x))),
        ("Selu", 1, {}, lambda x: 1.0507 * np.where(x < 0, 1.6732 * np.expm1(x), x)),
        ("Selu", 6, {}, lambda x: 1.050701 * np.where(x < 0, 1.6732632 * np.expm1(x), x)),
        ("Sigmoid", 1, {}, sigmoid),
        ("Sign", 9, {}, np.sign),
        ("Softplus", 1, {}, lambda x: np.logaddexp(0, x)),
        ("Softsign", 1, {}, lambda x: x / (1 + abs(x))),
        ("Swish", 24, {"alpha": 0.5}, lambda x: x * sigmoid(x / 2)),
    ],
)
def test_activation_keeps_its_precision_at_the_extremes(operator, opset, attributes, formula):
    with np.errstate(all="ignore"):
        expected = formula(SPECIAL.astype(np.float64)).astype(np.float32)
    model = node_model(operator, SPECIAL, opset=opset, **attributes)
    check(*model, expected, atol=1e-30, forms=["inputs", "constants"])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float64])
def test_mish_in_other_types(dtype):
    x = random(19, dtype=dtype, low=-6, high=6)
    wide = x.astype(np.float64)
    expected = (wide * np.tanh(np.logaddexp(0, wide))).astype(dtype)
    check(
        *node_model("Mish", x), expected, rtol=2 * float(ml_dtypes.finfo(dtype).eps) + 1e-14, atol=0
    )


def test_gelu_is_precise_in_its_tail():
    x = np.linspace(-6, 6, 4001, dtype=np.float32)
    expected = (x * np.vectorize(math.erfc)(x.astype(np.float64) / -(2**0.5)) / 2).astype(x.dtype)
    check(*node_model("Gelu", x), expected, forms=["inputs"], rtol=1e-4, atol=0)
    check(*node_model("Gelu", x), expected, forms=["inputs"], rtol=4e-7, atol=3e-7)


def test_f16_is_not_rounded_between_operators():
    model = text_model("g (float16[19] x, float16 k) => (y) { t = Add(x, k)  y = Sub(t, k) }")
    x, k = random(19, dtype=np.float16), np.float16(1024)
    check(model, {"x": x, "k": k}, np.float16(np.float32(x) + 1024 - 1024), rtol=0, atol=0)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("fmod", [0, 1])
def test_integer_mod(dtype, fmod):
    limits = np.iinfo(dtype)
    a = np.array([limits.min, limits.max, 0, 7, 9, limits.min + 7], dtype).reshape(-1, 1)
    b = np.array([1, 3, limits.max, limits.min + 3], dtype)
    check(
        *node_model("Mod", a, b, fmod=fmod), (np.fmod if fmod else np.mod)(a, b), forms=["inputs"]
    )


def test_float_mod_has_the_sign_of_the_divisor():
    model, feed = node_model("Mod", SPECIAL.reshape(-1, 1), SPECIAL)
    with np.errstate(all="ignore"):
        expected = np.mod(*feed.values())
    check(model, feed, expected)
    zeros = expected == 0
    assert (np.signbit(run(model, feed)[0][zeros]) == np.signbit(expected[zeros])).all()


def test_integer_pow_is_exact():
    base = np.array([3, -3, 7, 1, -1, -1, 2, 0, 0], np.int64)
    exponent = np.array([39, 39, 22, -5, -5, -4, -1, 0, 64], np.int64)
    expected = np.array([3**39, -(3**39), 7**22, 1, -1, 1, 0, 1, 0], np.int64)
    check(*node_model("Pow", base, exponent), expected)
    check(*node_model("Pow", base, np.uint8(3)), base**3)


@pytest.mark.parametrize("bits", [32, 64])
def test_integer_pow_wraps_for_any_exponent(bits):
    bases, exponents = (2, 3, -5, 6, 2**31 - 1), (15, 16, 33, 2**16, 2**31 + 5, 2**32, 2**63 - 1)
    wrapped = [[pow(base, exponent, 2**bits) for exponent in exponents] for base in bases]
    expected = np.array(wrapped, f"uint{bits}").view(f"int{bits}")
    check(*node_model("Pow", np.array(bases, f"int{bits}")[:, None], exponents), expected)


def test_operators_that_also_take_integers():
    x = np.array([-7, -1, 0, 1, 7], np.int32)
    check(*node_model("Erf", x, opset=9), np.array([-1, 0, 0, 0, 1], np.int32))
    check(*node_model("Shrink", x, lambd=1.5, bias=2.0), np.array([-5, 0, 0, 0, 5], np.int32))
    check(*node_model("Sign", x.astype(np.uint8)), np.array([1, 1, 0, 1, 1], np.uint8))
    check(*node_model("Clip", x, None, np.int32(0)), np.minimum(x, 0))


def test_mean_of_f16_does_not_overflow():
    x = np.full(3, 60000, np.float16)
    check(*node_model("Mean", x, x, x[:1]), x)


@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fnuz])
def test_classes_of_narrow_floats(dtype):
    x = np.arange(256, dtype=np.uint8).view(dtype)
    check(*node_model("IsNaN", x), np.isnan(x.astype(np.float32)))
    check(*node_model("IsInf", x, detect_negative=0), np.isposinf(x.astype(np.float32)))


def test_sizes_broadcast_when_only_the_run_knows_that_one_is_1():
    model = text_model("g (float[a, b] x, float[c, d] y) => (z) { z = Add(x, y) }")
    for x, y in (random(3, 1), random(1, 9)), (random(0, 9), random(1, 9)):
        check(model, {"x": x, "y": y}, x + y, forms=["inputs"])


def test_shapes_that_do_not_broadcast_are_refused():
    check_fails(*node_model("Add", random(2), random(3)), "do not broadcast")


@pytest.mark.parametrize(
    ("opset", "attributes", "mask_type"),
    [
        (1, {"is_test": 1}, np.float32),
        (7, {"ratio": 0.3}, np.float32),
        (10, {}, bool),
        (22, {}, bool),
    ],
)
def test_dropout_passes_its_input_on(opset, attributes, mask_type):
    model = node_model("Dropout", X, opset=opset, outputs=2, **attributes)
    check(*model, [X, np.ones(X.shape, mask_type)])


def test_dropout_in_training_drops_and_scales():
    x = np.ones(4000, np.float32)
    y, mask = run(*node_model("Dropout", x, np.float32(0.75), np.True_, outputs=2, seed=1))
    assert 0.2 < mask.mean() < 0.3
    np.testing.assert_array_equal(y, 4 * mask)
