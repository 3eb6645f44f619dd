"""Matrix products, attention, recurrent layers and transforms."""

from collections.abc import Iterator

import numpy as np
from onnx import TensorProto

from bench.operators.terms import Case, Node, Operand, fed, indices, microsoft, op, weight
from bench.zoo.tolerance import F16, QUANTISED, Tolerance, relative_error

# ONNX Runtime computes the factors of a long transform in f32.
TRANSFORM = Tolerance(relative_error, 1e-3)


def matrices() -> Iterator[Case]:
    sizes = {
        "square": (256, 256, 256),
        "of one row": (1, 768, 3072),
        "of 4 rows": (4, 768, 3072),
        "to one column": (20_000, 384, 1),
        "to 3 columns": (20_000, 64, 3),
        "of depth 3": (20_000, 3, 64),
        "of points": (100_000, 3, 3),
        "of a long sum": (8, 100_000, 8),
        "of two vectors": (1, 1_000_000, 1),
    }
    for name, (rows, depth, columns) in sizes.items():
        yield Case(f"MatMul {name}", op.MatMul(fed(rows, depth), weight(depth, columns)))
        left, right = fed(rows, depth, symbolic=[0, 1]), fed(depth, columns, symbolic=[0, 1])
        yield Case(f"MatMul {name}, both fed", op.MatMul(left, right))
    for rows in (1, 4, 64):
        search = op.Gemm(fed(rows, 384), fed(20_000, 384), transB=1)
        yield Case(f"Gemm of {rows} by a fed, transposed matrix", search)
    yield Case("Gemm, left transposed", op.Gemm(fed(512, 256), fed(512, 128), transA=1))
    yield Case(
        "Gemm with a bias", op.Gemm(fed(32, 2048), weight(1000, 2048), weight(1000), transB=1)
    )
    yield Case("MatMul by a constant on the left", op.MatMul(weight(80, 201), fed(1, 201, 3000)))
    for size in (4, 16):
        batch = (160_000 // size**2, size, size)
        pair = fed(*batch, symbolic=[0]), fed(*batch, symbolic=[0])
        yield Case(f"MatMul of many {size}x{size}", op.MatMul(*pair))
    for dtype in ("float64", "int32", "int64"):
        product = op.MatMul(fed(128, 256, dtype=dtype), weight(256, 256, dtype=dtype))
        yield Case(f"MatMul in {dtype}", product)
    halves = op.MatMul(fed(128, 256, dtype="float16"), weight(256, 256, dtype="float16"))
    yield Case("MatMul in f16", halves, tolerance=F16)
    a, b = fed(4, 100, 8, 32), fed(4, 100, 8, 32)
    yield Case("Einsum of attention", op.Einsum(a, b, equation="bqhd,bkhd->bhqk"))
    yield Case("Einsum of rows", op.Einsum(fed(2000, 128), fed(2000, 128), equation="nd,nd->n"))
    masks = op.Einsum(
        fed(1, 100, 64), fed(1, 64, 56, 56, symbolic=[2, 3]), equation="bqc,bchw->bqhw"
    )
    yield Case("Einsum of masks", masks)
    near_one = op.Add(fed(200, 200, within=(-0.01, 0.01)), np.eye(200, dtype=np.float32))
    yield Case("Det of 200x200", op.Det(near_one))
    yield Case("Det of many 3x3", op.Det(fed(10_000, 3, 3, symbolic=[0])))
    yield Case("Inverse", microsoft.Inverse(near_one))
    distances = microsoft.CDist(fed(100, 64), weight(1000, 64), metric="sqeuclidean")
    yield Case("CDist", distances)


def quantised_matrices() -> Iterator[Case]:
    zero, signed_zero = np.uint8(128), np.int8(0)
    w = weight(768, 768, dtype="int8", within=(-60, 60))
    for rows in (1, 128):
        x = fed(rows, 768, dtype="uint8")
        yield Case(f"MatMulInteger of {rows}", op.MatMulInteger(x, w, zero, signed_zero))
        dynamic = microsoft.DynamicQuantizeMatMul(fed(rows, 768), w, 0.01, signed_zero)
        yield Case(f"DynamicQuantizeMatMul of {rows}", dynamic, tolerance=QUANTISED)
        codes = weight(1024, 32, 16, dtype="uint8", within=(0, 256))
        for level in (0, 4):
            attributes = {
                "K": 1024,
                "N": 1024,
                "bits": 4,
                "block_size": 32,
                "accuracy_level": level,
            }
            low_bit = microsoft.MatMulNBits(fed(rows, 1024), codes, weight(1024 * 32), **attributes)
            yield Case(f"MatMulNBits of {rows} at level {level}", low_bit, tolerance=QUANTISED)
    y = op.QLinearMatMul(x, 0.02, zero, w, 0.01, signed_zero, 0.5, zero)
    yield Case("QLinearMatMul", op.DequantizeLinear(y, 0.5, zero), tolerance=QUANTISED)
    yield Case("QuantizeLinear", op.QuantizeLinear(fed(512, 768), 0.03125, zero))
    yield Case("DequantizeLinear", op.DequantizeLinear(fed(512, 768, dtype="uint8"), 0.02, zero))
    y = op.DynamicQuantizeLinear(fed(512, 768), outputs=3)
    yield Case("DynamicQuantizeLinear", op.Cast(y, to=TensorProto.FLOAT), tolerance=QUANTISED)
    a, b = fed(512, 768, dtype="uint8"), fed(512, 768, dtype="uint8")
    yield Case("QLinearAdd", microsoft.QLinearAdd(a, 0.5, zero, b, 0.25, zero, 0.25, np.uint8(255)))


def attend(
    query: Operand | Node, key: Operand | Node, value: Operand | Node, *biases: object
) -> Node:
    scores = op.Mul(op.MatMul(query, op.Transpose(key, perm=[0, 1, 3, 2])), 0.125)
    for bias in biases:
        scores = op.Add(scores, bias)
    return op.MatMul(op.Softmax(scores), value)


def windowed_attention() -> Node:
    """Swin's: 64 windows of 49 tokens, three heads of 32, on a rolled and permuted image."""
    x: Operand | Node = fed(1, 56, 56, 96, symbolic=[0])
    for axis in (1, 2):
        x = op.Concat(op.Slice(x, [3], [56], [axis]), op.Slice(x, [0], [3], [axis]), axis=axis)
    grid = op.Transpose(op.Reshape(x, [-1, 8, 7, 8, 7, 96]), perm=[0, 1, 3, 2, 4, 5])
    projected = op.MatMul(op.Reshape(grid, [-1, 49, 96]), weight(96, 288))
    parts = op.Transpose(op.Reshape(projected, [-1, 49, 3, 3, 32]), perm=[2, 0, 3, 1, 4])
    offsets = weight(49, 49, dtype="int64", within=(0, 169))
    bias = op.Transpose(op.Gather(weight(169, 3), offsets), perm=[2, 0, 1])
    query, key, value = (op.Gather(parts, i) for i in range(3))
    return attend(query, key, value, bias, weight(64, 1, 49, 49))


def attention() -> Iterator[Case]:
    def heads(count: int, tokens: int) -> Operand:
        return fed(1, count, tokens, 64, symbolic=[2])

    for count, queries, keys in ((12, 128, 128), (1, 2000, 2000), (12, 1, 2048), (1, 1, 20_000)):
        name = f"of {count} heads, {queries} by {keys}"
        operands = heads(count, queries), heads(count, keys), heads(count, keys)
        yield Case(f"attention {name}", attend(*operands))
        yield Case(f"Attention {name}", op.Attention(*operands))
    causal = op.Attention(heads(8, 512), heads(8, 512), heads(8, 512), is_causal=1)
    yield Case("Attention, causal", causal)

    def repeated() -> Node:
        wide = op.Expand(op.Unsqueeze(heads(4, 2048), [2]), [1, 1, 4, 1, 1])
        return op.Reshape(wide, [1, 16, -1, 64])

    yield Case("attention with repeated keys", attend(heads(16, 1), repeated(), repeated()))
    yield Case("attention in windows", windowed_attention())
    tokens = [fed(1, 128, 768) for _ in range(3)]
    yield Case("MultiHeadAttention", microsoft.MultiHeadAttention(*tokens, num_heads=12))
    fused = microsoft.Attention(tokens[0], weight(768, 2304), weight(2304), num_heads=12)
    yield Case("Attention of com.microsoft", fused, tolerance=TRANSFORM)
    lengths = np.array([127], np.int32), np.array(128, np.int32)
    grouped = microsoft.GroupQueryAttention(
        *(fed(1, 128, width, symbolic=[0]) for width in (1024, 256, 256)),
        *(None, None, *lengths),
        outputs=3,
        num_heads=16,
        kv_num_heads=4,
    )
    yield Case("GroupQueryAttention", grouped)
    tables = weight(2048, 32), weight(2048, 32)
    rotated = op.RotaryEmbedding(heads(16, 256), *tables, indices(1, 256, below=2048))
    yield Case("RotaryEmbedding", rotated)


def recurrences() -> Iterator[Case]:
    def layer(name: str, gates: int, x: Operand, *rest: object, both: bool = False) -> Node:
        w, r = (weight(1 + both, gates * 128, size, within=(-0.1, 0.1)) for size in (64, 128))
        direction = "bidirectional" if both else "forward"
        node: Node = getattr(op, name)(x, w, r, *rest, hidden_size=128, direction=direction)
        return node

    for name, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4)):
        yield Case(name, layer(name, gates, fed(100, 1, 64)))
        yield Case(f"{name} of a batch, both ways", layer(name, gates, fed(30, 16, 64), both=True))
    lengths = fed(4, dtype="int32", within=(10, 31))
    yield Case("LSTM that is mostly padding", layer("LSTM", 4, fed(2000, 4, 64), None, lengths))
    w, r = (weight(1, size, 1024, dtype="int8", within=(-60, 60)) for size in (128, 256))
    quantisation = [[0.001], np.zeros(1, np.int8)] * 2
    quantised = microsoft.DynamicQuantizeLSTM(
        fed(100, 1, 128), w, r, *[None] * 5, *quantisation, hidden_size=256
    )
    yield Case("DynamicQuantizeLSTM", quantised, tolerance=QUANTISED)


def transforms() -> Iterator[Case]:
    for length in (400, 1024):
        yield Case(f"DFT of {length}", op.DFT(fed(64, length, 1), onesided=1), tolerance=TRANSFORM)
    yield Case("STFT", op.STFT(fed(1, 16_000, 1), 160, weight(512), 512), tolerance=TRANSFORM)


GROUPS = (matrices, quantised_matrices, attention, recurrences, transforms)
