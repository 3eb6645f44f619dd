"""Convolutions, pooling and resampling."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bench.operators.terms import Case, Node, Operand, fed, image, indices, op, weight
from bench.zoo.tolerance import QUANTISED


def conv(
    x: Operand | Node, *filters: int, dilation: int = 1, stride: int = 1, group: int = 1
) -> Node:
    """With the padding that keeps the size."""
    kernel = filters[2:]
    return op.Conv(
        x,
        weight(*filters),
        weight(filters[0]),
        pads=[size // 2 * dilation for size in kernel] * 2,
        dilations=[dilation] * len(kernel),
        strides=[stride] * len(kernel),
        group=group,
    )


def window(size: int, stride: int = 1, axes: int = 2) -> dict[str, Any]:
    pads = [(size - 1) // 2] * 2 * axes
    return {"kernel_shape": [size] * axes, "strides": [stride] * axes, "pads": pads}


def convolutions() -> Iterator[Case]:
    layers = {
        "3x3": conv(image(1, 64, 56, 56), 64, 64, 3, 3),
        "1x1": conv(image(1, 64, 56, 56), 256, 64, 1, 1),
        "1x1 at 128x128": conv(image(1, 64, 128, 128), 16, 64, 1, 1),
        "3x3 of 512 channels at 2x2": conv(image(1, 512, 2, 2), 512, 512, 3, 3),
        "3x3 of 512 channels at 1x1": conv(image(1, 512, 1, 1), 512, 512, 3, 3),
        "7x7 stem": conv(image(1, 3, 224, 224), 64, 3, 7, 7, stride=2),
        "of patches": op.Conv(image(1, 3, 224, 224), weight(384, 3, 16, 16), strides=[16, 16]),
        "1x7": conv(image(1, 128, 17, 17), 128, 128, 1, 7),
        "to 1 channel": conv(image(1, 32, 128, 128), 1, 32, 3, 3),
        "to 3 channels": conv(image(1, 64, 128, 128), 3, 64, 3, 3),
        "1x1 to 2 channels": conv(image(1, 64, 128, 128), 2, 64, 1, 1),
        "1x1 to 2 channels after a Conv": conv(
            conv(image(1, 8, 128, 128), 64, 8, 1, 1), 2, 64, 1, 1
        ),
        "of 1 channel to 1": conv(image(1, 1, 512, 512), 1, 1, 5, 5),
        "of 3 channels to 3": conv(image(1, 3, 256, 256), 3, 3, 3, 3),
        "depthwise 3x3": conv(image(1, 144, 56, 56), 144, 1, 3, 3, group=144),
        "depthwise 3x3, stride 2": conv(image(1, 96, 112, 112), 96, 1, 3, 3, group=96, stride=2),
        "depthwise 7x7": conv(image(1, 96, 56, 56), 96, 1, 7, 7, group=96),
        "depthwise 31x31": conv(image(1, 32, 56, 56), 32, 1, 31, 31, group=32),
        "depthwise 11x11 of 3 channels": conv(image(1, 3, 256, 256), 3, 1, 11, 11, group=3),
        "depthwise with a multiplier": conv(image(1, 32, 56, 56), 64, 1, 3, 3, group=32),
        "of 32 groups of 4": conv(image(1, 128, 56, 56), 128, 4, 3, 3, group=32),
        "of 32 groups of 8": conv(image(1, 256, 28, 28), 256, 8, 3, 3, group=32),
        "of 32 groups of 16": conv(image(1, 512, 14, 14), 512, 16, 3, 3, group=32),
        "of 4 groups of 24": conv(image(1, 96, 28, 28), 96, 24, 3, 3, group=4),
        "dilated by 2": conv(image(1, 128, 33, 33), 128, 128, 3, 3, dilation=2),
        "dilated by 24": conv(image(1, 256, 33, 33), 128, 256, 3, 3, dilation=24),
        "dilated by 36": conv(image(1, 256, 33, 33), 128, 256, 3, 3, dilation=36),
        "1-D": conv(image(1, 128, 1000), 128, 128, 7, dilation=3),
        "1-D of a waveform": conv(image(1, 1, 16_000), 256, 1, 11, stride=5),
        "1-D to a waveform": conv(image(1, 32, 16_000), 1, 32, 7),
        "1-D depthwise": conv(image(1, 256, 500), 256, 1, 31, group=256),
        "3-D": conv(image(1, 32, 8, 28, 28), 32, 32, 3, 3, 3),
        "3-D depthwise": conv(image(1, 48, 8, 28, 28), 48, 1, 3, 3, 3, group=48),
        "with fed filters": op.Conv(image(1, 64, 29, 29), fed(8, 64, 5, 5, symbolic=())),
    }
    for name, layer in layers.items():
        yield Case(f"Conv {name}", layer)
    x, offsets = image(1, 64, 28, 28), image(1, 18, 28, 28)
    yield Case("DeformConv", op.DeformConv(x, weight(64, 64, 3, 3), offsets, pads=[1] * 4))


def transposed_convolutions() -> Iterator[Case]:
    layers = {
        "2x2": ((1, 128, 32, 32), (128, 64, 2, 2), {"strides": [2, 2]}),
        "4x4": ((1, 64, 32, 32), (64, 64, 4, 4), {"strides": [2, 2], "pads": [1] * 4}),
        "3x3": ((1, 64, 32, 32), (64, 64, 3, 3), {"strides": [2, 2], "pads": [1] * 4}),
        "to 3 channels": ((1, 64, 64, 64), (64, 3, 4, 4), {"strides": [2, 2], "pads": [1] * 4}),
        "of one pixel": ((50, 50, 1, 1), (50, 1, 28, 28), {}),
        "of a latent": ((1, 100, 1, 1), (100, 512, 4, 4), {}),
        "depthwise": ((1, 64, 32, 32), (64, 1, 4, 4), {"strides": [2, 2], "group": 64}),
        "1-D": ((1, 256, 100), (256, 128, 16), {"strides": [8], "pads": [4, 4]}),
        "1-D to a waveform": ((1, 514, 200), (514, 1, 512), {"strides": [128]}),
    }
    for name, (shape, filters, attributes) in layers.items():
        layer = op.ConvTranspose(image(*shape), weight(*filters), **attributes)
        yield Case(f"ConvTranspose {name}", layer)
    columns = fed(1, 32 * 9, 56 * 56, symbolic=[0])
    yield Case("Col2Im 3x3", op.Col2Im(columns, [56, 56], [3, 3], pads=[1] * 4))
    columns = fed(1, 8 * 256, 196, symbolic=[0])
    yield Case("Col2Im of patches", op.Col2Im(columns, [224, 224], [16, 16], strides=[16, 16]))
    yield Case(
        "Col2Im of few blocks", op.Col2Im(fed(1, 8 * 900, 9, symbolic=[0]), [32, 32], [30, 30])
    )


def quantised_convolutions() -> Iterator[Case]:
    zero, signed_zero = np.uint8(128), np.int8(0)
    layers = {
        "3x3": (64, (64, 64, 3, 3)),
        "1x1": (64, (256, 64, 1, 1)),
        "depthwise": (144, (144, 1, 3, 3)),
    }
    for name, (channels, filters) in layers.items():
        x = image(1, channels, 56, 56, dtype="uint8")
        w = weight(*filters, dtype="int8", within=(-60, 60))
        attributes = {"pads": [filters[2] // 2] * 4, "group": channels // filters[1]}
        y = op.QLinearConv(x, 0.02, zero, w, 0.01, signed_zero, 0.2, zero, **attributes)
        yield Case(f"QLinearConv {name}", op.DequantizeLinear(y, 0.2, zero), tolerance=QUANTISED)
    x, w = image(1, 64, 56, 56, dtype="uint8"), weight(64, 64, 3, 3, dtype="uint8")
    yield Case("ConvInteger", op.ConvInteger(x, w, zero, np.uint8(50), pads=[1] * 4))


def pools() -> Iterator[Case]:
    layers = {
        "3x3, stride 2": (image(1, 64, 112, 112), window(3, 2)),
        "2x2": (image(1, 64, 112, 112), window(2, 2)),
        "3x3": (image(1, 192, 28, 28), window(3)),
        "3x3 of 1 channel": (image(1, 1, 512, 512), window(3)),
        "31x31 of 1 channel": (image(1, 1, 128, 128), window(31)),
        "13x13 after a Conv": (conv(image(1, 16, 20, 20), 512, 16, 1, 1), window(13)),
        "8x8, stride 8": (image(1, 3, 512, 512), {"kernel_shape": [8, 8], "strides": [8, 8]}),
        "1-D": (image(1, 128, 4000), window(4, 4, axes=1)),
        "1-D of 101": (image(1, 2, 16_000), window(101, axes=1)),
        "3-D": (image(1, 32, 8, 56, 56), window(3, 2, axes=3)),
    }
    for name, (x, attributes) in layers.items():
        yield Case(f"MaxPool {name}", op.MaxPool(x, **attributes))
        yield Case(f"AveragePool {name}", op.AveragePool(x, **attributes))
    dilated: Operand | Node = image(1, 1, 256, 256)
    for _ in range(5):
        dilated = op.MaxPool(dilated, **window(3))
    yield Case("six MaxPools of 1 channel", op.MaxPool(dilated, **window(3)))
    x = image(1, 64, 56, 56)
    with_indices = op.MaxPool(x, outputs=2, **window(2, 2))
    yield Case("MaxPool with indices", with_indices)
    yield Case("MaxUnpool", op.MaxUnpool(with_indices[0], with_indices[1], **window(2, 2)))
    yield Case("LpPool", op.LpPool(x, **window(3, 2)))
    for name in ("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"):
        yield Case(name, getattr(op, name)(x), opset=21)
    yield Case("GlobalAveragePool of 7x7", op.GlobalAveragePool(image(1, 2048, 7, 7)))


def resampling() -> Iterator[Case]:
    x, photograph = image(1, 64, 40, 40), image(1, 3, 1080, 1920)
    for mode in ("nearest", "linear", "cubic"):
        yield Case(f"Resize {mode} by 2", op.Resize(x, None, [1.0, 1, 2, 2], mode=mode))
        quarter = op.Resize(photograph, None, [1, 1, 0.25, 0.25], mode=mode)
        yield Case(f"Resize {mode} of 1080p by a quarter", quarter)
    scores = image(1, 21, 33, 33)
    yield Case("Resize of scores", op.Resize(scores, None, None, [1, 21, 257, 257], mode="linear"))
    smooth = op.Resize(
        image(1, 3, 480, 640), None, None, [1, 3, 224, 224], mode="linear", antialias=1
    )
    yield Case("Resize with antialias", smooth)
    pixels = fed(1, 240, 320, 3)
    yield Case("Resize channels-last", op.Resize(pixels, None, [1.0, 2, 2, 1], mode="linear"))
    yield Case("Resize 1-D", op.Resize(image(1, 8, 500), None, [1.0, 1, 64], mode="linear"))
    yield Case("Upsample", op.Upsample(x, [1.0, 1, 2, 2]), opset=9)
    for mode in ("nearest", "linear", "cubic"):
        grid = fed(1, 64, 64, 2, within=(-1, 1))
        yield Case(f"GridSample {mode}", op.GridSample(image(1, 32, 48, 48), grid, mode=mode))
    yield Case("AffineGrid", op.AffineGrid(fed(2, 2, 3, symbolic=()), [2, 3, 256, 256]))
    corners = op.Add(fed(100, 4, within=(0, 15)), [0.0, 0, 20, 20])
    batch = indices(100, below=1)
    aligned = op.RoiAlign(x, corners, batch, output_height=7, output_width=7, sampling_ratio=2)
    yield Case("RoiAlign", aligned, opset=21)
    regions = op.Pad(corners, [0, 1, 0, 0])
    yield Case("MaxRoiPool", op.MaxRoiPool(x, regions, pooled_shape=[7, 7]), opset=21)


GROUPS = (convolutions, transposed_convolutions, quantised_convolutions, pools, resampling)
