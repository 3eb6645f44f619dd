"""Random com.microsoft operators, as ONNX Runtime's optimiser and quantiser write them."""

from dataclasses import replace
from typing import Any

import numpy as np

from . import arithmetic
from .arithmetic import MOST_PRODUCTS, epsilon, joint, single, thinned, window
from .graph import ONE, RUNS, Graph, Size, Tensor, count, each, fixed, is_fixed, need
from .movement import with_axis
from .quantized import as_codes, codes, scales, zero_point

DOMAIN = "com.microsoft."
FLOAT = np.dtype(np.float32)


def maybe(g: Graph, operand: Tensor) -> Tensor | None:
    return operand if g.chance(0.5) else None


def sequences(g: Graph) -> Tensor:
    """An operand of the shape [batch, length, width], with a fixed width."""
    x = single(g, least_rank=3)
    need(x.rank == 3 and is_fixed(x.shape[2]) and min(count(x.shape)) > 0)
    return x


def gelu(g: Graph) -> Tensor:
    x = single(g, least_rank=1)
    operator = g.rng.choice(["Gelu", "BiasGelu", "FastGelu", "QuickGelu"])
    if operator == "QuickGelu":
        return g.add(DOMAIN + operator, [x], x, alpha=g.rng.choice([1.0, 1.702]))
    has_bias = operator == "BiasGelu" or (operator == "FastGelu" and g.chance(0.5))
    return g.add(DOMAIN + operator, [x, g.weight(x.dtype, x.shape[-1:])][: 1 + has_bias], x)


def fused_conv(g: Graph) -> Tensor:
    need(arithmetic.image(g).dtype == FLOAT)
    activation = g.rng.choice(["Relu", "Tanh", "Sigmoid", "LeakyRelu"])
    parameters = {"activation_params": [0.1]} if activation == "LeakyRelu" else {}
    return arithmetic.conv(g, activation=activation, **parameters)


def fused_gemm(g: Graph) -> Tensor:
    activation = g.rng.choice(["Relu", "Tanh", "Sigmoid", "LeakyRelu"])
    parameters = {"activation_alpha": 0.1} if activation == "LeakyRelu" else {}
    return arithmetic.gemm(g, DOMAIN + "FusedGemm", activation=activation, **parameters)


def fused_matmul(g: Graph) -> Tensor:
    a = single(g, least_rank=2)
    turns_a, turns_b = g.chance(0.3), g.chance(0.5)
    (rows, depth), columns = a.shape[-2:][:: -1 if turns_a else 1], g.size()
    batch = g.rng.choice([(), a.shape[:-2]])
    b = g.weight(a.dtype, (*batch, *((columns, depth) if turns_b else (depth, columns))))
    like = replace(a, shape=(*a.shape[:-2], rows, columns))
    need(max(count([*like.shape, depth])) < MOST_PRODUCTS)
    options = {"transA": turns_a, "transB": turns_b, "alpha": g.rng.choice([1.0, 0.125, 0.3])}
    return g.add(DOMAIN + "FusedMatMul", [a, b], like, **options)


def normalization(g: Graph) -> Tensor:
    x = sequences(g)
    scale, shift, bias = (g.weight(x.dtype, x.shape[2:]) for _ in range(3))
    if g.chance(0.25):
        return g.add("SimplifiedLayerNormalization", [x, scale], x, axis=-1, epsilon=epsilon(g))
    skip = g.input(x.dtype, g.rng.choice([x.shape, x.shape, (ONE, *x.shape[1:]), x.shape[1:]]))
    operator, weights = "SkipSimplifiedLayerNormalization", [scale, maybe(g, bias)]
    if g.chance(0.5):
        operator, weights = "SkipLayerNormalization", [scale, maybe(g, shift), maybe(g, bias)]
    likes = g.rng.choice([[x], [x, None, None, x]])
    return g.add_many(DOMAIN + operator, [x, skip, *weights], likes, epsilon=epsilon(g))[0]


def heads_of(g: Graph, x: Tensor, multiple: int = 1) -> int:
    """A number of heads whose width is a multiple of `multiple`."""
    fitting = [n for n in (1, 2, 3, 4, 6) if x.shape[2][0] % (n * multiple) == 0]
    need(fitting)
    return g.rng.choice(fitting)


def some_length(g: Graph, least: int) -> Size:
    return each(lambda n: min(max(n, least), 130), g.size())


def multi_head_attention(g: Graph) -> Tensor:
    x = sequences(g)
    heads, is_causal = heads_of(g, x), g.chance(0.3)
    length = x.shape[1] if is_causal else some_length(g, 1)
    keys, values = (g.input(x.dtype, with_axis(x, 1, length).shape) for _ in range(2))
    scores = [x.shape[0], fixed(heads), x.shape[1], length]
    g.need_room(scores)
    bias = maybe(g, g.weight(x.dtype, [g.rng.choice([ONE, n]) for n in scores[:2]] + scores[2:]))
    options = {"num_heads": heads, "unidirectional": is_causal} | some_scale(g)
    return g.add(DOMAIN + "MultiHeadAttention", [x, keys, values, None, None, bias], x, **options)


def some_scale(g: Graph) -> dict[str, Any]:
    return {"scale": 0.3} if g.chance(0.3) else {}


