"""YOLOv4 (Bochkovskiy, Wang and Liao, 2020): CSPDarknet-53, an SPP and PAN neck, three heads.

The outputs are the heads' raw maps; decoding boxes is left to the caller.
"""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

ANCHORS_PER_CELL = 3
VALUES_PER_ANCHOR = 4 + 1 + 80  # box, objectness, COCO's classes


def backbone() -> nn.Module:
    """Gives maps of 256, 512 and 1,024 channels at strides of 8, 16 and 32."""
    return timm.create_model(
        "cspdarknet53", act_layer="mish", features_only=True, out_indices=(3, 4, 5)
    )


def conv(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.LeakyReLU(0.1),
    )


def bottlenecks(inputs: int, width: int, count: int) -> nn.Module:
    """A 1x1 convolution down to `width`, then `count` pairs that widen and narrow again."""
    layers = [conv(inputs, width, 1)]
    for _ in range(count):
        layers += [conv(width, 2 * width, 3), conv(2 * width, width, 1)]
    return nn.Sequential(*layers)


def head(width: int) -> nn.Module:
    predict = nn.Conv2d(2 * width, ANCHORS_PER_CELL * VALUES_PER_ANCHOR, 1)
    return nn.Sequential(conv(width, 2 * width, 3), predict)


class PyramidPooling(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        pooled = [functional.max_pool2d(x, size, 1, size // 2) for size in (13, 9, 5)]
        return torch.cat([*pooled, x], dim=1)


class TopDown(nn.Module):
    """Merges a coarse map into the backbone's next finer one."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.lateral = conv(2 * width, width, 1)
        self.up = nn.Sequential(conv(2 * width, width, 1), nn.Upsample(scale_factor=2))
        self.merge = bottlenecks(2 * width, width, 2)

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        return self.merge(torch.cat([self.lateral(fine), self.up(coarse)], dim=1))


class BottomUp(nn.Module):
    """Merges a fine map into the neck's next coarser one."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.down = conv(width // 2, width, 3, stride=2)
        self.merge = bottlenecks(2 * width, width, 2)

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        return self.merge(torch.cat([self.down(fine), coarse], dim=1))


class YoloV4(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = backbone()
        self.spp = nn.Sequential(
            bottlenecks(1024, 512, 1), PyramidPooling(), bottlenecks(2048, 512, 1)
        )
        self.top_down_16 = TopDown(256)
        self.top_down_8 = TopDown(128)
        self.bottom_up_16 = BottomUp(256)
        self.bottom_up_32 = BottomUp(512)
        self.heads = nn.ModuleList(head(width) for width in (128, 256, 512))

    def forward(self, pixels: Tensor) -> list[Tensor]:
        fine, middle, coarse = self.backbone(pixels)
        coarse = self.spp(coarse)
        middle = self.top_down_16(middle, coarse)
        fine = self.top_down_8(fine, middle)
        middle = self.bottom_up_16(fine, middle)
        coarse = self.bottom_up_32(middle, coarse)
        return [predict(x) for predict, x in zip(self.heads, (fine, middle, coarse), strict=True)]
