"""The definitions of com.microsoft operators. ONNX Runtime's results are held to them too."""

import math

import numpy as np
from scipy import special

from .elementwise import converted, dequantized, gelu, increasing, leaky_relu, relu, smooth
from .interval import Interval, monotonic, moved
from .node import Definition, Node
from .reductions import gemm, matmul, mean, normalized, scaled, softmax, without_zero_point
from .windows import average_pool, conv

FLOAT = np.dtype(np.float32)

# A value that is this near the middle between two codes may round to either.
CODE_TIE = 1e-3


def tanh_gelu(x: np.ndarray) -> np.ndarray:
    return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


def activated(node: Node, x: Interval) -> Interval:
    activation = node.get("activation")
    if activation == "LeakyRelu":
        return leaky_relu(x, node.get("activation_alpha") or node.get("activation_params")[0])
    if activation == "Relu":
        return relu(x)
    return increasing(node, {"Tanh": np.tanh, "Sigmoid": special.expit}[activation], x)


def skip_normalization(node: Node, is_centred: bool) -> list[Interval | None]:
    x, skip, scale = node.inputs[:3]
    shift, bias = (node[3], node[4]) if is_centred else (None, node[3])
    total = node.sum(lambda *terms: sum(terms), 2, *filter(None, (x, skip, bias)))
    return [
        scaled(node, normalized(node, total, (-1,), is_centred), scale, shift),
        *[None] * 2,
        total,
    ]


