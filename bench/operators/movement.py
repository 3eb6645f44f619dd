"""Operators that move, pick or sort elements, and control flow."""

from collections.abc import Iterator

import numpy as np
from onnx import TensorProto, parser

from bench.operators.terms import Case, Node, Operand, fed, image, indices, op, weight

TRANSPOSES = {
    "a matrix": ((700, 500), [1, 0]),
    "NCHW to NHWC": ((1, 64, 56, 56), [0, 2, 3, 1]),
    "NHWC to NCHW": ((1, 56, 56, 64), [0, 3, 1, 2]),
    "pixels to planes": ((1, 720, 1280, 3), [0, 3, 1, 2]),
    "planes to pixels": ((1, 3, 720, 1280), [0, 2, 3, 1]),
    "heads": ((1, 384, 12, 64), [0, 2, 1, 3]),
    "small matrices": ((20_000, 4, 4), [0, 2, 1]),
    "anchors": ((1, 3, 85, 40, 40), [0, 1, 3, 4, 2]),
}


def transposes() -> Iterator[Case]:
    for name, (shape, order) in TRANSPOSES.items():
        symbolic = [axis for axis, size in enumerate(shape) if size > 4 or axis == 0]
        for dtype in ("float32", "uint8"):
            x = fed(*shape, dtype=dtype, symbolic=symbolic)
            yield Case(f"Transpose of {name} in {dtype}", op.Transpose(x, perm=order))
    for dtype in ("float16", "int64"):
        yield Case(f"Transpose in {dtype}", op.Transpose(fed(700, 500, dtype=dtype)))
    planes = op.Transpose(fed(1, 720, 1280, 3, dtype="uint8"), perm=[0, 3, 1, 2])
    yield Case(
        "an image to normalised planes", op.Div(op.Cast(planes, to=TensorProto.FLOAT), 255.0)
    )
    mixed: Operand | Node = fed(60, 70, 80)
    for rows in (48, 35, 100, 21):
        mixed = op.Transpose(op.Reshape(mixed, [rows, -1]))
    yield Case("five Reshapes and Transposes", op.Transpose(op.Reshape(mixed, [64, -1])))
    groups = op.Transpose(op.Reshape(image(1, 116, 28, 28), [1, 2, 58, -1]), perm=[0, 2, 1, 3])
    yield Case("a channel shuffle", op.Reshape(groups, [1, 116, 28, 28]))
    for mode in ("DCR", "CRD"):
        yield Case(
            f"DepthToSpace {mode}", op.DepthToSpace(image(1, 64, 64, 64), blocksize=2, mode=mode)
        )
    yield Case("DepthToSpace by 3", op.DepthToSpace(image(1, 27, 96, 96), blocksize=3, mode="CRD"))
    yield Case("SpaceToDepth", op.SpaceToDepth(image(1, 3, 320, 320), blocksize=2))


def views() -> Iterator[Case]:
    x = image(1, 32, 96, 96)
    for mode in ("constant", "edge", "reflect", "wrap"):
        yield Case(f"Pad {mode}", op.Pad(x, [0, 0, 3, 3] * 2, mode=mode))
    yield Case("Pad of pixels", op.Pad(fed(1, 300, 300, 3), [0, 3, 3, 0] * 2))
    yield Case("Pad of a waveform", op.Pad(fed(1, 160_000), [0, 200] * 2, mode="reflect"))
    yield Case("CenterCropPad", op.CenterCropPad(fed(256, 340, 3), [224, 224], axes=[0, 1]))
    yield Case("Slice of channels", op.Slice(x, [8], [24], [1]))
    yield Case("Slice with steps", op.Slice(x, [0, 1], [96, 96], [2, 3], [2, 2]))
    yield Case("Slice backwards", op.Slice(x, [-1], [-1000], [3], [-1]))
    yield Case("Slice of RGB to BGR", op.Slice(fed(480, 640, 3), [-1], [-9], [2], [-1]))
    yield Case("Slice of boxes", op.Slice(fed(25_200, 85), [0], [4], [1]))
    yield Case("Concat of channels", op.Concat(x, image(1, 16, 96, 96), axis=1))
    yield Case("Concat of columns", op.Concat(*(fed(50_000, 1) for _ in range(4)), axis=1))
    yield Case("Concat of 100 columns", op.Concat(*(fed(1000, 1) for _ in range(100)), axis=1))
    yield Case("Split in three", op.Split(fed(128, 2304), axis=1, num_outputs=3, outputs=3))
    yield Case("Split into columns", op.Split(fed(50_000, 4), axis=1, num_outputs=4, outputs=4))
    yield Case("Expand of a column", op.Expand(fed(600, 1), [1, 500]))
    yield Case("Expand of a row", op.Expand(fed(1, 500), [600, 1]))
    yield Case("Tile of rows", op.Tile(fed(100, 300), [10, 1]))
    yield Case("Tile of a short axis", op.Tile(fed(1000, 3), [1, 100]))
    yield Case("Tile of a symbolic axis", op.Tile(fed(30, 100, symbolic=[0, 1]), [1, 100]))
    yield Case("Trilu", op.Trilu(fed(512, 512)))
    flat = op.Flatten(op.Squeeze(op.Unsqueeze(x, [0]), [0]))
    yield Case("Flatten, Squeeze and Unsqueeze", flat)
    lengths = fed(16, dtype="int64", within=(1, 101))
    yield Case("ReverseSequence", op.ReverseSequence(fed(100, 16, 128), lengths))


