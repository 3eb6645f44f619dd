"""Models whose one step, or whose compile, takes seconds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import onnx
from numpy.typing import NDArray

Feed = Mapping[str, NDArray[np.generic]]


def parse(graph: str) -> onnx.ModelProto:
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 23]> {graph}')


def ones(*shape: int) -> NDArray[np.float32]:
    return np.ones(shape, np.float32)


def noise(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).random(shape, np.float32)


@dataclass(frozen=True)
class LongRun:
    graph: str
    inputs: Callable[[int], Feed]
    long_size: int

    def model(self) -> onnx.ModelProto:
        return parse(self.graph)

    def feed(self, *, is_long: bool) -> Feed:
        return self.inputs(self.long_size if is_long else 4)


LONG_RUNS = {
    "matmul": LongRun(
        "g (float[n, n] a) => (y) { y = MatMul(a, a) }", lambda n: {"a": ones(n, n)}, 6000
    ),
    "attention": LongRun(
        "g (float[1, 4, n, 64] q) => (y) { y = Attention(q, q, q) }",
        lambda n: {"q": ones(1, 4, n, 64)},
        32_000,
    ),
    "convolution": LongRun(
        "g (float[1, 1, n] x, float[1, 1, k] w) => (y) { y = Conv(x, w) }",
        lambda n: {"x": ones(1, 1, 2 * n), "w": ones(1, 1, n)},
        1_000_000,
    ),
    "pooling": LongRun(
        """g (float[1, 1, n, n] x) => (y) {
            y = MaxPool<kernel_shape = [4001, 1], dilations = [2, 1], pads = [4000, 0, 4000, 0]>(x)
        }""",
        lambda n: {"x": ones(1, 1, n, n)},
        3000,
    ),
    "one_sum": LongRun(
        """g (float[n] x) => (y) {
            size = Shape(x)  square = Concat<axis = 0>(size, size)
            copies = Expand(x, square)  y = ReduceSum(copies) }""",
        lambda n: {"x": ones(n)},
        1_000_000,
    ),
    "one_maximum": LongRun(
        "g (float[n, 1] x, float[n] z) => (y) { d = Sub(x, z)  s = Sin(d)  y = ReduceMax(s) }",
        lambda n: {"x": ones(n, 1), "z": ones(n)},
        100_000,
    ),
    "regions": LongRun(
        """g (float[1, 1, n, n] x, float[1, 4] box) => (y) <int64[1] image = {0}> {
            y = RoiAlign<sampling_ratio = 20000>(x, box, image) }""",
        # The short run's box lies off the image, where no sample is taken.
        lambda n: {"x": ones(1, 1, n, n), "box": np.array([[6, 6, 7, 7]], np.float32)},
        8,
    ),
    "recurrence": LongRun(
        """g (float[n, 1, 1] x, float[1, 1024, 1] w, float[1, 1024, 256] r) => (y) {
            "", y = LSTM<hidden_size = 256>(x, w, r) }""",
        lambda n: {"x": ones(n, 1, 1), "w": noise(1, 1024, 1), "r": noise(1, 1024, 256) / 256},
        100_000,
    ),
    "sort": LongRun(
        "g (float[n] x) => (y) { k = Shape(x)  y, places = TopK(x, k) }",
        lambda n: {"x": noise(n)},
        20_000_000,
    ),
    "unique": LongRun(
        "g (float[n] x) => (y) { y = Unique(x) }", lambda n: {"x": noise(n)}, 10_000_000
    ),
    "suppression": LongRun(
        """g (float[1, n, 4] boxes, float[1, 1, n] scores) => (y)
            <int64[1] most = {1000000}, float[1] overlap = {0.999}> {
            y = NonMaxSuppression(boxes, scores, most, overlap) }""",
        lambda n: {"boxes": noise(1, n, 4), "scores": noise(1, 1, n)},
        200_000,
    ),
    "determinant": LongRun(
        "g (float[n, n] x) => (y) { y = Det(x) }", lambda n: {"x": noise(n, n)}, 3000
    ),
    "fourier": LongRun(
        "g (float[1, n, 1] x) => (y) { y = DFT(x) }", lambda n: {"x": noise(1, n, 1)}, 5_000_011
    ),
}


def slow_to_compile(*, is_ranked: bool, kernels: int = 1500) -> onnx.ModelProto:
    """Each output has a kernel of its own. Without a rank, they compile in the first run."""
    functions = ("Tanh", "Erf", "Sin", "Cos", "Softsign", "Sigmoid")
    nodes = []
    for kernel in range(kernels):
        value = "x"
        for place in range(5):
            function = functions[kernel // len(functions) ** place % len(functions)]
            result = f"y{kernel}" if place == 4 else f"t{kernel}_{place}"
            nodes.append(f"{result} = {function}({value})")
            value = result
    outputs = ", ".join(f"y{kernel}" for kernel in range(kernels))
    return parse(
        f"g (float[{'n, m' if is_ranked else ''}] x) => ({outputs}) {{ {' '.join(nodes)} }}"
    )
