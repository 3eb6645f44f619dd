"""Models that between them take every plan of a device, with seeded inputs."""

from typing import NamedTuple

import numpy as np
import onnx

from tests.operators.support import with_weights

ARITHMETIC = {
    "fma": ("--tensor-cores=off", 1e-5),
    "mma_3xtf32": ("--tensor-cores=portable", 1e-5),
    "mma_tf32": ("--tensor-cores=portable --precision=tf32", 3e-3),
    "mma_f16": ("--tensor-cores=portable --precision=f16", 3e-3),
}


class Case(NamedTuple):
    model: onnx.ModelProto
    feeds: list[dict[str, np.ndarray]]
    plans: tuple[str, ...]  # Each is part of the plan of some step, for some feed.


def draw(generator, *shape):
    return generator.normal(size=shape).astype(np.float32)


def product(g):
    depth = int(g.integers(260, 300))
    graph = f"g (float[n, {depth}] x) => (y) {{ p = MatMul(x, w) q = Add(p, b) y = Relu(q) }}"
    model = with_weights(graph, w=draw(g, depth, 331), b=draw(g, 331))
    feeds = [{"x": draw(g, rows, depth)} for rows in (1, 3, 21, 190, 1410)]
    return Case(
        model,
        feeds,
        ("GEMV", "tile 16x8", "tile 16x32, 1x1 tiles in a group, split-K 4", "2x2 tiles"),
    )


def fed_product(g):
    model = with_weights("g (float[b, n, k] x, float[b, k, m] w) => (y) { y = MatMul(x, w) }")
    sizes = [(2, 1, 1100, 5), (1, 9, 0, 7), (2, 17, 33, 19), (130, 5, 9, 3)]
    feeds = [{"x": draw(g, b, n, k), "w": draw(g, b, k, m)} for b, n, k, m in sizes]
    return Case(model, feeds, ("GEMV", "split-K", "2x2 tiles"))


def convolutions(g):
    graph = """g (float[n, 24, 10, 12] x) => (y) {
        a = Conv<pads = [1, 0, 1, 2], dilations = [1, 2]>(x, w)
        b = Relu(a)
        y = Conv<pads = [1, 1, 1, 1], group = 20>(b, each)
    }"""
    model = with_weights(graph, w=draw(g, 20, 24, 3, 3), each=draw(g, 20, 1, 3, 3))
    feeds = [{"x": draw(g, n, 24, 10, 12)} for n in (1, 3)]
    return Case(model, feeds, ("direct convolution", "direct window, tile 2x4"))