def gathers() -> Iterator[Case]:
    yield Case("Gather of rows", op.Gather(weight(30_000, 384), indices(1, 512, below=30_000)))
    yield Case("Gather of columns", op.Gather(fed(500, 1000), indices(300, below=1000), axis=1))
    yield Case("Gather of elements", op.Gather(fed(50_000), indices(200_000, below=50_000)))
    yield Case("Gather of boxes", op.Gather(fed(20_000, 4), indices(10_000, below=20_000)))
    x, places = fed(500, 1000), indices(500, 300, below=500)
    for axis in (0, 1):
        yield Case(f"GatherElements along {axis}", op.GatherElements(x, places, axis=axis))
        added = op.ScatterElements(x, places, fed(500, 300), axis=axis, reduction="add")
        yield Case(f"ScatterElements along {axis}", added)
    yield Case("Scatter", op.Scatter(x, indices(500, 1, below=500), fed(500, 1), axis=1), opset=10)
    yield Case("GatherND of elements", op.GatherND(x, indices(50_000, 2, below=500)))
    yield Case("GatherND of rows", op.GatherND(x, indices(300, 1, below=500)))
    added = op.ScatterND(x, indices(50_000, 2, below=500), fed(50_000), reduction="add")
    yield Case("ScatterND of elements", added)
    yield Case("ScatterND of rows", op.ScatterND(x, np.arange(0, 500, 2)[:, None], fed(250, 1000)))
    cache = op.TensorScatter(fed(1, 8, 512, 64), fed(1, 8, 1, 64), indices(1, below=500))
    yield Case("TensorScatter", cache, opset=24)


def selections() -> Iterator[Case]:
    for name, shape, count, axis in (
        ("of a vocabulary", (1, 128_000), 50, 1),
        ("of rows", (1000, 300), 5, 1),
        ("of one", (1000, 300), 1, 1),
        ("along axis 0", (1000, 300), 5, 0),
        ("that sorts", (1, 20_000), 20_000, 1),
    ):
        yield Case(f"TopK {name}", op.TopK(fed(*shape), [count], axis=axis, outputs=2))
    yield Case("NonZero", op.NonZero(fed(500, 600, dtype="bool")))
    yield Case("Compress", op.Compress(fed(100_000), fed(100_000, dtype="bool")))
    yield Case("Compress of rows", op.Compress(fed(5000, 64), fed(5000, dtype="bool"), axis=0))
    yield Case("Unique", op.Unique(indices(50_000, below=1000), outputs=4))
    yield Case("Unique of distinct numbers", op.Unique(fed(50_000), outputs=4))
    boxes = op.Add(fed(1, 3000, 4, within=(0, 50)), [0.0, 0, 50, 50])
    scores = fed(1, 10, 3000, within=(0, 1))
    yield Case("NonMaxSuppression", op.NonMaxSuppression(boxes, scores, [100], [0.5], [0.3]))


def containers() -> Iterator[Case]:
    rows = op.SplitToSequence(fed(200, 256))
    yield Case("SplitToSequence and back", op.ConcatFromSequence(rows, axis=1))
    pair = op.SequenceConstruct(fed(100, 256), fed(100, 256))
    edited = op.SequenceErase(op.SequenceInsert(pair, fed(100, 256)), 0)
    yield Case("edits of a sequence", op.SequenceAt(edited, op.Sub(op.SequenceLength(edited), 1)))
    grown = op.SequenceInsert(op.SequenceEmpty(), fed(100, 256))
    yield Case("SequenceEmpty", op.SequenceAt(grown, 0))
    body = parser.parse_graph("body (float[1, 256] a) => (float[1, 256] b) { b = Tanh(a) }")
    yield Case("SequenceMap", op.ConcatFromSequence(op.SequenceMap(rows, body=body), axis=0))
    maybe = op.Optional(fed(100, 256))
    yield Case(
        "Optional", op.Where(op.OptionalHasElement(maybe), op.OptionalGetElement(maybe), 0.0)
    )


def control_flow() -> Iterator[Case]:
    body = parser.parse_graph(
        """body (int64 i, bool go, float[256] a) => (bool on, float[256] b, float[256] c) {
            on = Identity(go)  b = Tanh(a)  c = Neg(b) }"""
    )
    yield Case("Loop", op.Loop(500, True, fed(256, symbolic=()), body=body, outputs=2))
    body = parser.parse_graph(
        """body (float[256] a, float[256] x) => (float[256] b, float[256] c) {
            b = Add(a, x)  c = Relu(b) }"""
    )
    scan = op.Scan(fed(256, symbolic=()), fed(500, 256), body=body, num_scan_inputs=1, outputs=2)
    yield Case("Scan", scan)
    branch = parser.parse_graph(
        "branch () => (float[1] y) { y = Constant<value_floats = [2.0]>() }"
    )
    chosen = op.If(fed(dtype="bool"), then_branch=branch, else_branch=branch)
    yield Case("If", op.Mul(fed(256), chosen))


GROUPS = (transposes, views, gathers, selections, containers, control_flow)
