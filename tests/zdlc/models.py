"""A small model of each kind that people run on mainframes, with inputs of several sizes."""

from collections.abc import Callable

import numpy as np
import onnx

from tests.bindings.programs import DIGITS
from tests.operators.support import random, with_weights

Case = tuple[onnx.ModelProto, list[list[np.ndarray]]]


def weight(*shape: int) -> np.ndarray:
    return random(*shape, low=-0.2, high=0.2)


def digits() -> Case:
    return onnx.load(DIGITS), [[random(3, 1, 8, 8)]]


def cnn() -> Case:
    """Strided, Winograd, depthwise and pointwise convolutions."""
    graph = """g (float[n, 3, 40, 40] x) => (float[n, 10] y) {
        a = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(x, stem, bias)
        b = Relu(a)
        c = Conv<pads = [1, 1, 1, 1]>(b, wide)
        d = HardSwish(c)
        e = Conv<group = 64, pads = [1, 1, 1, 1]>(d, depthwise)
        f = Add(e, b)
        g = MaxPool<kernel_shape = [3, 3], strides = [2, 2]>(f)
        h = Conv(g, pointwise)
        i = GlobalAveragePool(h)
        j = Flatten(i)
        y = Softmax(j)
    }"""
    model = with_weights(
        graph,
        stem=weight(64, 3, 3, 3),
        bias=weight(64),
        wide=weight(64, 64, 3, 3) / 4,
        depthwise=weight(64, 1, 3, 3),
        pointwise=weight(10, 64, 1, 1),
    )
    return model, [[random(n, 3, 40, 40)] for n in (1, 2)]


def transformer() -> Case:
    graph = """g (int64[batch, length] ids) => (float[batch, length, 32] y)
        <int64[4] heads = {0, 0, 4, 8}, int64[3] flat = {0, 0, 32}, float scale = {0.35}> {
        x = Gather(table, ids)
        packed = MatMul(x, attend)
        q, k, v = Split<axis = 2, num_outputs = 3>(packed)
        q4 = Reshape(q, heads)
        k4 = Reshape(k, heads)
        v4 = Reshape(v, heads)
        qt = Transpose<perm = [0, 2, 1, 3]>(q4)
        kt = Transpose<perm = [0, 2, 3, 1]>(k4)
        vt = Transpose<perm = [0, 2, 1, 3]>(v4)
        scores = MatMul(qt, kt)
        scaled = Mul(scores, scale)
        shares = Softmax(scaled)
        mixed = MatMul(shares, vt)
        turned = Transpose<perm = [0, 2, 1, 3]>(mixed)
        joined = Reshape(turned, flat)
        sum = Add(joined, x)
        normal = LayerNormalization(sum, gain)
        wide = MatMul(normal, up)
        active = Gelu(wide)
        y = MatMul(active, down)
    }"""
    model = with_weights(
        graph,
        table=random(100, 32),
        attend=weight(32, 96),
        gain=random(32),
        up=weight(32, 70),
        down=weight(70, 32),
    )
    sizes = ((1, 1), (2, 7), (1, 45))
    return model, [[random(*size, dtype=np.int64, low=0, high=100)] for size in sizes]


def lstm() -> Case:
    graph = """g (float[steps, n, 22] x) => (float[steps, 2, n, 20] y, float[2, n, 20] h) {
        y, h = LSTM<hidden_size = 20, direction = "bidirectional">(x, w, r, b)
    }"""
    model = with_weights(graph, w=weight(2, 80, 22), r=weight(2, 80, 20), b=weight(2, 160))
    return model, [[random(7, 1, 22)], [random(3, 5, 22)]]


def trees() -> Case:
    from skl2onnx import to_onnx
    from sklearn.ensemble import RandomForestClassifier

    x = random(300, 6)
    forest = RandomForestClassifier(12, max_depth=6, random_state=0)
    forest.fit(x, (x[:, 0] * x[:, 1] > 0).astype(int) + (x[:, 2] > 0))
    model = to_onnx(forest, x[:1], options={"zipmap": False}, target_opset=19)
    return model, [[random(n, 6)] for n in (1, 70)]


def int8() -> Case:
    """Scales are powers of two, so that every CPU rounds alike."""
    graph = """g (uint8[n, 8, 9, 9] x) => (int32[n, 24] y)
        <float in = {0.0625}, float small = {0.0078125}, float out = {0.5},
         uint8 middle = {128}, int8 zero = {0}> {
        a = QLinearConv<pads = [1, 1, 1, 1]>(x, in, middle, filters, small, zero, out, middle)
        b = Flatten(a)
        y = MatMulInteger(b, matrix, middle)
    }"""
    model = with_weights(
        graph,
        filters=random(16, 8, 3, 3, dtype=np.int8, low=-64, high=64),
        matrix=random(16 * 81, 24, dtype=np.int8, low=-64, high=64),
    )
    return model, [[random(n, 8, 9, 9, dtype=np.uint8, low=0, high=256)] for n in (1, 3)]


def int4() -> Case:
    """Kernels read these weights several to a word."""
    graph = """g (float[n, 128] x) => (float[n, 40] y, float[n, 40] rounded) {
        y = com.microsoft.MatMulNBits<K = 128, N = 40, bits = 4, block_size = 32>(x, codes, scales)
        rounded = com.microsoft.MatMulNBits<K = 128, N = 40, block_size = 32, accuracy_level = 4>(
            x, codes, scales
        )
    }"""
    codes = random(40, 4, 16, dtype=np.uint8, low=0, high=256)
    model = with_weights(graph, codes=codes, scales=weight(160) / 8)
    return model, [[random(n, 128)] for n in (1, 19)]


MODELS: dict[str, Callable[[], Case]] = {
    make.__name__: make for make in (digits, cnn, transformer, lstm, trees, int8, int4)
}