def low_bit_product(bits):
    def make(g):
        graph = f"""g (float[n, 96] x) => (y) {{
            y = com.microsoft.MatMulNBits<K = 96, N = 43, bits = {bits}, block_size = 32>(
                x, w, s, z)
        }}"""
        w = g.integers(256, size=(43, 3, 4 * bits), dtype=np.uint8)
        z = g.integers(256, size=(43, -(-3 * bits // 8)), dtype=np.uint8)
        model = with_weights(graph, w=w, s=draw(g, 43, 3), z=z)
        feeds = [{"x": draw(g, rows, 96)} for rows in (1, 19)]
        return Case(model, feeds, (f"GEMV on {bits}-bit weights", f"GEMM on {bits}-bit weights"))

    return make


def attention(g):
    """As PyTorch exports it. Some queries see no key in the first block, and one sees none."""
    graph = """g (float[b, n, 24] q, float[b, 24, m] k, float[b, m, 20] v, float[n, m] mask) => (y)
        <float zero = {0}, float scale = {0.2}> {
        s = MatMul(q, k)
        scaled = Mul(s, scale)
        masked = Add(scaled, mask)
        p = Softmax(masked)
        is_nan = IsNaN(p)
        weights = Where(is_nan, zero, p)
        y = MatMul(weights, v)
    }"""
    feeds = []
    for b, n, m in [(1, 1, 70), (2, 11, 131), (130, 9, 5)]:
        mask = np.where(g.random((n, m)) < 0.2, -np.inf, 0).astype(np.float32)
        mask[::3, :64] = mask[1:2] = -np.inf
        feeds.append(
            {"q": draw(g, b, n, 24), "k": draw(g, b, 24, m), "v": draw(g, b, m, 20), "mask": mask}
        )
    return Case(with_weights(graph), feeds, ("online softmax", "tile 16x16", "tile 32x16"))


def grouped_attention(g):
    """With sinks, and a bias whose indices the kernel checks."""
    graph = """g (float[b, n, d] x, float[b, 2, p, size] k, float[b, 2, p, size] v,
                  int32[b] last, int32 all, float[b, 4, n, m] bias) => (y, keys, values) {
        y, keys, values = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2>(
            x, "", "", k, v, last, all, "", "", "", bias, sinks)
    }"""
    feeds = [
        {
            "x": draw(g, 1, n, 128),
            "k": draw(g, 1, 2, p, 16),
            "v": draw(g, 1, 2, p, 16),
            "bias": draw(g, 1, 4, n, n + p),
        }
        | {"last": np.int32([n + p - 1]), "all": np.array(n + p, np.int32)}
        for n, p in [(2, 2), (1, 90)]
    ]
    return Case(with_weights(graph, sinks=draw(g, 4)), feeds, ("online softmax",))


def recurrence(g):
    graph = """g (float[t, n, 6] x) => (y, total) <int64 axis = {0}> {
        y = LSTM<hidden_size = 10, direction = "bidirectional">(x, w, r)
        total = CumSum<reverse = 1>(y, axis)
    }"""
    model = with_weights(graph, w=draw(g, 2, 40, 6), r=draw(g, 2, 40, 10) / 3)
    feeds = [{"x": draw(g, t, n, 6)} for t, n in [(1, 1), (5, 14)]]
    return Case(model, feeds, ("step by step", "a work item for each sequence"))


def sorting(g):
    graph = """g (float[n, m] x) => (a, i, b, j, best) <int64[1] few = {3}, int64[1] many = {66}> {
        a, i = TopK(x, few)
        b, j = TopK<largest = 0>(x, many)
        best = ArgMax<axis = 1>(x)
    }"""
    feeds = [{"x": draw(g, n, m).round(1)} for n, m in [(1, 66), (2, int(g.integers(257, 300)))]]
    return Case(with_weights(graph), feeds, ("step by step", "a work group for each row"))


def scatters(g):
    graph = """g (float[n, 35] x, int64[m, 1] rows, float[m, 35] u) => (a, b, c) {
        a = ScatterND<reduction = "add">(x, rows, u)
        b = ScatterND<reduction = "max">(x, rows, u)
        first = Slice(u, start, end, end)
        c = ScatterElements(x, rows, first)
    }"""
    feeds = [
        {"x": draw(g, n, 35), "rows": g.integers(-n, n, (m, 1)), "u": draw(g, m, 35)}
        for n, m in [(1, 1), (9, 5), (6, 21)]
    ]
    return Case(
        with_weights(graph, start=np.array([0]), end=np.array([1])), feeds, ("step by step",)
    )


PRODUCTS = {each.__name__: each for each in (product, fed_product, convolutions, attention)}
PRODUCTS["4-bit"] = low_bit_product(4)
OTHERS = {each.__name__: each for each in (grouped_attention, recurrence, sorting, scatters)}
OTHERS |= {f"{bits}-bit": low_bit_product(bits) for bits in (2, 8)}
COMBINATIONS = [(name, kernel) for name in PRODUCTS for kernel in ARITHMETIC]
COMBINATIONS += [(name, "fma") for name in OTHERS]


def make(name: str, seed: int = 0) -> Case:
    return (PRODUCTS | OTHERS)[name](np.random.default_rng(seed))
