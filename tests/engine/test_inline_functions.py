"""The inline functions against wider arithmetic, to the bounds that jit/emit/math.h states."""

import math

import numpy as np
import onnxjit
import pytest

from tests.engine.levels import LEVELS
from tests.operators.support import text_model

FUNCTIONS = {
    "Exp": np.exp,
    "Log": np.log,
    "Tanh": np.tanh,
    "Erf": lambda x: np.vectorize(math.erf)(x.astype(np.float64)),
    "Expm1": np.expm1,
    "Log1p": np.log1p,
    "Sin": np.sin,
    "Cos": np.cos,
    "Tan": np.tan,
    "Asin": np.arcsin,
    "Acos": np.arccos,
    "Atan": np.arctan,
    "Sinh": np.sinh,
    "Cosh": np.cosh,
    "Asinh": np.arcsinh,
    "Acosh": np.arccosh,
    "Atanh": np.arctanh,
}

BOUNDS = {"float": 5e-7, "double": 1e-15}
DTYPES = {"float": np.float32, "double": np.float64}
WIDER = {"float": np.float64, "double": np.longdouble}

pytestmark = [pytest.mark.parametrize("level", LEVELS), pytest.mark.parametrize("kind", DTYPES)]


def evaluate(graph: str, level: str, *operands: np.ndarray) -> np.ndarray:
    model = text_model(graph, opset=29)
    with onnxjit.ExecutionSession(model, backend="cpu", cache=False, mcpu=level) as session:
        return session.run(list(operands))[0]


def assert_close(kind: str, actual: np.ndarray, function, *operands: np.ndarray) -> None:
    """Also that zeros have the right sign."""
    with np.errstate(all="ignore"):
        true = function(*(operand.astype(WIDER[kind]) for operand in operands))
        rounded = true.astype(actual.dtype)
        true = np.where(np.isinf(rounded), rounded, true)
    np.testing.assert_allclose(
        actual, true, BOUNDS[kind], np.finfo(actual.dtype).smallest_subnormal
    )
    np.testing.assert_array_equal(np.signbit(actual[true == 0]), np.signbit(true[true == 0]))


@pytest.mark.parametrize("count", [100_003, pytest.param(8_000_009, marks=pytest.mark.full)])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_error_over_the_whole_range(name, kind, level, count):
    dtype = DTYPES[kind]
    limits = np.finfo(dtype)
    every_exponent = np.frombuffer(np.random.default_rng(0).bytes(count * limits.bits // 8), dtype)
    near_one = 1 + np.arange(-100, 100) * limits.eps
    quarter_turns = np.arange(1, 70_000, 7) * (np.pi / 2)
    near_overflow = np.log(limits.max) + np.linspace(-2, 2, 100)
    dense = (np.linspace(-11, 11, count), np.linspace(-1.1, 1.1, count))
    x = np.concatenate(
        [every_exponent, near_one, quarter_turns, near_overflow, *dense], dtype=dtype
    )
    actual = evaluate(f"g ({kind}[n] x) => (y) {{ y = {name}(x) }}", level, x)
    assert_close(kind, actual, FUNCTIONS[name], x)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_special_values_are_exact(name, kind, level):
    limits = np.finfo(DTYPES[kind])
    special = [0.0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 2000, -2000, limits.max, limits.min]
    x = np.array(special, DTYPES[kind])
    actual = evaluate(f"g ({kind}[n] x) => (y) {{ y = {name}(x) }}", level, x)
    with np.errstate(all="ignore"):
        true = FUNCTIONS[name](x.astype(WIDER[kind])).astype(x.dtype)
    is_special = np.isin(true, [0, 1, -1, np.inf, -np.inf])
    np.testing.assert_array_equal(np.isnan(actual), np.isnan(true))
    np.testing.assert_array_equal(actual[is_special], true[is_special])
    np.testing.assert_array_equal(np.signbit(actual[is_special]), np.signbit(true[is_special]))


def of_all_pairs(node: str, kind: str, level: str, x, y):
    """The results, and the two operands as they were fed."""
    special = [0.0, 1, 2, 3, 0.5, 1.5, 1e-40, 1e30, 2.0**24 + 2, np.inf, np.nan]
    x, y = (np.array([*special, *np.negative(special), *more], DTYPES[kind]) for more in (x, y))
    graph = f"g ({kind}[m, 1] x, {kind}[n] y) => (z) {{ z = {node}(x, y) }}"
    return evaluate(graph, level, x[:, None], y), x[:, None], y


def test_power(kind, level):
    generator = np.random.default_rng(0)
    bases, exponents = np.exp(generator.uniform(-9, 9, 300)), generator.uniform(-70, 70, 600)
    exponents[::2] /= 6
    actual, x, y = of_all_pairs("Pow", kind, level, bases, exponents)
    assert_close(kind, actual, np.power, x, y)


def test_remainder_is_exact(kind, level):
    generator = np.random.default_rng(0)
    x, y = (np.exp(generator.uniform(-n, n, 300)) * generator.choice([-1, 1], 300) for n in (25, 9))
    actual, x, y = of_all_pairs("Mod<fmod = 1>", kind, level, [*x, *range(40)], [*y, 0.1, 7])
    with np.errstate(all="ignore"):
        true = np.fmod(x, y)
    np.testing.assert_array_equal(actual, true)
    np.testing.assert_array_equal(np.signbit(actual[true == 0]), np.signbit(true[true == 0]))
