"""Seeded windows of extreme shapes, which each take a plan of their own, against ONNX Runtime."""

import numpy as np
import onnxjit
import pytest

from tests.engine.levels import LEVELS
from tests.operators.support import (
    assert_same,
    in_form,
    node_model,
    onnx_runtime,
    random,
    run,
    text_model,
    with_weights,
)

SEEDS = [pytest.param(seed, marks=[pytest.mark.full] * (seed >= 40)) for seed in range(600)]


def check(operator, *operands, **attributes):
    """With fixed sizes, and with a symbolic batch and image. The first operand alone is fed."""
    model, feed = in_form(*node_model(operator, *operands, opset=21, **attributes), "weights")
    expected = onnx_runtime(model, feed)
    tolerance = 2e-5 * max(np.abs(expected[0]).max(initial=0), 1)
    assert_same(run(model, feed), expected, 0, tolerance, "with fixed sizes")
    for axis, dim in enumerate(model.graph.input[0].type.tensor_type.shape.dim):
        if axis != 1 and (axis == 0 or operator != "Col2Im"):
            dim.dim_param = f"size_{axis}"
    assert_same(run(model, feed), expected, 0, tolerance, "with symbolic sizes")


class Window:
    """A window that fits its padded image at least once."""

    def __init__(self, seed, taps, dilations=(1, 1, 1, 2)):
        self.rng = np.random.default_rng(seed)
        rank = self.pick(1, 2, 2)
        self.kernel = [self.pick(*taps) for _ in range(rank)]
        self.strides = [self.pick(1, 1, 1, 2, 3, 8) for _ in range(rank)]
        self.dilations = [self.pick(*dilations) for _ in range(rank)]
        self.spans = [(k - 1) * d + 1 for k, d in zip(self.kernel, self.dilations, strict=True)]
        self.pads = [self.pick(0, span // 2, span // 2, span // 3) for span in self.spans * 2]
        self.image = [
            max(self.pick(1, 2, 5, 17, 33, 70), span - self.pads[i] - self.pads[i + rank])
            for i, span in enumerate(self.spans)
        ]

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def attributes(self):
        return {"strides": self.strides, "dilations": self.dilations, "pads": self.pads}

    def blocks(self):
        rank = len(self.image)
        padded = np.add(self.image, np.add(self.pads[:rank], self.pads[rank:]))
        return (padded - self.spans) // self.strides + 1


@pytest.mark.parametrize("seed", SEEDS)
def test_convolution(seed):
    window = Window(seed, taps=(1, 2, 3, 3, 5, 7, 17), dilations=(1, 1, 1, 2, 12, 36))
    groups, depth, filters = (window.pick(*n) for n in ((1, 1, 3, 20), (1, 4, 9), (1, 2, 4, 19)))
    x = random(window.pick(1, 2), groups * depth, *window.image)
    weights, bias = random(groups * filters, depth, *window.kernel), random(groups * filters)
    check("Conv", x, weights, bias, group=groups, **window.attributes())


@pytest.mark.parametrize("seed", SEEDS)
def test_transposed_convolution(seed):
    window = Window(seed, taps=(1, 2, 3, 4, 9, 28))
    groups, depth, filters = (window.pick(*n) for n in ((1, 1, 1, 3), (1, 4, 9), (1, 3, 19)))
    x = random(window.pick(1, 2), groups * depth, *window.blocks())
    weights, bias = random(groups * depth, filters, *window.kernel), random(groups * filters)
    check("ConvTranspose", x, weights, bias, group=groups, **window.attributes())


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_col2im(seed):
    window = Window(seed, taps=(1, 2, 3, 9, 16))
    columns = random(2, 3 * np.prod(window.kernel), np.prod(window.blocks()))
    check("Col2Im", columns, window.image, window.kernel, **window.attributes())


@pytest.mark.parametrize("seed", SEEDS)
def test_pooling(seed):
    window = Window(seed, taps=(2, 3, 4, 13, 16, 31, 50), dilations=(1,))
    x = random(window.pick(1, 2), window.pick(1, 3, 20), *window.image)
    operator, attributes = window.pick(
        ("MaxPool", {}),
        ("LpPool", {}),
        ("AveragePool", {}),
        ("AveragePool", {"count_include_pad": 1}),
    )
    check(operator, x, kernel_shape=window.kernel, **attributes, **window.attributes())


@pytest.mark.parametrize("odd", [np.inf, np.nan, 1e30])
def test_an_outlier_reaches_only_the_windows_that_hold_it(odd):
    x = random(1, 1, 200)
    x[0, 0, 50] = odd
    expected = np.lib.stride_tricks.sliding_window_view(x, 40, axis=2).mean(axis=3)
    model, feed = node_model("AveragePool", x, kernel_shape=[40])
    assert_same(run(model, feed), [expected], 1e-5, 1e-6)


def test_padding_times_an_infinite_weight_is_not_skipped():
    weights = random(16, 16, 3, 3)
    weights[3, 0, 0, 0] = np.inf
    graph = """g (float[1, 16, 9, 9] x) => (y) {
        y = Conv<dilations = [12, 12], pads = [12, 12, 12, 12]>(x, w)
    }"""
    (y,) = run(with_weights(graph, w=weights), {"x": random(1, 16, 9, 9)})
    assert np.isnan(y).all(axis=(0, 2, 3)).tolist() == [filter == 3 for filter in range(16)]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_padding_is_right_on_both_sides_of_every_border(mode, level):
    graph = f"""g (float[3, n] x) => (y) <int64[4] pads = {{0, 9, 0, 2}}> {{
        y = Pad<mode = "{mode}">(x, pads)
    }}"""
    session = onnxjit.ExecutionSession(text_model(graph), mcpu=level)
    for length in (*range(10, 100), 2040, 2047, 4100):
        x = random(3, length)
        assert_same(session.run([x]), [np.pad(x, [(0, 0), (9, 2)], mode)], 0, 0)
