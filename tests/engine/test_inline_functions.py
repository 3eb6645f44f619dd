"""The inline float32 functions against float64, to the bounds that jit/emit/math.h states."""

import math

import numpy as np
import onnxjit
import pytest

from tests.engine.levels import LEVELS
from tests.operators.support import text_model

FUNCTIONS = {
    "Exp": (np.exp, 5e-7),
    "Log": (np.log, 5e-7),
    "Tanh": (np.tanh, 5e-7),
    "Erf": (np.vectorize(math.erf), 5e-7),
    "Expm1": (np.expm1, 5e-7),
    "Log1p": (np.log1p, 5e-7),
    "Sin": (np.sin, 5e-7),
    "Cos": (np.cos, 5e-7),
}

FLOAT = np.finfo(np.float32)


def evaluate(name: str, level: str, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What the JIT gives, and the true values."""
    model = text_model(f"g (float[n] x) => (float[n] y) {{ y = {name}(x) }}", opset=29)
    with onnxjit.ExecutionSession(model, backend="cpu", cache=False, mcpu=level) as session:
        (y,) = session.run([x])
    with np.errstate(all="ignore"):
        return y, FUNCTIONS[name][0](x.astype(np.float64))


@pytest.mark.parametrize("step", [16411, pytest.param(257, marks=pytest.mark.full)])
@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_error_over_the_whole_range(name, level, step):
    every_exponent = np.arange(0, 2**32, step).astype(np.uint32).view(np.float32)
    dense = np.linspace(-11, 11, 2**31 // step, dtype=np.float32)
    actual, true = evaluate(name, level, np.concatenate([every_exponent, dense]))
    with np.errstate(over="ignore"):
        true = np.where(np.isinf(true.astype(np.float32)), true.astype(np.float32), true)
    np.testing.assert_allclose(actual, true, FUNCTIONS[name][1], float(FLOAT.smallest_subnormal))


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_special_values_are_exact(name, level):
    x = np.float32([0.0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 200, -200, FLOAT.max, FLOAT.min])
    actual, true = evaluate(name, level, x)
    with np.errstate(over="ignore"):
        true = true.astype(np.float32)
    is_special = np.isin(true, [0, 1, -1, np.inf, -np.inf])
    np.testing.assert_array_equal(np.isnan(actual), np.isnan(true))
    np.testing.assert_array_equal(actual[is_special], true[is_special])
    np.testing.assert_array_equal(np.signbit(actual[is_special]), np.signbit(true[is_special]))


@pytest.mark.parametrize("level", LEVELS)
def test_power(level):
    special = [0.0, 1, 2, 3, 0.5, 1.5, 1e-40, 1e30, 2.0**24 + 2, np.inf, np.nan]
    generator = np.random.default_rng(0)
    x = np.float32([*special, *np.negative(special), *np.exp(generator.uniform(-9, 9, 300))])
    y = np.float32([*special, *np.negative(special), *generator.uniform(-12, 12, 300)])
    model = text_model("g (float[m, 1] x, float[n] y) => (float[m, n] z) { z = Pow(x, y) }")
    with onnxjit.ExecutionSession(model, backend="cpu", cache=False, mcpu=level) as session:
        (actual,) = session.run([x[:, None], y])
    with np.errstate(all="ignore"):
        true = np.power(x[:, None].astype(np.float64), y.astype(np.float64)).astype(np.float32)
    np.testing.assert_allclose(actual, true, 5e-7, float(FLOAT.smallest_subnormal))
    np.testing.assert_array_equal(np.signbit(actual[true == 0]), np.signbit(true[true == 0]))
