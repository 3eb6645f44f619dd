"""Quantising by a constant scale is rewritten without its division, and has to stay exact."""

import platform

import numpy as np
import pytest

from tests.operators.support import run, with_weights

CPUS = ["native", "x86-64", "haswell"] if platform.machine() == "x86_64" else ["native"]


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(("scale", "zero"), [(0.1, 0), (3e-7, 128), (7.3, 255), (1 / 3, 17)])
def test_ties_their_neighbours_and_the_extremes(cpu, scale, zero):
    graph = """g (float[n] x) => (uint8[n] q, float[n] y) {
        q = QuantizeLinear(x, scale, zero)
        doubled = Add(x, x)
        inner = QuantizeLinear(doubled, scale, zero)
        y = DequantizeLinear(inner, scale, zero)
    }"""
    scale = np.float32(scale)
    ties = (np.arange(-300, 300, dtype=np.float32) + np.float32(0.5)) * scale
    extremes = np.float32([0, -0.0, 1e-45, 1e38, -1e38, np.inf, -np.inf])
    x = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), extremes])

    def quantised(values):
        with np.errstate(over="ignore"):
            return np.clip(np.rint(values / scale) + zero, 0, 255)

    model = with_weights(graph, scale=np.array(scale), zero=np.array(zero, np.uint8))
    q, y = run(model, {"x": x}, mcpu=cpu)
    np.testing.assert_array_equal(q, quantised(x))
    np.testing.assert_array_equal(y, (quantised(x + x) - zero) * scale)