def by_head(x: Interval, heads: int) -> Interval:
    batch, length, width = x.shape
    return moved(lambda a: a.reshape(batch, length, heads, width // heads).swapaxes(1, 2), x)


def joined_heads(x: Interval) -> Interval:
    batch, heads, length, width = x.shape
    return moved(lambda a: a.swapaxes(1, 2).reshape(batch, length, heads * width), x)


def attend(node: Node, operands: list[Interval], bias: Interval, visible: np.ndarray) -> Interval:
    queries, keys, values = operands
    scale = queries.like(node.get("scale") or queries.shape[-1] ** -0.5)
    scores = node.sum(
        lambda q, k, s, b: q @ k.mT * s + b, keys.shape[-1], queries, keys, scale, bias
    )
    # A hidden key may be skipped, or have a weight of zero, which an infinity would turn to NaN.
    is_open = ~np.isfinite(scores.low).all(-1, keepdims=True) | ~np.isfinite(values.low).all()
    weights = softmax(node, moved(lambda a: np.where(visible, a, -np.inf), scores), -1)
    return joined_heads(matmul(node, weights, values).forgetting(is_open))


def multi_head_attention(node: Node) -> Interval:
    operands = [by_head(x, node.get("num_heads")) for x in node.inputs[:3]]
    length = node[0].shape[1]
    visible = np.tri(length, dtype=bool) if node.get("unidirectional") else np.True_
    return attend(node, operands, node[5] or node[0].like(0), visible)


def group_query_attention(node: Node) -> list[Interval]:
    heads, shared = node.get("num_heads"), node.get("kv_num_heads")
    cache = [
        moved(lambda *parts: np.concatenate(parts, 2), *filter(None, (past, by_head(new, shared))))
        for new, past in ((node[1], node[3]), (node[2], node[4]))
    ]
    positions = np.arange(cache[0].shape[2])
    ages = positions[-node[0].shape[1] :, None] - positions
    visible = (ages >= 0) & (ages < node.get("local_window_size", math.inf))
    repeated = [moved(lambda a: a.repeat(heads // shared, 1), x) for x in cache]
    return [attend(node, [by_head(node[0], heads), *repeated], node[0].like(0), visible), *cache]


def rotary_embedding(node: Node) -> Interval:
    is_flat = len(node[0].shape) == 3
    x = by_head(node[0], node.get("num_heads")) if is_flat else node[0]
    half = node[2].shape[1]
    places = np.arange(2 * half)
    if node.get("interleaved"):
        angles, partners = places // 2, places ^ 1
    else:
        angles, partners = places % half, (places + half) % (2 * half)
    cos, sin = (moved(lambda a: a[node[1].low][:, None, :, angles], t) for t in node.inputs[2:])
    own, other = (moved(lambda a, i=i: a[..., i], x) for i in (places, partners))
    sin = sin * x.like(np.sign(places - partners))
    turned = node.sum(lambda a, b, c, d: a * b + c * d, 2, own, cos, other, sin)
    result = moved(lambda a, b: np.concatenate([a, b[..., 2 * half :]], -1), turned, x)
    return joined_heads(result) if is_flat else result


def matmul_n_bits(node: Node) -> Interval:
    bits, columns, block = node.get("bits"), node.get("N"), node.get("block_size")

    def unpacked(packed: Interval) -> np.ndarray:
        fields = packed.low[..., None] >> np.arange(0, 8, bits) & (2**bits - 1)
        return fields.reshape(columns, -1)

    codes = unpacked(node[1]).reshape(columns, -1, block)
    zeros = unpacked(node[3])[:, : codes.shape[1], None] if node[3] else 2 ** (bits - 1)
    weights = node[0].like(codes - zeros) * moved(lambda a: a.reshape(columns, -1, 1), node[2])
    weights = moved(lambda a: a.reshape(columns, -1)[:, : node.get("K")].T, weights)
    bias = node[5] or node[0].like(0)
    return node.sum(lambda a, b, c: a @ b + c, node.get("K"), node[0], weights, bias)


def matmul_integer_to_float(node: Node) -> Interval:
    a, b = without_zero_point(node[0], node[4]), without_zero_point(node[1], node[5])
    return scaled(node, converted(matmul(node, a, b), FLOAT), node[2] * node[3], node[6])


def quantized(x: Interval, scale: Interval, zero_point: Interval) -> Interval:
    limits = np.iinfo(zero_point.dtype)
    steps = (x / scale).widened(0, CODE_TIE)
    return monotonic(
        lambda a: np.clip(np.rint(a) + zero_point.low, limits.min, limits.max),
        steps,
        dtype=zero_point.dtype,
    )


def _on_codes(function) -> Definition:
    """A QLinear operator: each operand comes with a scale and a zero point, as does the result."""

    def definition(node: Node) -> Interval:
        triples = (node.inputs[i : i + 3] for i in range(0, len(node.inputs) - 2, 3))
        return quantized(function(node, *(dequantized(*t) for t in triples)), *node.inputs[-2:])

    return definition


_DEFINITIONS: dict[str, Definition] = {
    "BiasGelu": lambda n: smooth(n, gelu, n[0] + n[1]),
    "FastGelu": lambda n: smooth(n, tanh_gelu, n[0] + n[1] if n[1] else n[0]),
    "FusedConv": lambda n: activated(n, conv(n)),
    "FusedGemm": lambda n: activated(n, gemm(n)),
    "FusedMatMul": gemm,
    "Gelu": lambda n: smooth(n, gelu, n[0]),
    "GroupQueryAttention": group_query_attention,
    "MatMulIntegerToFloat": matmul_integer_to_float,
    "MatMulNBits": matmul_n_bits,
    "MultiHeadAttention": multi_head_attention,
    "QLinearAdd": _on_codes(lambda n, a, b: a + b),
    "QLinearAveragePool": _on_codes(lambda n, x: average_pool(n, x, counts_overhang=True)),
    "QLinearGlobalAveragePool": _on_codes(lambda n, x: mean(n, x, tuple(range(2, len(x.shape))))),
    "QLinearLeakyRelu": _on_codes(lambda n, x: leaky_relu(x, n.get("alpha"))),
    "QLinearMul": _on_codes(lambda n, a, b: a * b),
    "QLinearSigmoid": _on_codes(lambda n, x: increasing(n, special.expit, x)),
    "QuickGelu": lambda n: smooth(n, lambda x: x * special.expit(n.get("alpha") * x), n[0]),
    "RotaryEmbedding": rotary_embedding,
    "SkipLayerNormalization": lambda n: skip_normalization(n, is_centred=True),
    "SkipSimplifiedLayerNormalization": lambda n: skip_normalization(n, is_centred=False),
}
DEFINITIONS = {f"com.microsoft.{name}": value for name, value in _DEFINITIONS.items()}