def group_query_attention(g: Graph) -> Tensor:
    x = sequences(g)
    batch, length, hidden = x.shape
    heads = heads_of(g, x, multiple=8)
    shared, width = g.rng.choice([n for n in (1, 2, 3) if heads % n == 0]), hidden[0] // heads
    new = [g.input(x.dtype, [batch, length, fixed(shared * width)]) for _ in range(2)]
    # ONNX Runtime takes several tokens after a past only in a batch of one.
    past = each(lambda p, b, n: p if 1 in (b, n) else 0, some_length(g, 0), batch, length)
    total = each(int.__add__, past, length)
    g.need_room([batch, fixed(heads), length, total])
    cache = replace(x, shape=(batch, fixed(shared), past, fixed(width)))
    pasts = [g.input(x.dtype, cache.shape) for _ in range(2)]
    lasts = g.feed([np.full(batch[run], total[run] - 1, np.int32) for run in range(RUNS)])
    operands = [x, *new, *pasts, lasts, g.feed([np.array(n, np.int32) for n in total])]
    options = {"num_heads": heads, "kv_num_heads": shared} | some_scale(g)
    options |= {"local_window_size": g.rng.randint(1, 9)} if g.chance(0.3) else {}
    likes = [x, *[with_axis(cache, 2, total)] * 2]
    return g.add_many(DOMAIN + "GroupQueryAttention", operands, likes, **options)[0]


def rotary_embedding(g: Graph) -> Tensor:
    x = sequences(g)
    heads = heads_of(g, x, multiple=2)
    half = g.rng.choice([x.shape[2][0] // heads // 2, max(x.shape[2][0] // heads // 4, 1)])
    rows = max(x.shape[1]) + 3
    tables = [g.weight(x.dtype, [fixed(rows), fixed(half)]) for _ in range(2)]
    positions = g.input(np.int64, x.shape[:2])
    g.feeds[positions.name] = [array % rows for array in g.feeds[positions.name]]
    options = {"num_heads": heads, "rotary_embedding_dim": 2 * half, "interleaved": g.chance(0.5)}
    return g.add(DOMAIN + "RotaryEmbedding", [x, positions, *tables], x, **options)


def matmul_n_bits(g: Graph) -> Tensor:
    a = single(g, least_rank=2)
    need(is_fixed(a.shape[-1]) and a.shape[-1][0])
    depth, columns = a.shape[-1][0], fixed(max(g.length(), 1))
    need(max(count([*a.shape, columns])) < MOST_PRODUCTS)
    bits, block = g.rng.choice([2, 4, 4, 4, 8]), g.rng.choice([16, 32, 64])
    blocks = -(-depth // block)

    def packed(*lengths: int) -> Tensor:
        return codes(g, [columns, *map(fixed, lengths)], is_weight=True, dtype=np.dtype(np.uint8))

    operands = [a, packed(blocks, block * bits // 8), scales(g, [columns, fixed(blocks)], a.dtype)]
    operands += [
        maybe(g, packed(-(-blocks * bits // 8))),
        None,
        maybe(g, g.weight(a.dtype, [columns])),
    ]
    options = {"K": depth, "N": columns[0], "bits": bits, "block_size": block}
    return g.add(DOMAIN + "MatMulNBits", operands, with_axis(a, a.rank - 1, columns), **options)


def matmul_integer_to_float(g: Graph) -> Tensor:
    a = as_codes(g, g.pick(lambda t: t.rank > 1))
    columns = fixed(max(g.length(), 1))
    need(max(count([*a.shape, columns])) < MOST_PRODUCTS)
    b = codes(g, [a.shape[-1], columns], is_weight=True, dtype=np.dtype(np.int8))
    # ONNX Runtime's optimiser writes the two scales in either order.
    both = g.rng.sample([scales(g), scales(g, g.rng.choice([(), [columns]]))], 2)
    operands = [
        a,
        b,
        *both,
        zero_point(g, a),
        zero_point(g, b),
        maybe(g, g.weight(FLOAT, [columns])),
    ]
    like = Tensor("", FLOAT, (*a.shape[:-1], columns))
    return g.add(DOMAIN + "MatMulIntegerToFloat", operands, like)


def on_codes(g: Graph) -> Tensor:
    x = g.pick()
    x = as_codes(g, x) if g.chance(0.5) else codes(g, x.shape, is_weight=False)

    def quantization() -> list[Tensor]:
        return [scales(g), zero_point(g, x)]

    operands, like, options = [x, *quantization()], x, {}
    operator = g.rng.choice(["Add", "Mul", "Sigmoid", "LeakyRelu", "AveragePool", "AveragePool"])
    if operator in ("Add", "Mul"):
        other = codes(g, thinned(g, x.shape), is_weight=True, dtype=x.dtype)
        operands, like = [*operands, other, *quantization()], joint(x, other)
    elif operator == "LeakyRelu":
        options = {"alpha": 0.1}
    elif operator == "AveragePool":
        need(x.rank > 2 and min(count(x.shape)) > 0)
        if g.chance(0.25):
            operator, sizes = "GlobalAveragePool", [ONE] * (x.rank - 2)
        else:
            options, sizes = window(g, x.shape[2:], rounds_up=g.chance(0.5))
            need(max(options.pop("dilations")) == 1)
            options["count_include_pad"] = g.rng.randint(0, 1)
        like = replace(x, shape=(*x.shape[:2], *sizes))
    return g.add(f"{DOMAIN}QLinear{operator}", [*operands, *quantization()], like, **options)


OPERATORS = {
    gelu: 1,
    fused_conv: 1.5,
    fused_gemm: 1,
    fused_matmul: 1,
    normalization: 2,
    multi_head_attention: 1,
    group_query_attention: 2,
    rotary_embedding: 2,
    matmul_n_bits: 1,
    matmul_integer_to_float: 0.5,
    on_codes: 1.5,
}
